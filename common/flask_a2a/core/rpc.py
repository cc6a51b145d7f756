"""JSON-RPC over HTTP: reading a request, and writing its reply, its stream or its refusal.

A request names a method, and has params and an id. The reply repeats the id, with a result or an
error. A stream is server-sent events, each a line `data: …` that holds one such reply.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from flask import Response, request
from pydantic import ValidationError
from werkzeug.exceptions import RequestEntityTooLarge

from .errors import Fault, ProtocolError
from .model import Event
from .wire import Json, WireObject, read_json, write_json

EXAMPLE_PARAMS = (
    '{"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}}'
)
EXAMPLE = f'{{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {EXAMPLE_PARAMS}}}'
CALL_ID = "a2a.call_id"  # Where the request keeps its id, since even a refusal must repeat it.

Shape = TypeVar("Shape", bound=WireObject)


def read_bytes(limit: int) -> bytes:
    # Werkzeug silently cuts a body of unstated length short. One byte more shows that it did.
    request.max_content_length = limit + 1
    try:
        if len(body := request.get_data()) <= limit:
            return body
    except RequestEntityTooLarge:
        pass
    except Exception:  # Each WSGI server has its own exceptions for broken chunks.
        problem = "The body was cut short, or its chunks are not valid HTTP."
        raise ProtocolError(Fault.INVALID_REQUEST, problem) from None
    raise ProtocolError(Fault.TOO_LARGE, f"The body is over the limit of {limit} bytes.")


def parse(body: bytes, example: str = EXAMPLE) -> Any:
    """The body as JSON, whatever its Content-Type says, since `curl -d` calls it a form."""
    try:
        return read_json(body)
    except ValueError as error:
        problem = f"The body is not valid JSON: {error}. A request looks like {example}"
        raise ProtocolError(Fault.PARSE_ERROR, problem) from None


def read_envelope(body: Any) -> tuple[str, Any]:
    """A request's method and params."""
    call_id = body.get("id") if isinstance(body, dict) else None
    if has_valid_id := type(call_id) in (str, int, float, type(None)):
        request.environ[CALL_ID] = call_id
    if not isinstance(body, dict):
        problem = "The body must be a JSON object, so send one request at a time"
    elif body.get("jsonrpc") != "2.0":
        problem = '"jsonrpc" must be "2.0"'
    elif not has_valid_id:
        problem = '"id" must be a string or a number'
    elif not isinstance(body.get("method"), str):
        problem = '"method" must be a string'
    else:
        return body["method"], {} if body.get("params") is None else body["params"]
    raise ProtocolError(Fault.INVALID_REQUEST, f"{problem}. A request looks like {EXAMPLE}")


def validate(shape: type[Shape], params: Any) -> Shape:
    """Reads params as `shape`. A refusal names each wrong field."""
    try:
        return shape.model_validate(params)
    except ValidationError as error:
        problems = "; ".join(_problem(found) for found in error.errors()[:5])
        raise ProtocolError(Fault.INVALID_PARAMS, f"{problems}.") from None


def _problem(found: Any) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in found["loc"])
    limits = found.get("ctx", {})
    wording = {
        "missing": "is required",
        "model_type": "must be a JSON object",
        "too_short": "must not be empty",
        "too_long": f"is over the limit of {limits.get('max_length')} items",
        "string_pattern_mismatch": "holds a character that is not allowed there",
        "value_error": str(limits.get("error")),
    }
    # pydantic's own wording starts with a word such as "Input", which the path replaces.
    problem = wording.get(found["type"]) or found["msg"].partition(" ")[2]
    return f"{path.lstrip('.') or 'params'} {problem}"


def reply(method: str, result: Any) -> Response:
    envelope = new_envelope()  # A stream is written later, when the request is gone.
    if not isinstance(result, Iterator):
        return json_reply(envelope | {"result": write_result(method, result)})
    batches = ([envelope | {"result": write_event(each)} for each in news] for news in result)
    return event_stream(map(write_frames, batches))


def refusal(error: ProtocolError) -> Response:
    status = error.fault.http_status if error.fault.code == -32000 else 200
    return json_reply(new_envelope() | {"error": error.to_wire()}, status)


def new_envelope() -> Json:
    return {"jsonrpc": "2.0", "id": request.environ.get(CALL_ID)}


def write_result(method: str, result: Any) -> Json:
    """A send may give a task or a message, so its result is wrapped as an event is."""
    return write_event(result) if method == "SendMessage" else result.to_wire()


def write_event(event: Event) -> Json:
    return {event.kind: event.to_wire()}


def json_reply(value: Any, status: int = 200, media_type: str = "application/json") -> Response:
    return Response(write_json(value) + b"\n", status, content_type=f"{media_type}; charset=utf-8")


def write_frames(payloads: Sequence[Json]) -> bytes:
    """With nothing to say, it gives a comment. That keeps the connection alive."""
    return b"".join([b"data: %b\n\n" % write_json(each) for each in payloads]) or b": waiting\n\n"


def event_stream(frames: Iterable[bytes]) -> Response:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}  # The last is for nginx.
    return Response(frames, headers=headers, content_type="text/event-stream; charset=utf-8")
