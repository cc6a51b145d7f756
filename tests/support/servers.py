"""Real server processes on loopback."""

import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
import requests

ROOT = Path(__file__).resolve().parents[2]
LAB = ROOT / "tests" / "support" / "agents" / "lab_agent.py"
COMMAND = [sys.executable, "-m", "flask_a2a"]
# Blank and not absent, because a .env fills in only what is absent.
NO_MODEL = {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}
PORT_STEPS = itertools.count(os.getpid() * 97)
IS_WINDOWS = sys.platform == "win32"
MAX_DEPTH = 80 if IS_WINDOWS else 100
GUNICORNS_FLAGS = {"--workers", "--gevent", "--grpc-port", "--reload"}


def skip_on_windows(lacking):
    if IS_WINDOWS:
        pytest.skip(f"Windows has no {lacking}")


def slow(*values):
    """Cases that each start several processes. `make test` leaves them to `make test-all`."""
    return [pytest.param(value, marks=pytest.mark.external) for value in values]


def clean_environment(**extra):
    developers_own = ("A2A_", "OPENAI_", "OTEL_", "PYTEST_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(developers_own)}
    given = {name: str(value) for name, value in extra.items()}
    return kept | NO_MODEL | {"PYTHONUNBUFFERED": "1"} | given


def eventually(condition, seconds=30):
    """Polls until the condition gives something true, and returns that."""
    give_up_at = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up_at, f"Still not true after {seconds} s"
        time.sleep(0.03)
    return result


def free_port():
    """One that stays free: the kernel's own choices lie higher, and each worker has its range."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    for step in itertools.islice(PORT_STEPS, 500):
        port = 20_000 + worker % 24 * 500 + step % 500
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("No port is free")


def answers(url):
    with suppress(requests.RequestException):
        requests.get(url, timeout=5)
        return True
    return False


def program(name, search_path=None):
    """The path of an installed program. Without it a test is skipped, or in CI fails."""
    if found := shutil.which(name, path=search_path):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Process:
    """A process in a group of its own, with its output in a file."""

    def __init__(self, folder, command, **environment):
        descriptor, self._log_path = tempfile.mkstemp(".log", dir=folder)
        self.process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=clean_environment(**environment),
            stdin=subprocess.DEVNULL,
            stdout=descriptor,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        os.close(descriptor)

    @property
    def log(self):
        return Path(self._log_path).read_text("utf-8", "replace")

    def wait_until(self, condition, seconds=60):
        def holds():
            assert self.process.poll() is None, self.log
            return condition()

        try:
            return eventually(holds, seconds)
        except BaseException:
            self.stop()
            raise

    def signal_group(self, number):
        skip_on_windows("signals for a group of processes")
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self):
        """kill -9, of the process and all of its workers."""
        if self.process.returncode is None:
            if IS_WINDOWS:
                self.process.kill()
            else:
                self.signal_group(signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Server(Process):
    """`flask-a2a serve`, ready to answer at `url`."""

    def __init__(self, folder, *arguments, command=COMMAND, **environment):
        if GUNICORNS_FLAGS & set(arguments):
            skip_on_windows("gunicorn")
        port = [] if "--port" in arguments else ["--port", "0"]
        super().__init__(folder, [*command, "serve", *arguments, *port], **environment)
        self.url = self.wait_until(lambda: re.search(r": (http://[\d.]+:\d+)", self.log))[1]
        self.wait_until(lambda: answers(f"{self.url}/health"))
