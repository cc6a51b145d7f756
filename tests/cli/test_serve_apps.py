"""What `serve` takes as an app, where it imports it, and --reload."""

import os
import signal
import subprocess
import time

import pytest
import requests

from support.deployments import deploy
from support.gunicorn import workers_of
from support.servers import (
    COMMAND,
    GUNICORNS_FLAGS,
    Process,
    eventually,
    free_port,
    skip_on_windows,
    slow,
)
from support.wire import Caller, Refused, state, text

TICKING = """
import os, threading, time
from flask_a2a import Agent

with open("imports.txt", "a") as imports:
    print(os.getpid(), file=imports)
thread = threading.Thread(target=time.sleep, args=[600], daemon=True)
thread.start()

def create_app(name="Ticking"):
    app = Agent(__name__, name)
    app.skill(id="alive")(lambda turn: f"{name} {thread.is_alive()}")
    return app

app = create_app()
"""

GATED = """
import os, time
from flask_a2a import Agent

print("importing")
while not os.path.exists("gate"):
    time.sleep(0.01)

app = Agent(__name__, "Gated")
app.skill(id="wait")(lambda turn: turn.sleep(1) or "Done")
"""

SHOP = """
from flask import Flask
from flask_a2a import A2A

sales, support = A2A("Sales"), A2A("Support", tokens="alice:secret")
sales.skill(id="sell")(lambda turn: " ".join(sales.neighbours))
support.skill(id="help")(lambda turn: "Helped")

app = Flask(__name__)
app.get("/")(lambda: "The shop")
sales.init_app(app, "/agents/sales")
support.init_app(app, "/agents/support")
plain = Flask(__name__)
"""

GREETER = """
from flask_a2a import Agent
from words import WORD

app = Agent(__name__, "Greeter")

@app.skill
def greet(turn):
    return f"{WORD} number 1, {1 / int(turn.text)}"
"""


@pytest.fixture(autouse=True)
def project(tmp_path):
    (tmp_path / "pkg").mkdir()
    files = {
        "ticking.py": TICKING,
        "pkg/__init__.py": "from .ticking import create_app",
        "pkg/ticking.py": TICKING,
        "pkg/broken.py": "\nimport no_such_thing",
        "shop.py": SHOP,
        "greeter.py": GREETER,
        "words.py": "WORD = 'Hello'",
        "quitter.py": "raise SystemExit(7)",
    }
    for name, source in files.items():
        (tmp_path / name).write_text(source)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        pytest.param(["ticking.py"], "Ticking", marks=pytest.mark.external),
        (["ticking.py:app", "--gevent"], "Ticking"),
        pytest.param(["pkg.ticking:app", "--workers", "2"], "Ticking", marks=pytest.mark.external),
        (["pkg:create_app('Made')"], "Made"),
    ],
)
def test_only_the_workers_import_the_app_so_its_threads_live(serve, tmp_path, arguments, name):
    skip_on_windows("gunicorn")
    server = serve(*arguments)
    assert text(Caller(server.url).send("hi")) == f"{name} True"

    def importers():
        return sorted(map(int, (tmp_path / "imports.txt").read_text().split()))

    eventually(lambda: len(importers()) == (2 if "--workers" in arguments else 1))
    assert importers() == sorted(workers_of(server))
    assert server.log.count("Press Ctrl-C") == 1


@pytest.mark.parametrize(
    ("arguments", "path"), [(["shop:app"], ""), (["shop.py", "echo"], "/shop")]
)
def test_a_plain_flask_app_is_served_with_each_of_its_agents(serve, arguments, path):
    server = serve(*arguments)
    sales, support = (f"{server.url}{path}/agents/{name}" for name in ("sales", "support"))
    assert f"Sales: {sales}\n" in server.log
    assert f"Support: {support}\n" in server.log
    assert requests.get(f"{server.url}{path}/").text == "The shop"
    assert requests.get(f"{sales}/.well-known/agent-card.json").json()["url"] == sales
    assert support in text(Caller(sales).send("hi")).split()
    assert requests.get(f"{sales}/health", headers={"Host": "other.example"}).status_code == 403
    if path:
        assert sales in requests.get(server.url).text


@pytest.mark.external
def test_the_worker_command_runs_the_skills_of_each_agent_in_an_app(tmp_path):
    with deploy("celery", tmp_path, servers=1, workers=1, agent="shop:app") as lab:
        support = Caller(f"{lab.urls[0]}/agents/support", headers={"X-API-Key": "secret"})
        assert text(support.send("hi")) == "Helped"
        assert "Running the skills of: Sales, Support" in lab.workers[0].log


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("pkg.missing:app", 1, "No module named 'pkg.missing'"),
        ("pkg:ap", 1, "Failed to find attribute 'ap'"),
        ("shop:plain", 1, "shop:plain has no agent"),
        ("nowhere:app --reload", 2, "There is no agent or Python file 'nowhere:app'"),
    ],
)
def test_a_name_that_gives_no_app_is_told_briefly(try_to_serve, arguments, code, cause):
    if GUNICORNS_FLAGS & set(arguments.split()):
        skip_on_windows("gunicorn")
    ended = try_to_serve(*arguments.split())
    assert (ended.returncode, ended.stdout, ended.stderr.count(cause)) == (code, "", 1)
    assert len(ended.stderr.splitlines()) == (4 if code == 2 else 1)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("pkg.broken:app --workers 3", 1, "pkg/broken.py, line 2: ModuleNotFoundError"),
        ("quitter.py", 7, "quitter.py, line 1: SystemExit"),
        pytest.param(
            "shop:app --host 0.0.0.0 --reload",
            1,
            "could use shop/agents/sales, at your cost",
            marks=pytest.mark.external,
        ),
    ],
)
def test_an_app_that_a_worker_cannot_serve_is_told_once_and_briefly(arguments, code, cause):
    if GUNICORNS_FLAGS & set(arguments.split()):
        skip_on_windows("gunicorn")
    command = [*COMMAND, "serve", *arguments.split(), "--port", "0"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr.count(cause)) == (code, "", 1)
    assert len(ended.stderr.splitlines()) == 1


