"""Sends a message again if its reply is lost, where the card says that it will not run twice."""

import logging
from collections.abc import Callable
from typing import TypeVar

from ..compat.older import fields
from ..core.model import Message
from ..core.wire import Json
from ..web.card import IDEMPOTENCY
from .deadline import FIRST_PAUSE, LONGEST_PAUSE, Deadline
from .errors import CallError, RemoteError, Unreachable
from .lenient import items_of

MOST_RESENDS = 20  # Their pauses come to about 16 seconds, which outlasts a restart.
LOST_BY_A_PROXY = (502, 504)

log = logging.getLogger(__package__)
Result = TypeVar("Result")


def is_safe_to_resend(card: Json, message: Message) -> bool:
    """A skill that stores no task ignores the key, so the card says which skills it covers."""
    for extension in items_of(dict, fields(card.get("capabilities")).get("extensions")):
        if extension.get("uri") == IDEMPOTENCY:
            covers = fields(extension.get("params"))
            named = (message.metadata or {}).get("skillId")
            is_covered = named in items_of(str, covers.get("skills"))
            return bool(message.task_id) or covers.get("everySkill") is True or is_covered
    return False


def until_answered(send: Callable[[], Result], deadline: Deadline) -> Result:
    """An agent that is down or busy at the first try is reported at once. Nothing ran there."""
    try:
        return send()
    except CallError as error:
        if not _is_lost_reply(error):
            raise
        lost = error
    log.info("%s Sending the message again, with the same key.", lost)
    # If no resend gets through, this is the error that counts, and not "nothing is listening".
    lost.args = (f"{lost} The agent may have taken the message.",)
    pause = FIRST_PAUSE
    for _ in range(MOST_RESENDS):
        deadline.wait_out(lost, pause)
        try:
            return send()
        except CallError as error:
            if error.task_id or not error.is_temporary:
                raise
        pause = min(pause * 2, LONGEST_PAUSE)
    raise lost


def _is_lost_reply(error: CallError) -> bool:
    if isinstance(error, Unreachable):
        return error.is_temporary and not error.never_connected
    return isinstance(error, RemoteError) and error.http_status in LOST_BY_A_PROXY
