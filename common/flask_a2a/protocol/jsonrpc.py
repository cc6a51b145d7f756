"""The JSON-RPC 2.0 envelope, which is the same in every A2A version."""

from typing import Any

from .errors import Fault, ProtocolError
from .fields import Json

EXAMPLE = '{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {…}}'


def call(method: str, params: Json, call_id: str | int = 1) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "method": method, "params": params}


def read_call(body: Any) -> tuple[str, Any]:
    """The method and the params of a request."""
    if isinstance(body, list):
        problem = "A2A has no batches, so send one request at a time"
    elif not isinstance(body, dict):
        problem = "The body must be a JSON object"
    elif body.get("jsonrpc") != "2.0":
        problem = '"jsonrpc" must be "2.0"'
    elif body.get("id") is not None and id_of(body) is None:
        problem = '"id" must be a string or a number'
    elif not isinstance(body.get("method"), str):
        problem = '"method" must be a string'
    else:
        params = body.get("params")
        return body["method"], {} if params is None else params
    raise ProtocolError(Fault.INVALID_REQUEST, f"{problem}. A request looks like {EXAMPLE}")


def id_of(body: Any) -> str | float | None:
    """The id that the reply must repeat, or None if the request has no valid one."""
    call_id = body.get("id") if isinstance(body, dict) else None
    return call_id if type(call_id) in (str, int, float) else None


def success(call_id: str | float | None, result: Any) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "result": result}


def failure(call_id: str | float | None, error: ProtocolError) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "error": error.to_jsonrpc()}
