"""What HTTP+JSON is in every version: the path names the operation, and there is no envelope.

This is no extension. ext/rest.py and compat/v0_3_rest.py both stand on it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Response, request

from ..dialect import Dialect
from ..errors import Fault, ProtocolError, quoted
from ..guard import current_user
from ..http import (
    A2A_JSON,
    MEANT_AS_JSON,
    asked_version,
    event_stream,
    json_reply,
    read_body,
    reply_media_type,
)
from ..mount import Mount
from ..operations import Call
from ..params import STREAMING, Operation

WEBHOOKS = "/tasks/<taskId>/pushNotificationConfigs"
PATHS = {
    Operation.SEND: ("/message:send", "POST"),
    Operation.STREAM: ("/message:stream", "POST"),
    Operation.LIST: ("/tasks", "GET"),
    Operation.GET: ("/tasks/<id>", "GET"),
    Operation.CANCEL: ("/tasks/<id>:cancel", "POST"),
    # The spec's prose says POST, and its proto says GET.
    Operation.SUBSCRIBE: ("/tasks/<id>:subscribe", "GET", "POST"),
    Operation.SET_WEBHOOK: (WEBHOOKS, "POST"),
    Operation.LIST_WEBHOOKS: (WEBHOOKS, "GET"),
    Operation.GET_WEBHOOK: (f"{WEBHOOKS}/<path:id>", "GET"),
    Operation.DELETE_WEBHOOK: (f"{WEBHOOKS}/<path:id>", "DELETE"),
}


def add_routes(
    mount: Mount, choose_dialect: Callable[[Any], Dialect], card_path: str, prefix: str = ""
) -> None:
    """`choose_dialect` is given each request's body. `card_path` is that of the extended card."""
    paths = PATHS | {Operation.EXTENDED_CARD: (card_path, "GET")}
    for operation, (path, *methods) in paths.items():
        for method in methods:
            mount.routes.add(method, prefix + path, partial(answer, choose_dialect, operation))


def answer(
    choose_dialect: Callable[[Any], Dialect], operation: Operation, mount: Mount, **from_path: str
) -> Response:
    if asked := asked_version():
        mount.dialects.require(asked)
    body = read_body(mount.settings, if_empty={}) if request.method == "POST" else {}
    dialect = choose_dialect(body)
    mount.dialects.require(dialect.version)
    _require_json_object(body, dialect)
    # A config's id may hold slashes, so its route takes in a trailing one too.
    ids = {name: value.rstrip("/") for name, value in from_path.items()}
    params = dialect.read_params(operation, request.args.to_dict() | body | ids)
    result = mount.perform(Call(mount, current_user(), dialect, operation, params))
    if operation in STREAMING:
        return event_stream(result, dialect.stream_writer(), ProtocolError.to_rest)
    return json_reply(dialect.write_result(operation, result), media_type=reply_media_type())


def _require_json_object(body: Any, dialect: Dialect) -> None:
    if body and request.mimetype not in MEANT_AS_JSON:
        problem = f"The body is labelled {quoted(request.mimetype)}. Send Content-Type: {A2A_JSON}."
        raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem, http_status=415)
    if not isinstance(body, dict):
        problem = f"The body must be a JSON object, such as {dialect.example}"
        raise ProtocolError(Fault.INVALID_REQUEST, problem)
