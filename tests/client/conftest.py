import os
import subprocess

import pytest
from click.testing import CliRunner

from flask_a2a.cli import main
from support.servers import COMMAND, LAB, Server, clean_environment

WAYS = {
    "1.0": {},
    "rest": {"binding": "HTTP+JSON"},
    "0.3": {"version": "0.3"},
    "0.3 rest": {"version": "0.3", "binding": "HTTP+JSON"},
    "0.1": {"version": "0.1"},
}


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
