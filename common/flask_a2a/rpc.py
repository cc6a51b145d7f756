"""JSON-RPC: read a request, perform its operation, and write the reply or the stream.

The envelope is the same in every A2A version. The dialect translates what is inside it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from flask import Response, request

from .errors import Fault, ProtocolError
from .guard import current_user
from .http import asked_version, event_stream, json_reply, read_body, single_event
from .operations import Call
from .params import STREAMING
from .wire import Json

if TYPE_CHECKING:
    from .mount import Mount

EXAMPLE = '{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {…}}'
CALL_ID = "flask_a2a.call_id"

CallId = str | float | None
# Answers a body that is not JSON-RPC, or gives None if it does not know that kind of body either.
BodyReader = Callable[["Mount", Json], Response | None]


def init_app(mount: Mount) -> None:
    for path in ("/", "/tasks"):
        mount.routes.add("POST", path, answer, write_refusal=write_refusal)


def answer(mount: Mount) -> Response:
    body = read_body(mount.settings)
    if isinstance(body, dict) and "jsonrpc" not in body:
        for read_other in mount.other_bodies:
            if reply := read_other(mount, body):
                return reply
    call_id, method, raw_params = read_envelope(body)
    call = _read_call(mount, method, raw_params)
    dialect, operation = call.dialect, call.operation
    known_as = raw_params.get("id", "")  # A2A 0.1 answers with the caller's own name for a task.

    try:
        result = mount.perform(call)
    except ProtocolError as error:
        if operation in dialect.refused_in_a_stream and error.fault.jsonrpc_http_status == 200:
            return single_event(failure(call_id, error))
        raise

    if operation not in STREAMING:
        return json_reply(success(call_id, dialect.write_result(operation, result, known_as)))
    write = dialect.stream_writer(known_as)
    return event_stream(
        result,
        write_event=lambda event: [success(call_id, each) for each in write(event)],
        write_error=partial(failure, call_id),
    )


def _read_call(mount: Mount, method: str, raw_params: Any) -> Call:
    dialect = mount.dialects.choose(method, asked_version())
    operation = dialect.methods[method]
    params = dialect.read_params(operation, raw_params)
    call = Call(mount, current_user(), dialect, operation, params)
    # Two older versions share some method names, so the params may say which one is meant.
    for other in mount.dialects.served.values():
        if other is not dialect and method in other.methods and other.claims(call):
            call.dialect = other
    return call


def read_envelope(body: Any) -> tuple[CallId, str, Any]:
    """A request's id, method and params. The id is kept, since a refusal must repeat it too."""
    given_id = body.get("id") if isinstance(body, dict) else None
    call_id = request.environ[CALL_ID] = given_id if type(given_id) in (str, int, float) else None
    if isinstance(body, list):
        problem = "A2A has no batches, so send one request at a time"
    elif not isinstance(body, dict):
        problem = "The body must be a JSON object"
    elif body.get("jsonrpc") != "2.0":
        problem = '"jsonrpc" must be "2.0"'
    elif given_id is not call_id:
        problem = '"id" must be a string or a number'
    elif not isinstance(body.get("method"), str):
        problem = '"method" must be a string'
    else:
        params = body.get("params")
        return call_id, body["method"], {} if params is None else params
    raise ProtocolError(Fault.INVALID_REQUEST, f"{problem}. A request looks like {EXAMPLE}")


def write_refusal(error: ProtocolError) -> Response:
    return json_reply(failure(request.environ.get(CALL_ID), error), error.fault.jsonrpc_http_status)


def write_request(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def success(call_id: CallId, result: Any) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "result": result}


def failure(call_id: CallId, error: ProtocolError) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "error": error.to_jsonrpc()}
