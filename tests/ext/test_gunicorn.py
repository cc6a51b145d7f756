"""gunicorn's own rules give way to an agent's: its time limits, and its wait for a first call."""

import http.client
import json
import socket
import time
from urllib.parse import urlsplit

import pytest
import requests

from support.gunicorn import Gunicorn
from support.receiver import Receiver
from support.servers import LAB, Server, eventually
from support.wire import Caller, state, text

pytestmark = pytest.mark.external

HOSTED = LAB.with_name("hosted_agent.py")
FACTORY = ["--pythonpath", HOSTED.parent, "hosted_agent:create_app()"]
BOTH_WORKERS = [pytest.param([], id="threads"), pytest.param(["--gevent"], id="gevent")]
STALL_SECONDS = 1
TOKEN = {"Authorization": "Bearer t0ken"}  # A stranger may not open the WebSocket.


@pytest.fixture(scope="module", params=BOTH_WORKERS)
def impatient(request, tmp_path_factory):
    """The address of an agent that has one stream slot, and soon drops a reader."""
    settings = {"A2A_MAX_STREAMS": 1, "A2A_STALLED_READER_SECONDS": STALL_SECONDS}
    settings |= {"A2A_TOKENS": "ann:t0ken"}
    folder = tmp_path_factory.mktemp("impatient")
    with Server(folder, f"{HOSTED}:create_app()", *request.param, **settings) as server:
        yield f"{server.url}/agent"
        assert "Traceback" not in server.log


def connect(url):
    """With a small buffer, so that the server feels at once how fast it is read."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)
    connection.sock = socket.socket()
    connection.sock.settimeout(20)
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 * 1024)
    connection.sock.connect((connection.host, connection.port))
    return connection


def ask_for_large(connection, method, size=8_000_000):
    body = json.dumps(Caller("").params(str(size), skill="large"))
    connection.request("POST", f"/agent/message:{method}", body, TOKEN)
    return connection.getresponse()


def has_a_stream_slot(url):
    params = Caller(url).params(".", skill="held")
    return requests.post(f"{url}/message:stream", json=params, headers=TOKEN).ok


def test_a_stream_that_is_not_read_is_dropped_and_gives_up_its_slot(impatient):
    stalled = ask_for_large(connect(impatient), "stream")
    assert not has_a_stream_slot(impatient)
    eventually(lambda: has_a_stream_slot(impatient), 10)
    with pytest.raises((ConnectionError, http.client.IncompleteRead)):
        stalled.read()


def test_a_websocket_that_is_not_read_gives_up_its_slot(impatient):
    connection = connect(impatient)
    handshake = {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": "13"}
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    connection.request("GET", "/agent/api/v1/notifications", headers=upgrade | handshake | TOKEN)
    assert connection.sock.recv(12) == b"HTTP/1.1 101"
    time.sleep(0.2)
    assert not has_a_stream_slot(impatient)
    Caller(impatient, headers=TOKEN).send("8000000", skill="complain")
    eventually(lambda: has_a_stream_slot(impatient), 10)
    connection.close()


def test_a_plain_reply_that_is_not_read_is_dropped_but_the_apps_own_is_not(impatient):
    ours = ask_for_large(connect(impatient), "send")
    used_before = connect(impatient)
    ask_for_large(used_before, "send", 500_000).read()
    used_before.request("GET", "/download")
    time.sleep(STALL_SECONDS + 1)
    assert len(used_before.getresponse().read()) == 8_000_000
    with pytest.raises(ConnectionResetError):
        ours.read()


def test_a_slow_but_steady_reader_gets_the_whole_reply(impatient):
    reply = ask_for_large(connect(impatient), "send")
    body = b""
    for _ in range(25):  # For well over the limit, at a pace that would need half a minute.
        body += reply.read(30_000)
        time.sleep(STALL_SECONDS / 10)
    assert len(text(json.loads(body + reply.read())["task"])) == 8_000_000


@pytest.mark.parametrize("flags", [[], ["--gevent"]])
def test_an_idle_connection_is_kept_for_as_long_as_the_setting_says(serve, flags):
    servers = serve("echo", *flags), serve("echo", *flags, A2A_KEEP_ALIVE_SECONDS=1)
    by_default, brief = (connect(server.url) for server in servers)
    for connection in (by_default, brief):
        connection.request("GET", "/health")
        connection.getresponse().read()
    time.sleep(3.2)  # gunicorn's own two seconds, and the second between its checks.
    by_default.request("GET", "/health")
    assert by_default.getresponse().status == 200
    assert brief.sock.recv(1) == b""


@pytest.mark.parametrize("worker", ["gevent", "sync"])
def test_plain_gunicorns_timeout_does_not_cut_a_task_short(tmp_path, worker):
    with Gunicorn(tmp_path, "-k", worker, "--timeout", "2", "--preload", *FACTORY) as server:
        assert state(Caller(f"{server.url}/agent").send("3.5", skill="busy")) == "completed"


def test_plain_gunicorns_timeout_still_ends_a_skill_that_outlasts_the_tasks_limit(tmp_path):
    flags = ["-k", "gevent", "--timeout", "2", "--preload"]
    with Gunicorn(tmp_path, *flags, *FACTORY, A2A_TASK_TIMEOUT=0.5) as server:
        params = json.dumps(Caller("").params("60", skill="busy"))
        server.wait_until_answering()
        assert "WORKER TIMEOUT" not in server.log
        connection = connect(server.url)
        connection.request("POST", "/agent/message:send", params)
        eventually(lambda: "WORKER TIMEOUT" in server.log, 15)


def test_under_gevent_a_skill_may_be_busy_for_longer_than_gunicorns_timeout(serve):
    server = serve(f"{HOSTED}:create_app()", "--gevent")
    assert state(Caller(f"{server.url}/agent").send("33", skill="busy")) == "completed"


@pytest.fixture
def hook():
    with Receiver() as receiver:
        receiver.answer = lambda path: 503
        yield receiver


@pytest.mark.parametrize(
    ("app", "prefix"),
    [
        pytest.param(["--pythonpath", LAB.parent, "lab_agent:app"], "", id="Agent"),
        pytest.param(FACTORY, "/agent", id="factory"),
        pytest.param(["--preload", *FACTORY], "/agent", id="preloaded factory"),
    ],
)
def test_queued_tasks_and_webhooks_are_taken_up_with_no_first_call(tmp_path, hook, app, prefix):
    settings = {"A2A_PUSH_HOSTS": "127.0.0.1", "A2A_MAX_CONCURRENT_TASKS": 1}
    settings |= {"A2A_GRACE_SECONDS": 0, "A2A_LEASE_SECONDS": 2}
    skill = "held" if prefix else "gated"
    push = {"taskPushNotificationConfig": {"url": f"{hook.url}/hook"}}
    with Gunicorn(tmp_path, *app, **settings) as first:
        caller = Caller(first.url + prefix)
        caller.send(".", skill=skill, configuration=push)
        caller.start("never", skill=skill)
        queued = caller.start(".", skill=skill)
        eventually(lambda: hook.posts)
        first.process.terminate()
        first.process.wait(20)

    def has_run():
        lab_notes = tmp_path / "finally.txt"
        noted = lab_notes.read_text() if lab_notes.exists() else ""
        return queued in noted or (tmp_path / f"{queued}.done").exists()

    assert not has_run()
    hook.posts.clear()
    hook.answer = lambda path: 204
    with Gunicorn(tmp_path, *app, **settings):
        eventually(has_run, 20)
        hook.wait_for("completed")
