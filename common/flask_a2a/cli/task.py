"""flask-a2a task: the tasks that an agent already has."""

import click

from ..core.model import State
from .calling import Invocation, calling
from .output import note, say, say_json


@click.group()
def task() -> None:
    """Get, follow, cancel and list an agent's tasks."""


@task.command()
@calling
@click.argument("task_id", metavar="ID")
def get(call: Invocation, task_id: str) -> int:
    """Print a task's answer, or how it stands."""
    found = call.discover().get(task_id, timeout=call.deadline.left())
    return call.display().finish(found)


@task.command()
@calling
@click.argument("task_id", metavar="ID")
def subscribe(call: Invocation, task_id: str) -> int:
    """Print a task's answer as it arrives. Ctrl-C leaves the task running."""
    updates = call.discover().subscribe(task_id, timeout=call.deadline.left())
    display = call.display(live=True)
    return display.finish(display.watch(updates))


@task.command()
@calling
@click.argument("task_id", metavar="ID")
def cancel(call: Invocation, task_id: str) -> int:
    """Cancel a task."""
    found = call.discover().cancel(task_id, timeout=call.deadline.left())
    if call.as_json:
        say_json(found.to_wire())
    note(f"Task {found.id} is {found.state}.")
    return 0 if found.state is State.CANCELED else 1


@task.command("list")
@calling
@click.option("--context-id", metavar="ID", help="Only one conversation.")
@click.option("--state", type=click.Choice([s.value for s in State if s is not State.UNSPECIFIED]))
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
def list_tasks(call: Invocation, context_id: str | None, state: str | None, limit: int) -> int:
    """List your tasks, newest first."""
    agent = call.discover()
    found = agent.list(
        context_id=context_id, state=state, limit=limit, timeout=call.deadline.left()
    )
    if call.as_json:
        say_json([each.to_wire() for each in found])
        return 0
    for each in found:
        words = " ".join((each.text or each.message)[:60].split())
        say(f"{each.id}  {each.state.value:14}  {words}".rstrip())
    return 0
