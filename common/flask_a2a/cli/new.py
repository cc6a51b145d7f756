"""flask-a2a new: a copy of a bundled agent to start from, with its client and a test."""

import re
from pathlib import Path

import click

from .loading import bundled, bundled_agents

# For each template: a message, the state that it leads to, and words that the reply holds.
FIRST_CHECKS = {
    "booking": ("A room in Tokyo", "input-required", "How many nights"),
    "chat": ("What is 6 * 7?", "failed", "OPENAI_API_KEY"),
    "coordinator": ("Taxi $12.50", "failed", "COORDINATOR_AGENTS"),
    "countdown": ("1", "completed", "Liftoff!"),
    "echo": ("hello", "completed", "Echo: hello"),
    "loan": ("amount=200000 rate=4.5", "completed", "1013.37"),
    "math": ("1, 2, 3", "completed", "The sum is: 6"),
    "orchestrator": ("Add 1, 2 and 3.", "failed", "OPENAI_API_KEY"),
    "summarizer": ("Bees dance to give directions.", "completed", "Bees dance"),
}

TEST = '''\
"""Run it with: python test_{name}_agent.py (or pytest)"""

import os
import unittest

from flask_a2a.testing import connect

# Before the import, which reads them, so that a test never calls a model that you pay for.
os.environ.update(OPENAI_API_KEY="", OPENAI_BASE_URL="")

from {name}_agent import app  # noqa: E402


class TestAgent(unittest.TestCase):
    def test_it_answers(self):
        with connect(app) as agent:  # In this process, on a store of its own.
            task = agent.send("{text}")
        self.assertEqual(task.state, "{state}")
        self.assertIn("{words}", task.text or task.message)


if __name__ == "__main__":
    unittest.main()
'''


@click.command()
@click.argument("name")
@click.option("--from", "template", type=click.Choice(list(FIRST_CHECKS)), default="echo")
def new(name: str, template: str) -> None:
    """Write NAME_agent.py, its client and its test into the working folder."""
    name = name.removesuffix(".py").removesuffix("_agent")
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise click.UsageError(
            f"Python could not import {name + '_agent'!r}. "
            "Start the name with a letter, and use only letters, digits and _."
        )
    text, state, words = FIRST_CHECKS[template]
    originals = {
        f"{name}_agent.py": bundled_agents()[template],
        f"{name}_client.py": bundled("clients") / f"{template}_client.py",
    }
    files = {file: _renamed(path, template, name) for file, path in originals.items()}
    files[f"test_{name}_agent.py"] = TEST.format(name=name, text=text, state=state, words=words)

    if taken := [file for file in files if Path(file).exists()]:
        raise click.ClickException(f"Nothing was written, since {taken[0]} already exists.")
    for file, source in files.items():
        try:
            with open(file, "x", encoding="utf-8") as out:
                out.write(source)
        except OSError as error:
            raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
        click.echo(file)
    click.echo(f"Edit the skill, then run: flask-a2a serve {name}_agent.py", err=True)


def _renamed(path: Path, template: str, name: str) -> str:
    source = path.read_text(encoding="utf-8")
    source = re.sub(rf"\b{template}([_ ](agent|client))\b", rf"{name}\1", source)
    return source.replace(
        f'"{template.title()} Agent"', f'"{name.replace("_", " ").title()} Agent"'
    )
