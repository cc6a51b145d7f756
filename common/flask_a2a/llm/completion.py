"""One request to a model: yield its text, and judge by how it ended whether the answer is whole."""

from collections.abc import Generator, Sequence
from contextlib import closing

from ..core.turn import Rejected
from ..core.wire import Json
from ..skills import trace_hooks
from ..skills.turn import Turn
from . import faults
from .answer import BROKEN_OFF, Answer
from .connection import Connection
from .endpoint import Endpoint
from .faults import ServerFault
from .messages import ChatMessage

CUT_SHORT = "\n\n(Cut short: the model stopped before it had finished.)"


def complete(
    turn: Turn,
    endpoint: Endpoint,
    messages: list[ChatMessage],
    answer: Answer,
    tools: Sequence[Json] = (),
) -> Generator[str, None, None]:
    with trace_hooks.current.model_call(endpoint, answer):
        yield from _request(turn, endpoint, messages, answer, tools)
    if answer.is_cut_short and not answer.tool_calls:  # After calls, there is another step.
        yield cut_short(turn)


def cut_short(turn: Turn) -> str:
    """Marks the answer, and gives a closing line too, since many clients show no metadata."""
    turn.artifact_metadata["cutShort"] = True
    return CUT_SHORT


def _request(
    turn: Turn,
    endpoint: Endpoint,
    messages: list[ChatMessage],
    answer: Answer,
    tools: Sequence[Json],
) -> Generator[str, None, None]:
    connection, offered = Connection(turn, endpoint), {"tools": tools} if tools else {}
    try:
        # It sets no token limit, since servers disagree on that field's name.
        with closing(connection.chunks(messages=messages, **offered)) as chunks:
            yield from filter(None, map(answer.read, chunks))
        _check_ending(answer)
    except ServerFault as fault:
        turn.sleep(0)  # If we hung up because of a cancel, this stops the skill.
        if not connection.seconds_left:
            raise faults.out_of_time(endpoint, answer.started) from None
        if fault.is_overflow and not answer.started:
            raise faults.overflow(endpoint) from None
        raise fault.explain(endpoint) from None


def _check_ending(answer: Answer) -> None:
    if answer.refusal.strip():
        raise Rejected(f"The model refused: {answer.refusal.strip()}")
    if answer.finish_reason in BROKEN_OFF:
        raise ServerFault("broke off its answer, with no finish_reason or an error for one")
    if not answer.started and not answer.tool_calls:
        raise faults.empty_answer(answer.finish_reason)
