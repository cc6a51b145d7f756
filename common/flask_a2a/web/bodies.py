"""Reading a request's JSON, and writing JSON or an event stream back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from flask import Response, request
from werkzeug.exceptions import RequestEntityTooLarge

from ..protocol import jsontext
from ..protocol.errors import Fault, ProtocolError
from ..protocol.fields import Json
from ..protocol.model import Event
from ..tasks.service import Stream
from .context import agent

A2A_JSON = "application/a2a+json"
# `curl -d` labels whatever it sends as a form.
MEANT_AS_JSON = ("", "application/json", A2A_JSON, "application/x-www-form-urlencoded")


def read_json(if_empty: Json | None = None) -> Any:
    """The body as JSON, whatever its Content-Type says."""
    body = _read_body()
    if not body and if_empty is not None:
        return if_empty
    if jsontext.has_too_many_values(body):
        problem = f"The body is over the limit of {jsontext.MAX_VALUES} JSON values."
        raise ProtocolError(Fault.TOO_LARGE, f"{problem} Send so much data as a file.")
    try:
        return jsontext.read(body)
    except ValueError as error:
        if request.mimetype in MEANT_AS_JSON:
            raise ProtocolError(
                Fault.PARSE_ERROR, f"The body is not valid JSON: {error}."
            ) from None
    problem = "The body is not JSON. Send JSON, with Content-Type: application/json."
    raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem, http_status=415)


def _read_body() -> bytes:
    limit = agent.settings.max_body_bytes
    # A body of unstated length is cut off at the maximum, so one byte more shows that it was.
    request.max_content_length = limit + 1
    try:
        if len(body := request.get_data()) <= limit:
            return body
    except RequestEntityTooLarge:
        pass
    except Exception:  # Each WSGI server has its own exceptions for broken chunks.
        problem = "The body was cut short, or its chunks are not valid HTTP."
        raise ProtocolError(Fault.INVALID_REQUEST, problem) from None
    problem = f"The body is over the limit of {limit} bytes (A2A_MAX_BODY_BYTES)."
    raise ProtocolError(Fault.TOO_LARGE, problem)


def json_reply(value: Any, status: int = 200, media_type: str = "application/json") -> Response:
    body = jsontext.write(value) + b"\n"
    return Response(body, status, content_type=f"{media_type}; charset=utf-8")


def event_stream(
    events: Stream,
    write_event: Callable[[Event], Iterable[Json]],
    write_error: Callable[[ProtocolError], Json],
    encode: Callable[[Json], bytes] = jsontext.write,
) -> Response:
    """Server-sent events. By the time that this is read, the request's context is gone."""

    def frame(event: Event | None) -> bytes:
        if event is None:
            return b": waiting\n\n"
        return b"".join(b"data: %b\n\n" % encode(payload) for payload in write_event(event))

    def lines() -> Iterator[bytes]:
        try:
            yield from filter(None, map(frame, events))
        except ProtocolError as error:
            yield b"event: error\ndata: %b\n\n" % encode(write_error(error))

    return _stream_reply(lines())


def single_event(payload: Json) -> Response:
    return _stream_reply([b"data: %b\n\n" % jsontext.write(payload)])


def _stream_reply(lines: Iterable[bytes]) -> Response:
    # X-Accel-Buffering has nginx pass each event on at once.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return Response(lines, headers=headers, content_type="text/event-stream; charset=utf-8")
