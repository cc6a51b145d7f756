"""A span for each call, turn, model call and tool, named by the GenAI conventions where they apply.

A span holds names, ids and counts, and never what anyone said. An exception's text may quote a
message, so only its kind is recorded.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from flask import Response, after_this_request, request
from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ...core.agent import Handler
from ...core.errors import ProtocolError
from ...core.log import Stream
from ...core.model import Event, State, Task
from ...core.turn import AuthRequired, InputRequired
from ...core.wire import Json
from ...durable import signals
from ...durable.tasks import UsersCall
from ...skills import trace_hooks
from ...skills.turn import Turn
from ...web.methods import STREAMING
from ...web.mount import Mount
from ...web.routes import refused
from .provider import destination

if TYPE_CHECKING:
    from ...llm.answer import Answer
    from ...llm.endpoint import Endpoint

W3C = TraceContextTextMapPropagator()  # It reads and writes traceparent and tracestate.
HAS_SPAN = "flask_a2a.has_span"


def trace_agent(mount: Mount) -> None:
    spans = AgentSpans(mount.name)
    mount.wrap(mount.methods, spans.around_call)
    refused.connect(spans.note_refusal, mount.routes)
    signals.turn_started.connect(spans.start_turn, mount.tasks)
    signals.turn_ended.connect(spans.end_turn, mount.tasks)
    signals.opened.connect(_prepare, mount.tasks)
    signals.closed.connect(_flush, mount.tasks)
    trace_hooks.current = SpanHooks()


def _prepare(tasks: object, node: object) -> None:
    destination()  # So the first call does not wait for the SDK to load.


def _flush(tasks: object) -> None:
    destination().flush()


class AgentSpans:
    """The spans of one agent's calls and turns."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._of_turns: WeakKeyDictionary[Turn, Span] = WeakKeyDictionary()

    def around_call(self, proceed: Handler, call: UsersCall) -> Any:
        span = self._start_call(call.method)
        span.set_attribute("a2a.protocol.version", call.version)
        try:
            with _as_current(span):
                call.notes["trace"] = trace_hooks.current.headers()  # The turn may run elsewhere.
                result = proceed(call)
        except BaseException as error:
            _end(span, error)
            raise
        if call.method in STREAMING:
            return _ending_with_the_reply(span, result)
        _note_task(span, result)
        span.end()
        return result

    def note_refusal(self, routes: object, error: Exception) -> None:
        """For a request that never became a call, such as one with no credentials."""
        if HAS_SPAN not in request.environ:
            _end(self._start_call(f"{request.method} {request.url_rule}"), error)

    def _start_call(self, name: str) -> Span:
        request.environ[HAS_SPAN] = True
        # An app that traces its own requests has read the headers already.
        is_in_a_span = trace.get_current_span().get_span_context().is_valid
        parent = None if is_in_a_span else W3C.extract(request.headers)
        attributes = {"gen_ai.agent.name": self._agent, "http.route": str(request.url_rule)}
        return destination().tracer.start_span(name, parent, SpanKind.SERVER, attributes)

    def start_turn(self, tasks: object, turn: Turn) -> None:
        parent = W3C.extract(turn.notes.get("trace", {}))
        span = destination().tracer.start_span(f"invoke_agent {self._agent}", parent)
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": self._agent,
            "gen_ai.conversation.id": turn.context_id,
            "a2a.skill.id": turn.log.skill_id,
            "a2a.task.id": turn.task_id,
        }
        _set(span, attributes)
        context.attach(trace.set_span_in_context(span))  # The turn has a Context of its own.
        self._of_turns[turn] = span

    def end_turn(self, tasks: object, turn: Turn) -> None:
        span = self._of_turns.pop(turn)
        # A turn has no outcome if its task was ended elsewhere, as by a cancel.
        span.set_attribute("a2a.turn.outcome", str(turn.outcome or "stopped"))
        if turn.error or turn.outcome is State.FAILED:
            _mark(span, _kind_of(turn.error) if turn.error else "Failed")
        span.end()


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


def _note_task(span: Span, result: object) -> None:
    if isinstance(result, Task):
        _set(span, {"a2a.task.id": result.id, "gen_ai.conversation.id": result.context_id})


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
    reason = answer.finish_reason
    attributes = {
        "gen_ai.response.finish_reasons": [reason] if reason else None,
        "gen_ai.usage.input_tokens": answer.tokens("prompt_tokens"),
        "gen_ai.usage.output_tokens": answer.tokens("completion_tokens"),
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
