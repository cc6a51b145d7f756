"""flask-a2a check: which generations of client can use an agent, and if not, why."""

from dataclasses import asdict

import click

from ..client.check import GENERATIONS, Check, Verdict
from .calling import Invocation, calling
from .output import note, say, say_json


@click.command()
@calling
@click.option("--text", help="The test message. By default, the card's first example.")
def check(call: Invocation, text: str | None) -> int:
    """Try the agent at URL as each generation of client would. This sends it test messages."""
    agent = call.discover()
    text = text or next(iter(agent.examples), "hello")
    note(f"Sending {agent.name} a test message, up to twice for each interface: {text[:60]!r}")
    checker = Check(agent, text, call.deadline, call.verify)
    verdicts = []
    for generation in [call.version.strip()[:3]] if call.version else GENERATIONS:
        verdicts.append(verdict := checker.verdict(generation))
        if not call.as_json:
            say(_describe(verdict))
    if call.as_json:
        say_json([asdict(verdict) for verdict in verdicts])
    if broken := [each.generation for each in verdicts if each.claimed and each.faults]:
        note(f"The agent breaks a version that it claims: {', '.join(broken)}.")
    return 1 if broken or all(each.faults for each in verdicts) else 0


def _describe(verdict: Verdict) -> str:
    if verdict.faults:
        outcome = "can use it, with faults" if verdict.answered else "cannot use it"
    else:
        outcome = "can use it" if verdict.answered else "not tested"
    name = f"A2A {verdict.generation}" if verdict.generation[0].isdigit() else verdict.generation
    heading = f"{name} clients: {outcome}{' (claimed by the card)' if verdict.claimed else ''}"
    return "\n  - ".join([heading, *verdict.faults, *verdict.untested])