@pytest.mark.external
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_an_import_that_hangs(tmp_path, number):
    (tmp_path / "hanging.py").write_text("import time; print('importing'); time.sleep(600)")
    with Process(tmp_path, [*COMMAND, "serve", "hanging.py", "--port", "0"]) as server:
        server.wait_until(lambda: "importing" in server.log)
        os.kill(server.process.pid, number)
        server.process.wait(10)
        assert "Traceback" not in server.log


@pytest.mark.external
def test_sigterm_gives_its_grace_although_the_master_has_not_yet_seen_the_app_load(tmp_path):
    skip_on_windows("gunicorn")
    (tmp_path / "gated.py").write_text(GATED)
    port = free_port()
    with Process(tmp_path, [*COMMAND, "serve", "gated.py", "--port", port]) as server:
        server.wait_until(lambda: "importing" in server.log)
        server.process.send_signal(signal.SIGSTOP)  # As a busy machine may hold it up.
        (tmp_path / "gate").touch()
        events = Caller(f"http://127.0.0.1:{port}").stream("hi")
        next(events)
        server.process.terminate()
        server.process.send_signal(signal.SIGCONT)
        assert state(list(events)[-1]) == "completed"
        assert server.process.wait(10) == 0


@pytest.mark.external
def test_an_apps_own_signal_handler_does_not_keep_the_server_from_stopping(serve, tmp_path):
    skip_on_windows("gunicorn")
    handler = "import signal; signal.signal(signal.SIGTERM, lambda *_: None)"
    (tmp_path / "greeter.py").write_text(handler + GREETER)
    server = serve("greeter.py")
    server.process.terminate()
    assert server.process.wait(10) == 0


@pytest.mark.external
def test_the_server_stops_if_a_later_worker_cannot_import_the_app(serve, tmp_path):
    skip_on_windows("gunicorn")
    server = serve("greeter.py")
    (tmp_path / "greeter.py").write_text("raise SystemExit('I need a key.')")
    server.process.send_signal(signal.SIGHUP)
    assert server.process.wait(20) != 0
    assert server.log.count("I need a key.") == 1


def greeting(url):
    """The answer, or the words of the refusal. A connection that fails is an error."""
    try:
        return text(Caller(url).send("1"))
    except Refused as refusal:
        return str(refusal)


@pytest.mark.parametrize("arguments", [["greeter.py"], *slow(["greeter:app", "--gevent"])])
def test_reload_follows_each_change_and_outlives_a_syntax_error(serve, tmp_path, arguments):
    server = serve(*arguments, "--reload")
    assert greeting(server.url) == "Hello number 1, 1.0"
    for file, source, expected in [
        ("greeter.py", GREETER.replace("number 1", "number 2"), "Hello number 2"),
        ("words.py", "WORD = (", "could not be loaded"),
        ("words.py", "WORD = 'Howdy'", "Howdy number 2"),
    ]:
        (tmp_path / file).write_text(source)
        eventually(lambda: expected in greeting(server.url))  # noqa: B023
    assert "SyntaxError" in server.log
    assert "Traceback" not in server.log
    server.signal_group(signal.SIGINT)
    assert server.process.wait(20) == 0


@pytest.mark.external
def test_reload_waits_for_a_file_that_is_broken_from_the_start(tmp_path):
    skip_on_windows("gunicorn")
    (tmp_path / "greeter.py").write_text("def broken(:")
    port = free_port()
    with Process(tmp_path, [*COMMAND, "serve", "greeter.py", "--reload", "--port", port]) as server:
        server.wait_until(lambda: "SyntaxError" in server.log)
        (tmp_path / "greeter.py").write_text(GREETER)
        server.wait_until(lambda: f"Greeter: http://127.0.0.1:{port}" in server.log)
        assert greeting(f"http://127.0.0.1:{port}") == "Hello number 1, 1.0"


@pytest.mark.external
def test_reload_turns_debug_mode_on_and_restarts_only_for_a_change(serve, tmp_path):
    (tmp_path / "greeter.py").write_text(GREETER.replace("{WORD}", "{app.debug}"))
    server = serve("greeter.py", "--reload")
    workers = workers_of(server)
    assert greeting(server.url).startswith("True")
    (tmp_path / "client.py").write_text("# The agent does not import this.")
    time.sleep(0.8)
    assert workers_of(server) == workers


@pytest.mark.external
def test_reload_notices_a_new_env_file_and_an_older_file_that_is_put_back(serve, tmp_path):
    (older := tmp_path / "older.py").write_text(GREETER.replace("number 1", "number 0"))
    os.utime(older, (0, 1000))
    server = serve("greeter.py", "--reload")
    older.replace(tmp_path / "greeter.py")
    eventually(lambda: "number 0" in greeting(server.url))
    (tmp_path / ".env").write_text("A2A_TOKENS=ada:secret")
    eventually(lambda: "Credentials are missing" in greeting(server.url))
