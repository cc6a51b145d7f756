import os
import signal

import pytest

from flask_a2a import Agent
from support.scripted import Scripted
from support.servers import NO_MODEL, Server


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
