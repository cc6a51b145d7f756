import runpy

import pytest

from agent_tests.local_caller import LocalCaller
from support.servers import Server


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The URL of one server that has each of these agents at /NAME, with no model set."""
    names = ["echo", "math", "summarizer", "booking", "countdown"]
    with Server(tmp_path_factory.mktemp("site"), *names) as server:
        yield server.url


@pytest.fixture
def load(monkeypatch):
    """Runs an agent's file in this process. Keywords are environment variables."""
    apps = []

    def load(path, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        apps.append(runpy.run_path(str(path))["app"])
        return LocalCaller(apps[-1])

    yield load
    for app in apps:
        app.close(grace_seconds=0)
