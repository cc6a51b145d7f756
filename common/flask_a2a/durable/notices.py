"""What the server itself says when it ends a task. None of it is a part of the conversation."""

from ..core.log import Log
from ..core.model import State, StatusUpdate

_CUT_OFF = "Part of its work may be done, so check before you send it again."

TIMED_OUT = "The task timed out after {:g} seconds (A2A_TASK_TIMEOUT). " + _CUT_OFF
NEVER_STARTED = "The task was still queued after {:g} seconds (A2A_QUEUE_TIMEOUT)."
TOO_MUCH_OUTPUT = "The output is over the limit of {} bytes (A2A_MAX_OUTPUT_BYTES). " + _CUT_OFF
NO_SUCH_SKILL = "This agent no longer has the skill {!r}."
LOST = "The process that ran this task stopped, and its lease ran out. " + _CUT_OFF
SHUT_DOWN = "The server shut down before this task finished. " + _CUT_OFF
QUEUED_AGAIN = "The process that ran this task stopped, so the task is queued to be resumed."
CARRIED_ON = "An answer came without this task's id, so the task {} carries on from it."
CANNOT_ASK = (
    "The task has a question, but its id is so short that another caller could answer it. "
    "Send the message with a UUID as the id."
)
MEMORY_CONFLICT = (
    "Another task of this context changed the same key of its memory while this one ran, so "
    "this one's change was not saved. Send a context one message at a time. "
) + _CUT_OFF
UNREADABLE = "One of this task's events cannot be read from the store."


class Notice(StatusUpdate):
    """On the wire it is a status like any other. The store marks a task that ends in one."""


def notice(log: Log, words: str, state: State = State.FAILED) -> Notice:
    return Notice(**dict(log.status_event(state, words)))
