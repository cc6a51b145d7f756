"""This code beside the releases, so that a change cannot make it dearer unnoticed."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench import load, tokens
from bench.contenders import WORKLOAD, Contender
from bench.growth import memory_of_streams
from support.releases import RELEASES, unpack
from support.servers import COMMAND, LAB

ROUNDS = 7


def in_turns(versions, agent, flags, ask, measure, rounds=ROUNDS):
    """The median figure of each version, from servers that take turns after a round to warm up."""
    with ExitStack() as stack:
        servers = {}
        for name, (command, environment) in versions.items():
            command = [*command, "serve", agent, "--port", "PORT", *flags]
            contender = Contender(name, command, ask=ask, environment=environment)
            servers[name] = stack.enter_context(contender.running())
        figures = [
            {name: measure(each) for name, each in servers.items()} for _ in range(rounds + 1)
        ]
    return load.medians(figures[1:])


def releases():
    def echo(server):
        return load.cpu_ms_each(server, load.echo, 2000)

    def lone_send(server):
        """Nothing else runs meanwhile, so it shows how long a send waits for the disk."""
        return median(load.drive(server.url, load.echo, 300, connections=1)) * 1000

    def token(server):
        return tokens.one_round(server)["cpu"]

    with ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in RELEASES]
        versions = {name: unpack(name, at) for name, at in zip(RELEASES, folders, strict=True)}
        versions["This code"] = COMMAND, {}
        rows = {"Time for a lone send, ms": in_turns(versions, "echo", [], load.echo, lone_send)}
        for worker, flags in (("", []), (", gevent", ["--gevent"])):
            rows[f"CPU for an echo{worker}, ms"] = in_turns(
                versions, "echo", flags, load.echo, echo
            )
            rows[f"CPU for a token{worker}, ms"] = in_turns(
                versions, WORKLOAD, flags, load.one_token, token, rounds=5
            )
        rows["Memory added by 1,000 open streams, MB"] = {
            name: median(_streams(command, environment) for _ in range(3))
            for name, (command, environment) in versions.items()
        }
    print(f"| Measure | {' | '.join(versions)} |\n|---|{'--:|' * len(versions)}")
    for measure, figures in rows.items():
        print(f"| {measure} | {' | '.join(f'{each:.3g}' for each in figures.values())} |")


def _streams(command, environment):
    return memory_of_streams(LAB, command=command, **environment)[0]
