"""Sends a message so that its task's id and progress come at once, and not only with the answer."""

from concurrent.futures import wait
from contextlib import suppress
from itertools import chain

from ..core.model import INTERRUPTED, TURN_OVER, SendParams, State, Status, Task
from ..web import methods
from .channel import Channel, Events
from .deadline import Deadline
from .errors import CallError, RemoteError
from .params import without_waiting
from .threads import start_thread

POLL_SECONDS = 0.25
POLL_TIMEOUT = 5


def send_for_events(
    channel: Channel, params: SendParams, deadline: Deadline, may_stream: bool
) -> Events:
    """They may end before the task does, which is then polled."""
    if may_stream and channel.streams and (events := _stream(channel, params, deadline)):
        yield from events
    elif task_id := params.message.task_id:
        yield from _answer(channel, params, deadline, task_id)
    else:
        yield from channel.events(methods.SEND, without_waiting(params), deadline)


def _stream(channel: Channel, params: SendParams, deadline: Deadline) -> Events | None:
    """None if the server has no such method, although its card says so."""
    events = channel.events(methods.STREAM, params, deadline)
    try:
        first = next(events)
    except RemoteError as error:
        if error.is_unknown_call:
            return None
        raise
    # The stream of an answer may open with the task as it was, still waiting for that answer.
    if params.message.task_id and isinstance(first, Task) and first.status.state in INTERRUPTED:
        first.status = Status(state=State.WORKING)
    return chain([first], events)


def _answer(channel: Channel, params: SendParams, deadline: Deadline, task_id: str) -> Events:
    """Gives the task once it is seen at work on the answer, or else when its turn is over.

    Some servers show the old question until then, so this send has to wait.
    """
    reply = start_thread(lambda: list(channel.events(methods.SEND, params, deadline)))
    while not wait([reply], POLL_SECONDS).done:
        with suppress(CallError):
            quickly = Deadline(min(POLL_TIMEOUT, deadline.left()))
            task = channel.call_about_task(methods.GET, task_id, quickly)
            if isinstance(task, Task) and task.status.state not in TURN_OVER:
                yield task
                return
    yield from reply.result()
