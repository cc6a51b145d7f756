import runpy

import pytest

from support.wire import LocalCaller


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
