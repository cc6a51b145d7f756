"""What a request says beyond the core's reading of it: its body's limits, and its own address."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from flask import Response, request

from ..core import rpc
from ..core.errors import Fault, ProtocolError
from ..core.log import Stream
from ..core.wire import Json
from ..settings import Settings

MAX_VALUES = 1_000_000
A2A_JSON = "application/a2a+json"
# `curl -d` labels whatever it sends as a form.
MEANT_AS_JSON = ("", "application/json", A2A_JSON, "application/x-www-form-urlencoded")


class HttpRefusal(ProtocolError):
    """A refusal whose HTTP status is not the usual one for its fault."""

    def __init__(self, fault: Fault, message: str, http_status: int) -> None:
        super().__init__(fault, message)
        self.http_status = http_status


def wrong_content_type(problem: str) -> HttpRefusal:
    return HttpRefusal(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem, 415)


def read_body(settings: Settings, example: str, if_empty: Json | None = None) -> Any:
    """The body as JSON, whatever its Content-Type says. `example` is a body that would do."""
    try:
        body = rpc.read_bytes(settings.max_body_bytes)
    except ProtocolError as error:
        if error.fault is Fault.TOO_LARGE:
            error.args = (f"{str(error).removesuffix('.')} (A2A_MAX_BODY_BYTES).",)
        raise
    if not body and request.form:
        problem = "The app has read the body as a form. Send Content-Type: application/json."
        raise wrong_content_type(problem)
    if not body and if_empty is not None:
        return if_empty
    if _has_too_many_values(body):
        problem = f"The body is over the limit of {MAX_VALUES} JSON values."
        raise ProtocolError(Fault.TOO_LARGE, f"{problem} Send so much data as a file.")
    try:
        return rpc.parse(body, example)
    except ProtocolError:
        if request.mimetype in MEANT_AS_JSON:
            raise
    problem = "The body is not JSON. Send JSON, with Content-Type: application/json"
    raise wrong_content_type(f"{problem}. A request looks like {example}")


def _has_too_many_values(text: bytes) -> bool:
    """Counts before parsing, since parsed values take up to 50 times the room of their text."""
    if len(text) <= MAX_VALUES:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    between_strings = unescaped.split(b'"', 4 * MAX_VALUES)[::2]
    marks = (each.count(b",") + each.count(b"[") + each.count(b"{") for each in between_strings)
    return sum(marks) > MAX_VALUES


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


def reply_media_type() -> str:
    """A2A's own type for those who ask for it or send it, and plain JSON for the rest."""
    wanted = A2A_JSON in request.headers.get("Accept", "") or request.mimetype == A2A_JSON
    return A2A_JSON if wanted else "application/json"


def stream_reply(
    stream: Stream,
    write_event: Callable[[Json], list[Json]],
    write_error: Callable[[ProtocolError], Json],
    write_frames: Callable[[Sequence[Json]], bytes] = rpc.write_frames,
) -> Response:
    """Unlike the core's, a stream from a store can fail part way. Its last event then says why."""

    def frames(events: Sequence[Any]) -> bytes:
        payloads = [payload for event in events for payload in write_event(rpc.write_event(event))]
        return write_frames(payloads) if payloads or not events else b""

    def all_frames() -> Iterator[bytes]:
        try:
            yield from filter(None, map(frames, stream))
        except ProtocolError as error:
            yield b"event: error\n" + write_frames([write_error(error)])

    return rpc.event_stream(all_frames())


def single_event(payload: Json) -> Response:
    return rpc.event_stream([rpc.write_frames([payload])])
