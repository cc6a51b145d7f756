"""One waiting echo, on our server and on the others."""

import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from statistics import median, quantiles

from bench import load
from bench.contenders import on_gunicorn, on_uvicorn, ours
from bench.growth import across_processes
from support.services import PostgreSQL

ROUNDS = 9


def every_server():
    return [
        ours("flask-a2a", "echo"),
        ours("flask-a2a, gevent", "echo", "--gevent"),
        on_gunicorn("the core alone", "core_echo", "--threads", load.CONNECTIONS),
        on_gunicorn("the core alone, gevent", "core_echo", "-k", "gevent"),
        on_uvicorn("a2a-sdk, memory", "sdk_echo", calls=700),
        on_uvicorn("a2a-sdk, SQLite", "sdk_echo", calls=200, environment={"STORE": "sqlite"}),
        on_uvicorn("fasta2a, memory", "fasta2a_echo", ask=load.echo_by_polling),
        on_gunicorn("bare Flask", "bare_flask", "--threads", load.CONNECTIONS),
        on_gunicorn("bare Flask, gevent", "bare_flask", "-k", "gevent"),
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
    for name, worker in product(("flask-a2a", "the core alone"), ("", ", gevent")):
        mine = cpu[name + worker]
        ratios = cpu["a2a-sdk, memory"] / mine, cpu["a2a-sdk, SQLite"] / mine
        print(f"| {name}{worker} | {ratios[0]:.1f} | {ratios[1]:.1f} ", end="")
        print(f"| {mine / cpu[f'bare Flask{worker}']:.1f} |")


def postgresql():
    """The CPU and the memory are our server's alone, though the database shares the cores."""
    with PostgreSQL(fsync="on") as database:
        environment = {"A2A_DATABASE_URL": database.url}
        options = {"calls": 700, "environment": environment}
        measure(
            [
                ours("flask-a2a, PostgreSQL", "echo", **options),
                ours("flask-a2a, PostgreSQL, gevent", "echo", "--gevent", **options),
            ]
        )
        print("\n| Measure, on PostgreSQL | Result |\n|---|---|")
        across_processes(**environment)
