"""What the server itself says when it fails a task. None of it is a part of the conversation."""

CRASHED = "The skill crashed. The server's log has the traceback, at {}."
MISUSED = "TypeError: {}"
TIMED_OUT = "The task timed out after {:g} seconds (A2A_TASK_TIMEOUT)."
NEVER_STARTED = "The task was still queued after {:g} seconds (A2A_QUEUE_TIMEOUT)."
TOO_MUCH_OUTPUT = "The output is over the limit of {} bytes (A2A_MAX_OUTPUT_BYTES)."
NO_SUCH_SKILL = "This agent no longer has the skill {!r}."
LOST = "The process that ran this task stopped, and its lease ran out. Send the message again."
SHUT_DOWN = "The server shut down before this task finished. Send the message again."
UNREADABLE = "One of this task's events cannot be read from the store."

# A notice is known by its first words, so that those in older stores are known too.
_OPENINGS = tuple(
    notice.partition("{")[0]
    for notice in (
        *(CRASHED, MISUSED, TIMED_OUT, NEVER_STARTED, TOO_MUCH_OUTPUT),
        *(NO_SUCH_SKILL, LOST, SHUT_DOWN, UNREADABLE),
    )
)


def is_notice(text: str) -> bool:
    return text.startswith(_OPENINGS)
