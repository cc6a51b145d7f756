"""flask-a2a new: a copy of a bundled agent to start from, with its client and a test."""

import re
from pathlib import Path

import click

from .loading import bundled, bundled_agents

# For each template: a message, the state that it leads to, and words that the reply holds.
FIRST_CHECKS = {
    "booking": ("A room in Tokyo", "INPUT_REQUIRED", "How many nights"),
    "coordinator": ("Taxi $12.50", "FAILED", "COORDINATOR_AGENTS"),
    "countdown": ("1", "COMPLETED", "Liftoff!"),
    "echo": ("hello", "COMPLETED", "Echo: hello"),
    "math": ("1, 2, 3", "COMPLETED", "The sum is: 6"),
    "summarizer": ("Bees dance to give directions.", "COMPLETED", "Bees dance"),
}

TEST = '''\
"""Run it with: python test_{name}_agent.py (or pytest)"""

import os
import tempfile
import unittest

# Before the import, which reads the settings: a throwaway store, no credentials and no model.
FOLDER = tempfile.TemporaryDirectory()
os.environ["A2A_DATABASE_URL"] = f"sqlite:///{{FOLDER.name}}/tasks.db"
for setting in ("A2A_TOKENS", "A2A_BROKER_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ[setting] = ""

from {name}_agent import app  # noqa: E402


def send(text):
    message = {{"messageId": "1", "role": "ROLE_USER", "parts": [{{"text": text}}]}}
    return app.test_client().post("/message:send", json={{"message": message}}).json["task"]


class TestAgent(unittest.TestCase):
    def test_it_answers(self):
        task = send("{text}")
        self.assertEqual(task["status"]["state"], "TASK_STATE_{state}")
        [answer] = task.get("artifacts") or [task["status"]["message"]]
        self.assertIn("{words}", answer["parts"][0]["text"])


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
