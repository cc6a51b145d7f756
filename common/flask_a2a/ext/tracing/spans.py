"""A span for each call, turn, model call and tool, named by the GenAI conventions where they apply.

A span holds names, ids and counts, and never what anyone said. An exception's text may quote a
message, so only its kind is recorded.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from flask import Response, after_this_request, request
from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ... import trace_hooks
from ...dialect import Dialect
from ...errors import ProtocolError
from ...model import INTERRUPTED, Event, State, Task
from ...mount import Mount
from ...operations import Call
from ...params import STREAMING
from ...skill import AuthRequired, InputRequired
from ...store import TaskRow
from ...tasks import Stream
from ...wire import Json
from .provider import destination

if TYPE_CHECKING:
    from ...llm.answer import Answer
    from ...llm.endpoint import Endpoint

W3C = TraceContextTextMapPropagator()  # It reads and writes traceparent and tracestate.
METHOD_NAMES = Dialect().method_names
HAS_SPAN = "flask_a2a.has_span"


def trace_agent(mount: Mount) -> None:
    turns = TurnSpans(mount)
    mount.perform = partial(_perform, mount.perform)
    mount.routes.on_refusal.append(partial(_refused_unread, mount))
    mount.around_turn.append(turns.around)
    mount.on_crash.append(turns.note_crash)
    mount.on_start.append(_prepare)
    mount.on_close.append(lambda: destination().flush())
    trace_hooks.current = SpanHooks()


def _prepare(*_: object) -> None:
    destination()  # So the first call does not wait for the SDK to load.


# Calls.


def _perform(perform: Callable[[Call], Any], call: Call) -> Any:
    span = _start_call(call.mount, METHOD_NAMES[call.operation])
    span.set_attribute("a2a.protocol.version", call.dialect.version)
    try:
        with _as_current(span):
            call.notes["trace"] = trace_hooks.current.headers()  # The turn may run elsewhere.
            result = perform(call)
    except BaseException as error:
        _end(span, error)
        raise
    if call.operation in STREAMING:
        return _ending_with_the_reply(span, result)
    _note_task(span, result)
    span.end()
    return result


def _ending_with_the_reply(span: Span, stream: Stream) -> Stream:
    def traced() -> Generator[Sequence[Event], None, None]:
        with _ending(span):
            for news in stream:
                _note_task(span, news[0] if news else None)
                yield news
                del news  # An open stream need not keep the whole task.

    events = traced()

    @after_this_request
    def end_on_close(response: Response) -> Response:
        response.call_on_close(events.close)
        return response

    # To close a generator that has not started would skip its `with`.
    return chain(iter([next(events)]), events)


def _refused_unread(mount: Mount, error: Exception) -> None:
    """A request that never became a Call, such as one with no credentials or with bad params."""
    if HAS_SPAN not in request.environ:
        _end(_start_call(mount, f"{request.method} {request.url_rule}"), error)


def _start_call(mount: Mount, name: str) -> Span:
    request.environ[HAS_SPAN] = True
    # An app that traces its own requests has read the headers already.
    is_in_a_span = trace.get_current_span().get_span_context().is_valid
    parent = None if is_in_a_span else W3C.extract(request.headers)
    attributes = {"gen_ai.agent.name": mount.a2a.profile.name, "http.route": str(request.url_rule)}
    return destination().tracer.start_span(name, parent, SpanKind.SERVER, attributes)


def _note_task(span: Span, result: object) -> None:
    if isinstance(result, Task):
        _set(span, {"a2a.task.id": result.id, "gen_ai.conversation.id": result.context_id})


# Turns.


class TurnSpans:
    def __init__(self, mount: Mount) -> None:
        self._agent = mount.a2a.profile.name
        self._crashes: dict[str, str] = {}  # The kind of exception, by task.

    @contextmanager
    def around(self, task: TaskRow) -> Iterator[None]:
        parent = W3C.extract(json.loads(task.call_notes).get("trace", {}))
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": self._agent,
            "gen_ai.conversation.id": task.context_id,
            "a2a.skill.id": task.skill,
        }
        if task.is_stored:
            attributes["a2a.task.id"] = task.id
        name = f"invoke_agent {self._agent}"
        span = destination().tracer.start_span(name, parent, attributes=attributes)
        # Never detached: the turn has a Context of its own, and may end on another thread.
        context.attach(trace.set_span_in_context(span))
        with _ending(span):
            yield
            self._note_outcome(span, task)

    def note_crash(self, task_id: str, error: BaseException) -> None:
        self._crashes[task_id] = _kind_of(error)

    def _note_outcome(self, span: Span, task: TaskRow) -> None:
        # Our copy of the task is still working if it was ended elsewhere, as by a cancel.
        outcome = "stopped" if task.state is State.WORKING else task.state.value
        span.set_attribute("a2a.turn.outcome", outcome)
        if task.state in INTERRUPTED:  # Any crash is that of the task's next turn.
            return
        if (crash := self._crashes.pop(task.id, None)) or task.state is State.FAILED:
            _mark(span, crash or "Failed")


# What client/ and llm/ do.


class SpanHooks(trace_hooks.TraceHooks):
    def headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        W3C.inject(headers)
        return headers

    @contextmanager
    def model_call(self, endpoint: Endpoint, answer: Answer) -> Iterator[None]:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",  # The API that it speaks, whoever serves it.
            "gen_ai.request.model": endpoint.name,
        }
        name = f"chat {endpoint.name}"
        span = destination().tracer.start_span(name, None, SpanKind.CLIENT, attributes)
        # It is not made current, because the skill's own code runs between the chunks.
        with _ending(span):
            try:
                yield
            finally:
                _note_answer(span, answer)

    @contextmanager
    def tool_call(self, name: str | None, call_id: str) -> Iterator[None]:
        name = name or "(unknown)"
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
        }
        span = destination().tracer.start_span(f"execute_tool {name}", attributes=attributes)
        with _ending(span), _as_current(span):
            yield


def _note_answer(span: Span, answer: Answer) -> None:
    reason, usage = answer.finish_reason, answer.usage
    attributes = {
        "gen_ai.response.finish_reasons": [reason] if reason else None,
        "gen_ai.usage.input_tokens": getattr(usage, "prompt_tokens", None),
        "gen_ai.usage.output_tokens": getattr(usage, "completion_tokens", None),
    }
    _set(span, attributes)


# Every span. OpenTelemetry's own context managers would record an exception's text.


@contextmanager
def _as_current(span: Span) -> Iterator[None]:
    with trace.use_span(span, record_exception=False, set_status_on_exception=False):
        yield


@contextmanager
def _ending(span: Span) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        _end(span, error)
        raise
    span.end()


def _end(span: Span, error: BaseException) -> None:
    """A question is no error. Nor is a cancel or a hang-up, which are not Exceptions."""
    if isinstance(error, Exception) and not isinstance(error, InputRequired | AuthRequired):
        _mark(span, _kind_of(error))
    span.end()


def _mark(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _kind_of(error: BaseException) -> str:
    return error.fault.name if isinstance(error, ProtocolError) else type(error).__name__


def _set(span: Span, attributes: Json) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
