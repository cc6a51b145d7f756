import subprocess

import pytest

from support.scripted import Scripted
from support.servers import COMMAND, LAB, Server, clean_environment


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The lab agent and every bundled one, in one server."""
    names = ["echo", "math", "summarizer", "countdown", "booking", "coordinator"]
    with Server(tmp_path_factory.mktemp("site"), LAB, *names, A2A_PUSH_HOSTS="127.0.0.1") as server:
        yield server


@pytest.fixture
def lab(site):
    return f"{site.url}/lab"


@pytest.fixture
def run():
    """Runs `flask-a2a`, or another command, with pipes."""

    def run(*arguments, command=COMMAND, input="", **environment):
        return subprocess.run(
            [*command, *map(str, arguments)],
            input=input,
            capture_output=True,
            encoding="utf-8",
            env=clean_environment(**environment),
            timeout=120,
        )

    return run


@pytest.fixture
def scripted():
    started = []

    def start(**replies):
        started.append(Scripted(**replies))
        return started[-1]

    yield start
    for server in started:
        server.stop()
