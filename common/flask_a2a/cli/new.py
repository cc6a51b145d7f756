"""flask-a2a new: a copy of a bundled agent to start from, with its client and a test."""

import re
from pathlib import Path

import click

from .. import core
from .loading import bundled

ANSWERS, NEEDS_A_MODEL = "it_answers", "without_a_model_it_names_the_settings"
# For each template: what its test shows, a message, the state that follows, and words of the reply.
# None of these messages makes the agent call a model or another agent.
FIRST_CHECKS = {
    "booking": (ANSWERS, "3 nights in Tokyo", "completed", "Tokyo for 3 nights"),
    "chat": (NEEDS_A_MODEL, "What is 6 * 7?", "failed", "OPENAI_API_KEY"),
    "coordinator": ("it_refuses_a_total", "Total: $12.50", "rejected", "may be a total"),
    "countdown": (ANSWERS, "1", "completed", "Liftoff!"),
    "echo": (ANSWERS, "hello", "completed", "Echo: hello"),
    "loan": (ANSWERS, "amount=200000 rate=4.5", "completed", "1013.37"),
    "math": (ANSWERS, "1, 2, 3", "completed", "The sum is: 6"),
    "orchestrator": (NEEDS_A_MODEL, "Add 1, 2 and 3.", "failed", "OPENAI_API_KEY"),
    "refund": ("it_asks_before_it_pays", "A1", "input-required", "Refund $25.00 on A1?"),
    "summarizer": (
        ANSWERS,
        "Bees dance to show the way to food. Other bees follow the dance. Then they fly straight "
        "to the flowers.",
        "completed",
        "Bees dance",
    ),
    "table": (ANSWERS, r"Item,Amount\nTea,4.50\nCab,15.50", "completed", "The sum is: 20"),
}
PLAIN = "plain_echo"  # It stands on Flask alone, so neither `serve` nor `connect` can run it.

TEST = '''\
"""Run it with: python test_{name}_agent.py (or pytest)"""

import os
import unittest

from flask_a2a.testing import connect

# Before the import, which reads them, so that a test never calls a model that you pay for.
os.environ.update(OPENAI_API_KEY="", OPENAI_BASE_URL="")

from {name}_agent import app  # noqa: E402


class TestAgent(unittest.TestCase):
    def test_{shows}(self):
        with connect(app) as agent:  # In this process, on a store of its own.
            task = agent.send("{text}")
        self.assertEqual(task.state, "{state}")
        self.assertIn("{words}", task.text or task.message)


if __name__ == "__main__":
    unittest.main()
'''

STANDALONE_REQUIREMENTS = "flask>=3.1\npydantic>=2.12\nrequests>=2.32\n"

PLAIN_TEST = '''\
"""Run it with: python test_{name}_agent.py (or pytest)"""

import unittest

from {name}_agent import app


class TestAgent(unittest.TestCase):
    def test_it_answers(self):
        message = dict(messageId="1", role="ROLE_USER", parts=[dict(text="hello")])
        call = dict(jsonrpc="2.0", id=1, method="SendMessage", params=dict(message=message))
        reply = app.test_client().post("/tasks", json=call).json
        self.assertEqual(reply["result"]{answer}["parts"][0]["text"], "Echo: hello")


if __name__ == "__main__":
    unittest.main()
'''


@click.command()
@click.argument("name")
@click.option("--from", "template", type=click.Choice([*FIRST_CHECKS, PLAIN]), default="echo")
@click.option("--standalone", is_flag=True, help="With a copy of the core, to need no flask-a2a.")
def new(name: str, template: str, standalone: bool) -> None:
    """Write NAME_agent.py, its client and its test into the working folder."""
    name = name.removesuffix(".py").removesuffix("_agent")
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise click.UsageError(
            f"Python could not import {name + '_agent'!r}. "
            "Start the name with a letter, and use only letters, digits and _."
        )
    if standalone and template != "echo":
        raise click.UsageError("--standalone starts from echo. The others need more than the core.")
    files = _standalone_files(name) if standalone else _files(name, template)
    if taken := [file for file in files if Path(file).exists()]:
        raise click.ClickException(f"Nothing was written, since {taken[0]} already exists.")
    for file, source in files.items():
        try:
            Path(file).parent.mkdir(exist_ok=True)
            with open(file, "x", encoding="utf-8") as out:
                out.write(source)
        except OSError as error:
            raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
        click.echo(file)
    command = "python" if standalone or template == PLAIN else "flask-a2a serve"
    edited = "it" if template == PLAIN else "the skill"
    click.echo(f"Edit {edited}, then run: {command} {name}_agent.py", err=True)


def _files(name: str, template: str) -> dict[str, str]:
    if template == PLAIN:
        test = PLAIN_TEST.format(name=name, answer='["message"]')
        return _renamed(name, template, PLAIN, "plain_client", test)
    shows, text, state, words = FIRST_CHECKS[template]
    test = TEST.format(name=name, shows=shows, text=text, state=state, words=words)
    return _renamed(name, template, f"{template}_agent", f"{template}_client", test)


def _standalone_files(name: str) -> dict[str, str]:
    test = PLAIN_TEST.format(name=name, answer='["task"]["artifacts"][0]')
    files = _renamed(name, "echo", "echo_agent", "plain_client", test)
    files[f"{name}_agent.py"] = files[f"{name}_agent.py"].replace("from flask_a2a", "from a2a_core")
    files["requirements.txt"] = STANDALONE_REQUIREMENTS
    for path in sorted(Path(core.__file__).parent.glob("*.py")):
        files[f"a2a_core/{path.name}"] = path.read_text(encoding="utf-8")
    return files


def _renamed(name: str, template: str, agent: str, client: str, test: str) -> dict[str, str]:
    """A bundled agent and client under the new name, and their test."""
    new_names = {
        agent: f"{name}_agent",
        client: f"{name}_client",
        f"{template} agent": f"{name} agent",
        _title(template): _title(name),
    }

    def copy(path: Path) -> str:
        source = path.read_text(encoding="utf-8")
        return re.sub(rf"\b({'|'.join(new_names)})\b", lambda old: new_names[old[0]], source)

    return {
        f"{name}_agent.py": copy(bundled("agents") / f"{agent}.py"),
        f"{name}_client.py": copy(bundled("clients") / f"{client}.py"),
        f"test_{name}_agent.py": test,
    }


def _title(name: str) -> str:
    return f"{name.replace('_', ' ').title()} Agent"
