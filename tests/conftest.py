import os
import runpy
import signal
import socket

import pytest

from flask_a2a import Agent
from support.scripted import Scripted
from support.servers import LAB, NO_MODEL, Server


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
