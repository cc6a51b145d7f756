import os
import runpy
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from werkzeug.serving import make_server

from flask_a2a import Agent
from flask_a2a.cli import main
from flask_a2a.testing import connect
from support.model_server import ModelServer
from support.scripted import Scripted
from support.servers import COMMAND, LAB, NO_MODEL, Server, clean_environment

WAYS = {
    "1.0": {},
    "rest": {"binding": "HTTP+JSON"},
    "0.3": {"version": "0.3"},
    "0.3 rest": {"version": "0.3", "binding": "HTTP+JSON"},
    "0.1": {"version": "0.1"},
}


def pytest_configure(config):
    # A background job ignores Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.option.markexpr != "live":
        os.environ.update(NO_MODEL)


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Each test gets an empty working folder, and none of the developer's settings or keys."""
    before = os.environ.copy()
    is_live = request.node.get_closest_marker("live")
    prefixes = ("A2A_", "OTEL_") if is_live else ("A2A_", "OTEL_", "OPENAI_")
    for name in before:
        if name.startswith(prefixes):
            del os.environ[name]
    os.environ.update({} if is_live else NO_MODEL)
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def make_agent():
    """Builds agents in this process, and stops their threads afterwards."""
    made = []

    def make(name="Test Agent", **options):
        made.append(Agent(__name__, name, **options))
        return made[-1]

    yield make
    for agent in made:
        agent.close(grace_seconds=0)


@pytest.fixture
def serve(tmp_path):
    """Starts `flask-a2a serve` on a free port. Keywords are environment variables."""
    started = []

    def start(*arguments, **environment):
        started.append(Server(tmp_path, *arguments, **environment))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def scripted():
    started = []

    def start(**replies):
        started.append(Scripted(**replies))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def model_server():
    import openai  # noqa: F401 (It is slow to import, and some tests have short deadlines.)

    with ModelServer() as server:
        yield server


@pytest.fixture
def lab_client(monkeypatch):
    """Gives a test client for a new lab agent in this process. Keywords are its settings."""
    made = []

    def make(**environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        made.append(runpy.run_path(str(LAB))["app"])
        return made[-1].test_client()

    yield make
    for app in made:
        app.close(grace_seconds=0)


@pytest.fixture
def client(lab_client):
    return lab_client()


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    """Like `lab_client`, but a module has one agent, and one store, for the same settings."""
    made = {}

    def get(source=LAB, **environment):
        key = (source, *environment.items())
        if key not in made:
            store = f"sqlite:///{tmp_path_factory.mktemp('store')}/tasks.db"
            with patch.dict(os.environ, environment, A2A_DATABASE_URL=store):
                made[key] = runpy.run_path(str(source))["app"]
        return made[key].test_client()

    yield get
    for app in made.values():
        app.close(grace_seconds=0)


@pytest.fixture
def lab_agent(make_agent):
    """Builds an agent in this process, with the lab agent's skills and the given settings."""

    def make(**settings):
        agent = make_agent(**settings)
        agent.skills.update(runpy.run_path(str(LAB))["app"].skills)
        return agent

    return make


@pytest.fixture
def taken_port():
    """A server that is given this port gets as far as binding, and never listens."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield str(holder.getsockname()[1])


@pytest.fixture(scope="module")
def closed_port():
    """It refuses connections, and is held so that nothing else can come to listen on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def agent_of(make_agent):
    """Connects to a new agent whose one skill is the given function."""
    with ExitStack() as stack:

        def make(skill, settings=None, **options):
            app = make_agent(**settings or {})
            app.skill(id="it", **options)(skill)
            return stack.enter_context(connect(app))

        yield make


@pytest.fixture
def listen():
    """Serves an app of this process on loopback, and gives its URL."""
    started = []

    def start(app):
        started.append(server := make_server("127.0.0.1", 0, app, threaded=True))
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in started:
        server.shutdown()


@pytest.fixture(params=WAYS)
def way(request):
    """The options of `discover` for each version and binding."""
    return WAYS[request.param]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The lab agent and every bundled one, in one server."""
    names = ["echo", "math", "summarizer", "countdown", "booking", "coordinator", "loan", "table"]
    names += ["refund"]
    with Server(tmp_path_factory.mktemp("site"), LAB, *names, A2A_PUSH_HOSTS="127.0.0.1") as server:
        yield server


@pytest.fixture
def lab(site):
    return f"{site.url}/lab"


@pytest.fixture
def run():
    """Runs `flask-a2a`, or another command, with pipes.

    Starting Python is slow, so `flask-a2a` gets a process only if it needs an environment.
    """

    def run(*arguments, command=COMMAND, input="", **environment):
        if command is COMMAND and not environment:
            done = CliRunner().invoke(
                main, list(map(str, arguments)), input, catch_exceptions=False
            )
            output = (
                done.stdout_bytes.decode(),
                done.stderr_bytes.decode().replace(os.linesep, "\n"),
            )
            return subprocess.CompletedProcess(arguments, done.exit_code, *output)
        return subprocess.run(
            [*command, *map(str, arguments)],
            input=input,
            capture_output=True,
            encoding="utf-8",
            env=clean_environment(**environment),
            timeout=120,
        )

    return run
