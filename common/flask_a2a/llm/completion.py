"""Asks a model once: yields its text, and judges whether the prompt and the answer were whole."""

import threading
from collections.abc import Generator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from ..core.turn import Rejected
from ..core.wire import Json
from ..skills import trace_hooks
from ..skills.turn import Turn
from . import connection, faults
from .answer import BROKEN_OFF, Answer
from .endpoint import Endpoint
from .faults import ServerFault
from .messages import ChatMessage, with_standard_fields
from .window import limit_after_cut

CUT_SHORT = "\n\n(Cut short: the model stopped before it had finished.)"
USAGE = {"inputTokens": "prompt_tokens", "outputTokens": "completion_tokens"}

_adding_usage = threading.Lock()  # A skill may ask from several threads.


def complete(
    turn: Turn, endpoint: Endpoint, request: Json, answer: Answer, is_streamed: bool = True
) -> Generator[str, None, None]:
    """`request` has the messages, and any other fields. Streamed text cannot be taken back."""
    with trace_hooks.current.model_call(endpoint, answer):
        try:
            with closing(_chunks(turn, endpoint, request)) as chunks:
                yield from answer.read(chunks)
            _add_usage(turn, answer)
            count_tokens = partial(_count_tokens, turn, endpoint, request)
            if limit := limit_after_cut(request, answer, count_tokens):
                raise faults.prompt_was_cut(endpoint, limit, is_streamed and bool(answer.pieces))
            _check_ending(answer, has_tools=bool(request.get("tools")))
        except TimeoutError:
            raise faults.out_of_time(endpoint, has_started=bool(answer.pieces)) from None
        except ServerFault as fault:
            if fault.is_overflow and not (is_streamed and answer.pieces):
                raise faults.overflow(endpoint) from None
            raise fault.explain(endpoint) from None


def cut_short(turn: Turn) -> str:
    """Marks the answer, and gives a closing line too, since many clients show no metadata."""
    turn.artifact_metadata["cutShort"] = True
    return CUT_SHORT


def _chunks(turn: Turn, endpoint: Endpoint, request: Json) -> Generator[Any, None, None]:
    """A strict server may refuse a field that the author did not set. It is then left out."""
    ours = {"model": endpoint.name, "stream": True, "stream_options": {"include_usage": True}}
    fields = ours | dict.fromkeys(endpoint.refused_fields) | request
    body: Json = {name: value for name, value in fields.items() if value is not None}
    refused: set[str] = set()
    first_refusal = None
    while True:
        try:
            yield from connection.chunks(turn, endpoint, body)
            endpoint.refused_fields.update(refused)  # Only now is it sure that they were the cause.
            return
        except ServerFault as fault:
            if not fault.is_bad_request:
                raise
            if "stream_options" in str(fault.said) and body.pop("stream_options", None):
                refused.add("stream_options")
                continue
            first_refusal = first_refusal or fault
        # The earlier answers may have fields that only another service knows.
        standard = [*map(with_standard_fields, body["messages"])]
        if standard == body["messages"]:
            raise first_refusal
        body["messages"] = standard


def _count_tokens(
    turn: Turn, endpoint: Endpoint, request: Json, messages: list[ChatMessage]
) -> int | None:
    """How many tokens the server reads of these messages, if it says."""
    answer, shortest = Answer(), request | {"messages": messages, "max_tokens": 1}
    with suppress(ServerFault):
        list(answer.read(_chunks(turn, endpoint, shortest)))
    return answer.tokens("prompt_tokens")


def _add_usage(turn: Turn, answer: Answer) -> None:
    with _adding_usage:
        for ours, theirs in USAGE.items():
            if (count := answer.tokens(theirs)) is not None:
                usage = turn.artifact_metadata.setdefault("usage", {})
                usage[ours] = usage.get(ours, 0) + count


def _check_ending(answer: Answer, has_tools: bool) -> None:
    if refusal := str(answer.message.get("refusal", "")).strip():
        raise Rejected(f"The model refused: {refusal}")
    if answer.finish_reason in BROKEN_OFF:
        raise ServerFault("broke off its answer, with no finish_reason or an error for one")
    if not answer.pieces and not (has_tools and "tool_calls" in answer.message):
        raise faults.empty_answer(answer.finish_reason)
