"""`flask-a2a serve`, and the other ways to run an agent."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from support.gunicorn import workers_of
from support.servers import (
    LAB,
    ROOT,
    Process,
    answers,
    free_port,
    program,
    skip_on_windows,
    slow,
)
from support.wire import Caller, LocalCaller, said, state, text


@pytest.fixture
def refusal(try_to_serve):
    def refusal(*arguments):
        ended = try_to_serve(*arguments)
        assert ended.returncode != 0
        assert "Traceback" not in ended.stderr
        return ended.stderr

    return refusal


@pytest.mark.parametrize("versions", ["1.0,0.3,0.1", *slow("0.3", "0.1")])
def test_each_printed_curl_command_works_when_pasted(serve, versions):
    skip_on_windows("sh")
    program("curl")
    server = serve("echo", "math", A2A_VERSIONS=versions)
    commands = re.findall(r"^  (curl .*)$", server.log, re.MULTILINE)
    replies = [subprocess.check_output(command, shell=True, text=True) for command in commands]
    assert "Echo: hello a2a" in replies[0]
    assert "The sum is" in json.dumps(json.loads(replies[1])["result"])


def test_several_agents_are_each_under_their_name_and_listed_at_the_root(serve):
    server = serve()
    names = [path.stem.removesuffix("_agent") for path in (ROOT / "agents").glob("*_agent.py")]
    index, no_card = (requests.get(server.url + path) for path in ("/", "/.well-known/agent.json"))
    assert no_card.status_code == 404
    for url in (f"{server.url}/{name}" for name in names):
        assert url in index.text
        assert url in no_card.json()["error"]["message"]
        assert requests.get(f"{url}/.well-known/agent-card.json").json()["url"] == url
    for path in ("/echo", "/echo/", "/echo/tasks"):
        caller = Caller(server.url + path)
        assert caller.post("send", caller.params("hi"), allow_redirects=False).status_code == 200


def test_a_port_in_use_is_named(refusal, taken_port):
    assert f"Port {taken_port} is already in use" in refusal("echo")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\nimport no_such_thing", "mine.py, line 2: ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("app = 5", "has no `app = Agent(...)`"),
        ("import flask_a2a\napp = flask_a2a.Agent(__name__, 'A')", "has no skill"),
    ],
)
def test_a_file_that_is_no_agent_gets_a_short_message(refusal, tmp_path, source, cause):
    (tmp_path / "mine.py").write_text(source)
    assert cause in refusal("mine.py")


def test_an_unknown_name_lists_the_bundled_agents(refusal):
    assert "echo" in refusal("ecko")


def test_two_agents_of_one_name_are_refused(refusal, tmp_path):
    (tmp_path / "twin.py").write_text((ROOT / "agents" / "echo_agent.py").read_text())
    assert "Two agents are named 'Echo Agent'" in refusal("echo", "twin.py")


def test_a_store_that_cannot_be_opened_names_the_setting(refusal, tmp_path, monkeypatch):
    (tmp_path / "a2a-tasks.db").write_text("These words are not a database. " * 10)
    assert "A2A_DATABASE_URL" in refusal("echo")
    monkeypatch.setenv("A2A_DATABASE_URL", "sqlite:///no/such/folder.db")
    assert "A2A_DATABASE_URL" in refusal("echo")


@pytest.mark.parametrize("flags", [["--workers", "2"], *slow(["--gevent"])])
def test_ctrl_c_stops_promptly_with_streams_open(serve, lab_client, flags):
    server = serve(LAB, *flags)
    caller = Caller(server.url)
    running = caller.stream("60", skill="blocking")
    subscription = caller.subscribe(caller.send("Hello", skill="greet")["id"])
    task_id, _ = next(running)["id"], next(subscription)

    started = time.monotonic()
    server.signal_group(signal.SIGINT)
    assert server.process.wait(timeout=20) == 0
    assert time.monotonic() - started < 5
    assert "Traceback" not in server.log
    task = LocalCaller(lab_client().application).get(task_id)
    assert state(task) == "failed"
    assert "shut down" in said(task)


@pytest.mark.parametrize(
    "command",
    [
        "flask --app {agents}/echo_agent.py run --port {port}",
        "gunicorn --threads 8 --pythonpath {agents} -b 127.0.0.1:{port} echo_agent:app",
        *slow("gunicorn --preload -w 2 --pythonpath {agents} -b 127.0.0.1:{port} echo_agent:app"),
    ],
)
def test_an_agent_is_an_ordinary_flask_app(tmp_path, command):
    if "gunicorn" in command:
        skip_on_windows("gunicorn")
    port = free_port()
    words = [word.format(agents=ROOT / "agents", port=port) for word in command.split()]
    url = f"http://127.0.0.1:{port}"
    with Process(tmp_path, [sys.executable, "-m", *words], HOME=tmp_path) as server:
        server.wait_until(lambda: answers(url))
        assert text(Caller(url).send("hi")) == "Echo: hi"


def test_starting_an_agent_imports_nothing_that_it_may_never_need():
    script = "from flask_a2a.cli import serve, loading; loading.load_agents(['echo', 'summarizer'])"
    script += "; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "flask" in loaded
    assert not {"openai", "requests", "celery", "psycopg"} & set(loaded)


@pytest.mark.external  # It needs only Python, but takes over half a minute.
def test_a_stream_that_is_quiet_for_longer_than_gunicorns_timeout_stays_open(serve):
    events = list(Caller(serve(LAB).url).stream("33", skill="blocking"))
    assert state(events[-1]) == "completed"


@pytest.mark.external
def test_ctrl_c_stops_promptly_even_while_a_request_is_being_handed_to_a_thread(serve, tmp_path):
    """The skill takes the lock that gunicorn holds at that moment."""
    skip_on_windows("gunicorn")
    source = (ROOT / "agents" / "echo_agent.py").read_text()
    (tmp_path / "holder.py").write_text(f"{source}{HOLDS_THE_POOL}")
    server = serve("holder.py")
    assert text(Caller(server.url).send("hi", skill="hold")) == "True"
    server.signal_group(signal.SIGINT)
    server.process.wait(5)


HOLDS_THE_POOL = """
import gc
from gunicorn.workers.gthread import ThreadWorker

@app.skill
def hold(turn):
    [worker] = [each for each in gc.get_objects() if type(each) is ThreadWorker]
    return str(worker.tpool._shutdown_lock.acquire())
"""


@pytest.mark.external
def test_ctrl_c_stops_a_worker_that_does_not_hear_it(serve):
    skip_on_windows("gunicorn")
    server = serve("echo")
    server.signal_group(signal.SIGSTOP)
    server.process.send_signal(signal.SIGCONT)  # The master alone.
    server.signal_group(signal.SIGINT)
    assert server.process.wait(10) == 0


@pytest.mark.external
@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc")
def test_with_the_reloader_only_the_child_runs_tasks(tmp_path):
    port = free_port()
    (tmp_path / "mine.py").write_text(
        "import os\nfrom flask_a2a import Agent\n"
        "app = Agent(__name__, 'Mine')\napp.skill(id='pid')(lambda turn: str(os.getpid()))\n"
        f"app.run(port={port}, debug=True)\n"
    )
    with Process(tmp_path, [sys.executable, "mine.py"]) as parent:
        parent.wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"))
        [child] = workers_of(parent)
        assert text(Caller(f"http://127.0.0.1:{port}").send("hi")) == str(child)
        opened = [path.readlink().name for path in Path(f"/proc/{parent.process.pid}/fd").iterdir()]
        assert "a2a-tasks.db" not in opened  # So it can take no task from the queue.
