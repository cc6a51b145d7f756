"""What the tests of a module can share. Building an agent costs more than most of them do."""

import os
import runpy
import socket
from unittest.mock import patch

import pytest

from support.servers import LAB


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


@pytest.fixture(scope="module")
def closed_port():
    """It refuses connections, and is held so that nothing else can come to listen on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def task_count(client):
    return client.get("/tasks").json["totalSize"]
