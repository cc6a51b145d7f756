"""Makes a call again: a read always, and a send only where it cannot run twice."""

import logging
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from .deadline import Deadline
from .errors import CallError, RemoteError, Unreachable

FIRST_PAUSE, MAX_PAUSE = 0.05, 1.0
MAX_RESENDS = 20  # Their pauses come to about 16 seconds, which outlasts a restart.
LOST_BY_A_PROXY = (502, 504)

log = logging.getLogger(__package__)
Result = TypeVar("Result")


def retry(call: Callable[[], Result], deadline: Deadline, max_tries: int | None = None) -> Result:
    """For a call that does no harm if it is made twice."""
    pause, tries = FIRST_PAUSE, count(1)
    while True:
        try:
            return call()
        except CallError as error:
            if not _may_pass(error) or next(tries) == max_tries:
                raise
            if pause == FIRST_PAUSE:
                log.info("%s Trying again.", error)
            deadline.pause_after(error, pause)
        pause = min(pause * 2, MAX_PAUSE)


def resend_if_lost(send: Callable[[], Result], deadline: Deadline) -> Result:
    """An agent that is down or busy at the first try is reported at once. Nothing ran there."""
    try:
        return send()
    except CallError as error:
        if not _is_lost_reply(error):
            raise
        lost = error
    log.info("%s Sending the message again, with the same key.", lost)
    lost.reword(f"{lost} The agent may have taken the message.")
    deadline.pause_after(lost, FIRST_PAUSE)
    try:
        return retry(send, deadline, MAX_RESENDS)
    except CallError as error:
        if not _may_pass(error):
            raise
    raise lost  # This is the error that counts, and not "nothing is listening".


def _may_pass(error: CallError) -> bool:
    """An error that names a task is followed up by a poll, and not by another try."""
    return error.is_temporary and not error.task_id


def _is_lost_reply(error: CallError) -> bool:
    if isinstance(error, Unreachable):
        return error.is_temporary and not error.never_connected
    return isinstance(error, RemoteError) and error.http_status in LOST_BY_A_PROXY
