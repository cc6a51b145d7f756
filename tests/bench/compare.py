"""One waiting echo, on our server and on the others."""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

from bench import load
from bench.growth import across_processes
from support.environments import python_with
from support.servers import COMMAND, Process, free_port
from support.services import PostgreSQL

ROUNDS = 5
PEERS = Path(__file__).parent / "peers"
PEER_REQUIREMENTS = ("a2a-sdk[http-server,sqlite]==1.4.1", "fasta2a==2.1.1", "uvicorn[standard]")


@dataclass
class Contender:
    name: str
    command: list
    calls: int = 3000
    ask: object = load.echo
    environment: dict = field(default_factory=dict)

    @contextmanager
    def running(self):
        """Gives the server once it has answered an echo, with the seconds that this took."""
        port = free_port()
        command = [str(word).replace("PORT", str(port)) for word in self.command]
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:  # noqa: SIM117
            with Process(folder, command, **self.environment) as server:
                server.url = f"http://127.0.0.1:{port}"
                server.wait_until(lambda: self._answers(server))
                server.first_answer = time.perf_counter() - started
                yield server

    def _answers(self, server):
        with suppress(ConnectionError):
            return load.drive(server.url, self.ask, 1, connections=1)


def ours(name, *flags, **options):
    return Contender(name, [*COMMAND, "serve", "echo", "--port", "PORT", *flags], **options)


def every_server():
    uvicorn = [python_with(*PEER_REQUIREMENTS), "-m", "uvicorn", "--app-dir", PEERS]
    uvicorn += ["--port", "PORT", "--no-access-log"]
    gunicorn = [sys.executable, "-m", "gunicorn", "--pythonpath", PEERS, "--no-control-socket"]
    gunicorn += ["-b", "127.0.0.1:PORT", "bare_flask:app"]
    return [
        ours("flask-a2a"),
        ours("flask-a2a, gevent", "--gevent"),
        Contender("a2a-sdk, memory", [*uvicorn, "sdk_echo:app"], 1000),
        Contender(
            "a2a-sdk, SQLite", [*uvicorn, "sdk_echo:app"], 300, environment={"STORE": "sqlite"}
        ),
        Contender("fasta2a, memory", [*uvicorn, "fasta2a_echo:app"], ask=load.echo_by_polling),
        Contender("bare Flask", [*gunicorn, "--threads", str(load.CONNECTIONS)]),
        Contender("bare Flask, gevent", [*gunicorn, "-k", "gevent"]),
    ]


def measure(contenders):
    """Prints a row for each contender, and returns each one's median CPU for an answer."""
    seen = {contender.name: defaultdict(list) for contender in contenders}
    for _ in range(ROUNDS):
        for contender in contenders:
            with contender.running() as server:
                seen[contender.name]["first"].append(server.first_answer)
    with ExitStack() as stack:
        servers = [stack.enter_context(contender.running()) for contender in contenders]
        for contender, server in zip(contenders, servers, strict=True):
            load.drive(server.url, contender.ask, contender.calls // 5)
        for _ in range(ROUNDS):
            for contender, server in zip(contenders, servers, strict=True):
                cpu, started = load.cpu_seconds(server), time.perf_counter()
                seconds = load.drive(server.url, contender.ask, contender.calls)
                figures = seen[contender.name]
                figures["rate"].append(contender.calls / (time.perf_counter() - started))
                figures["cpu"].append((load.cpu_seconds(server) - cpu) * 1000 / contender.calls)
                figures["p99"].append(quantiles(seconds, n=100)[98] * 1000)
                figures["memory"].append(load.megabytes(server))

    print("| Server | CPU, ms | Answers a second | p99, ms | Memory, MB | First answer, s |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, figures in seen.items():
        row = "| {name} | {cpu:.2f} | {rate:.0f} | {p99:.0f} | {memory:.0f} | {first:.2f} |"
        print(row.format(name=name, **{key: median(values) for key, values in figures.items()}))
    return {name: median(figures["cpu"]) for name, figures in seen.items()}


def compare():
    cpu = measure(every_server())
    print("\n| CPU ratio | SDK in memory / ours | SDK on SQLite / ours | ours / bare Flask |")
    print("|---|--:|--:|--:|")
    for worker in ("", ", gevent"):
        mine = cpu[f"flask-a2a{worker}"]
        ratios = cpu["a2a-sdk, memory"] / mine, cpu["a2a-sdk, SQLite"] / mine
        print(f"| flask-a2a{worker} | {ratios[0]:.1f} | {ratios[1]:.1f} ", end="")
        print(f"| {mine / cpu[f'bare Flask{worker}']:.1f} |")


def postgresql():
    """The CPU and the memory are our server's alone, though the database shares the cores."""
    with PostgreSQL(fsync="on") as database:
        environment = {"A2A_DATABASE_URL": database.url}
        options = {"calls": 1000, "environment": environment}
        measure(
            [
                ours("flask-a2a, PostgreSQL", **options),
                ours("flask-a2a, PostgreSQL, gevent", "--gevent", **options),
            ]
        )
        print("\n| Measure, on PostgreSQL | Result |\n|---|---|")
        across_processes(**environment)
