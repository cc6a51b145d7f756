"""What a stranger may reach. That is a caller who has no credentials, and is not local.

Strangers cannot be told apart, so all of their tasks belong to one user. What keeps them from each
other's is that they must name what they want, by a name that is too long to guess. No route learns
its user but from this file, so one that names nothing is closed to them.
"""

from flask import request

from ..core.errors import Fault, ProtocolError, quoted
from ..durable.tasks import DurableTasks, UsersCall
from ..durable.turn import CANNOT_BE_ANSWERED
from . import methods
from .guard import USER

SHORTEST_NAME = 20
TOO_SHORT = (
    f"This agent has no credentials, so it takes no name of under {SHORTEST_NAME} characters, "
    "which other callers could guess. Use a UUID."
)
NO_LIST = (
    "This agent has no credentials, so it cannot tell your tasks from other callers', and lists "
    "none. Ask for a task or a context by its id, or have its owner set A2A_TOKENS."
)


def is_stranger() -> bool:
    return request.environ[USER] is None


def may_use(name: str) -> bool:
    return not is_stranger() or len(name) >= SHORTEST_NAME


def current_user(name: str | None = None, label: str = "id") -> str:
    """Whose tasks to look among, for what has this name. With no name, it is for all of them."""
    if name is None and is_stranger():
        raise ProtocolError(Fault.PERMISSION_DENIED, NO_LIST)
    if name is not None and not may_use(name):
        raise _too_short(name, label)
    return request.environ[USER] or ""


def admit_call(call: UsersCall, tasks: DurableTasks) -> UsersCall:
    """Gives a call its user. A stranger's is refused unless it names what it is about."""
    params = call.params
    if not is_stranger():
        call.user = current_user()
    elif call.method in methods.SENDING:
        _admit_message(call, tasks)
    elif call.method in (methods.GET, methods.CANCEL, methods.SUBSCRIBE):
        _check_task_id(params.id)
    elif call.method in methods.ABOUT_WEBHOOKS:
        _check_task_id(getattr(params, "task_id", None))  # With push off, no params are read.
    elif call.method == methods.LIST:
        call.user = current_user(params.context_id or None, "contextId")
    elif call.method != methods.EXTENDED_CARD:  # That one has words of its own.
        raise ProtocolError(Fault.PERMISSION_DENIED, NO_LIST)
    return call


def _admit_message(call: UsersCall, tasks: DurableTasks) -> None:
    message = call.params.message
    if call.alias is not None and not may_use(call.alias):
        # Every reader of a tutorial sends "task-001". Each gets a new task, which keeps no name.
        call.alias = message.task_id = None
        call.notes[CANNOT_BE_ANSWERED] = True
    _check_task_id(named := call.alias or message.task_id)
    if message.context_id and not may_use(message.context_id):
        log = tasks.find(call, named) if named else None
        if not log or log.context_id != message.context_id:
            label = "sessionId" if call.version == "0.1" else "contextId"
            raise _too_short(message.context_id, label)
        if call.alias:  # By its own id, a task that has ended does not give way to a new one.
            call.alias = log.id


def _too_short(name: str, label: str) -> ProtocolError:
    return ProtocolError(Fault.INVALID_PARAMS, f"The {label} {quoted(name)} is short. {TOO_SHORT}")


def _check_task_id(task_id: str | None) -> None:
    if task_id and not may_use(task_id):
        problem = f"The task {quoted(task_id)} was not found. {TOO_SHORT}"
        raise ProtocolError(Fault.TASK_NOT_FOUND, problem)
