"""Reading a request, and writing JSON or an event stream back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from flask import Response, request
from werkzeug.exceptions import RequestEntityTooLarge

from .errors import Fault, ProtocolError
from .model import Event
from .settings import Settings
from .wire import MAX_VALUES, Json, has_too_many_values, read_json, write_json

A2A_JSON = "application/a2a+json"
# `curl -d` labels whatever it sends as a form.
MEANT_AS_JSON = ("", "application/json", A2A_JSON, "application/x-www-form-urlencoded")


def read_body(settings: Settings, if_empty: Json | None = None) -> Any:
    """The body as JSON, whatever its Content-Type says."""
    body = _read_bytes(settings.max_body_bytes)
    if not body and request.form:
        problem = "The app has read the body as a form. Send Content-Type: application/json."
        raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem, http_status=415)
    if not body and if_empty is not None:
        return if_empty
    if has_too_many_values(body):
        problem = f"The body is over the limit of {MAX_VALUES} JSON values."
        raise ProtocolError(Fault.TOO_LARGE, f"{problem} Send so much data as a file.")
    try:
        return read_json(body)
    except ValueError as error:
        if request.mimetype in MEANT_AS_JSON:
            raise ProtocolError(
                Fault.PARSE_ERROR, f"The body is not valid JSON: {error}."
            ) from None
    problem = "The body is not JSON. Send JSON, with Content-Type: application/json."
    raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem, http_status=415)


def _read_bytes(limit: int) -> bytes:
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


def asked_version() -> str | None:
    return request.headers.get("A2A-Version") or request.args.get("A2A-Version")


def site_url(settings: Settings) -> str:
    """The app's address as the caller knows it, with no trailing slash."""
    if settings.public_url:
        return settings.public_url.rstrip("/")
    scheme, host, prefix = request.scheme, asked_host(), ""
    if settings.trust_proxy:
        scheme, host = _forwarded("Proto") or scheme, _forwarded("Host") or host
        prefix = as_prefix(_forwarded("Prefix"))
    return f"{scheme}://{host}{prefix}{quote(request.script_root)}"


def as_prefix(path: str) -> str:
    """A path with one slash before it and none after, or "" for the root."""
    return f"/{path.strip('/')}".rstrip("/")


def asked_host() -> str:
    # Werkzeug gives no host for a name with an underscore, which a container's often has.
    return request.host or request.headers.get("Host", "")


def _forwarded(name: str) -> str:
    # The last value is our own proxy's. Any before it came from the caller.
    return request.headers.get(f"X-Forwarded-{name}", "").split(",")[-1].strip()


def json_reply(value: Any, status: int = 200, media_type: str = "application/json") -> Response:
    body = write_json(value) + b"\n"
    return Response(body, status, content_type=f"{media_type}; charset=utf-8")


def reply_media_type() -> str:
    """A2A's own type for those who ask for it or send it, and plain JSON for the rest."""
    wanted = A2A_JSON in request.headers.get("Accept", "") or request.mimetype == A2A_JSON
    return A2A_JSON if wanted else "application/json"


def event_stream(
    stream: Iterable[Sequence[Event]],
    write_event: Callable[[Event], Iterable[Json]],
    write_error: Callable[[ProtocolError], Json],
    encode: Callable[[Json], bytes] = write_json,
) -> Response:
    """Server-sent events. By the time that this is read, the request's context is gone."""

    def frames(events: Sequence[Event]) -> bytes:
        if not events:
            return b": waiting\n\n"
        payloads = [payload for event in events for payload in write_event(event)]
        return b"".join([b"data: %b\n\n" % encode(payload) for payload in payloads])

    def lines() -> Iterator[bytes]:
        try:
            yield from filter(None, map(frames, stream))
        except ProtocolError as error:
            yield b"event: error\ndata: %b\n\n" % encode(write_error(error))

    return _stream_reply(lines())


def single_event(payload: Json) -> Response:
    return _stream_reply([b"data: %b\n\n" % write_json(payload)])


def _stream_reply(lines: Iterable[bytes]) -> Response:
    # X-Accel-Buffering has nginx pass each event on at once.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return Response(lines, headers=headers, content_type="text/event-stream; charset=utf-8")
