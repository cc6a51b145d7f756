"""How each server is started. Ours runs on the Python that runs the bench."""

import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench import load
from support.environments import python_with
from support.servers import COMMAND, Process, Server, free_port

WORKLOAD = Path(__file__).parent / "workload_agent.py"
PEERS = Path(__file__).parent / "peers"
PEER_REQUIREMENTS = ("a2a-sdk[http-server,sqlite]==1.4.1", "fasta2a==2.1.1", "uvicorn[standard]")


@dataclass
class Contender:
    name: str
    command: list
    calls: int = 2000
    ask: object = load.echo
    environment: dict = field(default_factory=dict)

    @contextmanager
    def running(self):
        """Gives the server once it has answered `ask`, with the seconds that this took."""
        port = free_port()
        command = [str(word).replace("PORT", str(port)) for word in self.command]
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:  # noqa: SIM117
            with Process(folder, command, **self.environment) as server:
                server.url, server.folder = f"http://127.0.0.1:{port}", Path(folder)
                server.wait_until(lambda: self._answers(server))
                server.first_answer = time.perf_counter() - started
                yield server

    def _answers(self, server):
        with suppress(ConnectionError):
            return load.drive(server.url, self.ask, 1, connections=1)


def ours(name, agent, *flags, **options):
    return Contender(name, [*COMMAND, "serve", agent, "--port", "PORT", *flags], **options)


def on_uvicorn(name, peer, **options):
    command = [python_with(*PEER_REQUIREMENTS), "-m", "uvicorn", "--app-dir", PEERS]
    command += ["--port", "PORT", "--no-access-log", f"{peer}:app"]
    return Contender(name, command, **options)


def on_gunicorn(name, peer, *flags):
    command = [sys.executable, "-m", "gunicorn", "--pythonpath", PEERS, "--no-control-socket"]
    return Contender(name, [*command, "-b", "127.0.0.1:PORT", f"{peer}:app", *flags])


@contextmanager
def serving(*arguments, copies=1, **environment):
    """Our server alone, or several copies of it on one store."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = [Server(folder, *arguments, **environment) for _ in range(copies)]
        for server in servers:
            stack.enter_context(server).folder = Path(folder)
        yield servers
