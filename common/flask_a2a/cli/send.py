"""flask-a2a send: one message to any agent, and its answer."""

import os
import sys
from typing import Any

import click

from ..client import RemoteAgent
from ..client.canceling import CANCEL_TIMEOUT
from ..client.deadline import Deadline
from ..client.params import Draft
from ..client.results import RemoteTask
from ..core.model import INTERRUPTED
from ..core.wire import read_json
from ..skills.file import File, UnreadableFile
from .calling import Invocation, calling
from .output import Display, note, say


def _read_text(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    if text != "-":
        return text
    try:
        return File(sys.stdin.buffer.read()).text.removesuffix("\n").removesuffix("\r")
    except UnreadableFile:
        raise click.BadParameter("Standard input is not UTF-8 text. Send it with --file.") from None


def _read_data(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else read_json(os.fsencode(text))
    except ValueError as error:
        raise click.BadParameter(f"This is not JSON: {error}.") from None


@click.command()
@calling
@click.argument("text", required=False, metavar="[TEXT|-]", callback=_read_text)
@click.option("--file", "files", multiple=True, type=click.Path(exists=True, dir_okay=False))
@click.option("--data", metavar="JSON", callback=_read_data, help="Sent as a data part.")
@click.option("--skill", metavar="ID", help="By default, the agent chooses.")
@click.option("--stream", is_flag=True, help="Print the text as it arrives.")
@click.option("--async", "detach", is_flag=True, help="Print the task's id, and do not wait.")
@click.option("--task-id", "task", metavar="ID", help="Answer a task that waits for input.")
@click.option("--context-id", metavar="ID", help="Start a task in an earlier conversation.")
def send(call: Invocation, stream: bool, detach: bool, **message: Any) -> int:
    """Send a message to the agent at URL, and print its answer. With -, read standard input."""
    if message["text"] is None and message["data"] is None and not message["files"]:
        raise click.UsageError("Give TEXT, - for standard input, --data or --file.")
    if stream and detach:
        raise click.UsageError("--stream waits and --async does not. Choose one.")
    agent = call.discover()
    if detach:
        task = agent.send(wait=False, timeout=call.deadline.left(), **message)
        if task.id and not call.as_json:
            say(task.id)
            return 0
        return call.display().finish(task)
    display = call.display(live=stream)
    while True:
        display.task_id = message["task"]
        try:
            task = _take_turn(call, agent, display, stream, message)
            if task.state not in INTERRUPTED or not (answer := _ask_the_user(display, task)):
                return display.finish(task)
        except KeyboardInterrupt:
            if display.task_id:
                canceled = agent.cancel(display.task_id, timeout=CANCEL_TIMEOUT)
                note(f"\nTask {canceled.id} is {canceled.state}.")
            raise
        message = {"text": answer, "task": task.id, "context_id": task.context_id}
        call.deadline = Deadline(call.deadline.seconds)  # A person's time does not count.


def _take_turn(
    call: Invocation, agent: RemoteAgent, display: Display, stream: bool, message: dict[str, Any]
) -> RemoteTask:
    if call.curl and not stream:  # A pasted curl command should wait for the result.
        return agent.send(timeout=call.deadline.left(), **message)
    return display.watch(agent._send_and_follow(Draft(**message), call.deadline.left(), stream))


def _ask_the_user(display: Display, task: RemoteTask) -> str:
    """Empty if there is no terminal, or if the user gives no answer."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return ""
    display.show_question(task)
    click.echo("> ", nl=False, err=True)
    return sys.stdin.readline().strip()
