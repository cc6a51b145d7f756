"""The connection to PostgreSQL breaks during a commit, so the agent cannot know how it went."""

import socket
import socketserver
import threading
import time
import uuid
from contextlib import suppress

import pytest

from support.replies import events_of, sending
from support.servers import eventually
from support.services import PostgreSQL
from support.wire import state, text, unwrap

pytestmark = pytest.mark.external


class Proxy(socketserver.ThreadingTCPServer):
    """Passes bytes to PostgreSQL, and hangs up at the first COMMIT that follows `mark`."""

    daemon_threads = True

    def __init__(self, postgresql, loses):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = ("127.0.0.1", postgresql.port)
        self.url = postgresql.url.replace(f":{postgresql.port}/", f":{self.server_address[1]}/")
        self.loses = loses
        self.mark = None
        self.cuts = 0


class Relay(socketserver.BaseRequestHandler):
    is_cut = False

    def handle(self):
        proxy, is_marked = self.server, False
        with suppress(OSError), socket.create_connection(proxy.target) as database:
            replies = threading.Thread(target=self.pass_replies, args=[database], daemon=True)
            replies.start()
            while sent := self.request.recv(2**16):
                is_marked |= bool((mark := proxy.mark) and mark in sent)
                if is_marked and b"COMMIT" in sent:
                    self.is_cut, proxy.mark = True, None
                    proxy.cuts += 1
                    if proxy.loses == "reply":
                        database.sendall(sent)
                        replies.join()
                    break
                database.sendall(sent)
            database.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, database):
        with suppress(OSError):
            while (reply := database.recv(2**16)) and not self.is_cut:
                self.request.sendall(reply)


@pytest.fixture(scope="module")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["reply", "commit"])
def proxy(request, postgresql):
    with Proxy(postgresql, loses=request.param) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy
        proxy.shutdown()
    assert proxy.cuts == 1


@pytest.fixture
def agent(proxy, make_agent):
    settings = {"max_concurrent_tasks": 1, "push_hosts": "127.0.0.1"}
    agent = make_agent(str(uuid.uuid4()), database_url=proxy.url, **settings)
    agent.runs, agent.gate = [], threading.Event()

    @agent.skill
    def count(turn):
        agent.runs.append(turn.text)
        if turn.text == "wait":
            agent.gate.wait()
        yield from ["one ", "two ", "two ", "three"]

    yield agent
    agent.gate.set()


@pytest.mark.parametrize(
    "mark", [b"ROLE_USER", b"one ", b"two ", b"TASK_STATE_COMPLETED"], ids=bytes.decode
)
def test_a_task_carries_on_with_its_text_once(agent, proxy, mark):
    client, proxy.mark = agent.test_client(), mark
    events = list(map(unwrap, events_of(client.post("/message:stream", json=sending()))))
    [stored] = client.get("/tasks?includeArtifacts=true").json["tasks"]
    assert state(events[-1]) == state(stored) == "completed"
    assert "".join(map(text, events)) == text(stored) == "one two two three"
    assert agent.runs == ["hi"]
    assert 'state="completed"} 1.0' in client.get("/metrics").text


def test_a_queued_task_is_claimed_and_runs_once(agent, proxy):
    client = agent.test_client()
    for words in ("wait", "queued"):
        body = sending(words, configuration={"returnImmediately": True})
        path = f"/tasks/{client.post('/message:send', json=body).json['task']['id']}"
    proxy.mark = b"TASK_STATE_WORKING"
    agent.gate.set()
    eventually(lambda: state(client.get(path).json) == "completed", seconds=10)
    assert text(client.get(path).json) == "one two two three"
    assert agent.runs == ["wait", "queued"]


def test_a_webhook_is_created_once_and_no_retry_is_invited(agent, proxy):
    client = agent.test_client()
    task = client.post("/message:send", json=sending()).json["task"]
    path, proxy.mark = f"/tasks/{task['id']}/pushNotificationConfigs", b"/its-own"
    # The task has ended, so nothing is ever posted to this.
    reply = client.post(path, json={"url": f"http://127.0.0.1:{proxy.server_address[1]}/its-own"})
    assert client.get(path).json == {"configs": [reply.json]}


def test_history_waits_out_an_outage(make_agent, postgresql):
    agent = make_agent(database_url=postgresql.url)
    reading, is_down = threading.Event(), threading.Event()

    @agent.skill
    def recall(turn):
        if turn.text == "second":
            reading.set()
            is_down.wait()
        return " ".join(["Before:", *(message.text for message in turn.history)])

    client = agent.test_client()
    client.post("/message:send", json=sending("first", context="c"))
    body = sending("second", context="c", configuration={"returnImmediately": True})
    path = f"/tasks/{client.post('/message:send', json=body).json['task']['id']}"
    reading.wait()
    postgresql.stop()
    is_down.set()
    time.sleep(4)  # For longer than one statement waits.
    postgresql.start()
    eventually(lambda: state(client.get(path).json) in ("completed", "failed"))
    assert text(client.get(path).json) == "Before: first Before:"
