import runpy

import pytest

from support.servers import LAB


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
