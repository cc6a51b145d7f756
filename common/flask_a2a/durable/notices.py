"""What the server itself says when it fails a task. None of it is a part of the conversation."""

from ..core.log import Log
from ..core.model import State, StatusUpdate

TIMED_OUT = "The task timed out after {:g} seconds (A2A_TASK_TIMEOUT)."
NEVER_STARTED = "The task was still queued after {:g} seconds (A2A_QUEUE_TIMEOUT)."
TOO_MUCH_OUTPUT = "The output is over the limit of {} bytes (A2A_MAX_OUTPUT_BYTES)."
NO_SUCH_SKILL = "This agent no longer has the skill {!r}."
LOST = "The process that ran this task stopped, and its lease ran out. Send the message again."
SHUT_DOWN = "The server shut down before this task finished. Send the message again."
UNREADABLE = "One of this task's events cannot be read from the store."


class Notice(StatusUpdate):
    """On the wire it is a status like any other. The store marks a task that ends in one."""


def notice(log: Log, words: str) -> Notice:
    return Notice(**dict(log.status_event(State.FAILED, words)))
