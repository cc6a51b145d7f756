"""A2A 1.0 over HTTP+JSON: the path names the operation, and there is no envelope."""

from functools import partial

from flask import Blueprint, Response, request

from ..protocol import dialects
from ..protocol.errors import Fault, ProtocolError, quoted
from ..protocol.fields import Json
from ..protocol.operations import STREAMING, Operation
from .bodies import A2A_JSON, MEANT_AS_JSON, event_stream, json_reply, read_json
from .calls import asked_version, perform
from .context import agent

routes = Blueprint("rest", __name__)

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
    Operation.EXTENDED_CARD: ("/extendedAgentCard", "GET"),
}


def call(operation: Operation, **from_path: str) -> Response:
    if asked := asked_version():
        dialects.require(asked, agent.settings.versions)
    dialect = dialects.require("1.0", agent.settings.versions)
    body = _read_object() if request.method == "POST" else {}
    # A config's id may hold slashes, so its route takes in a trailing one too.
    ids = {name: value.rstrip("/") for name, value in from_path.items()}
    params = dialect.read_params(operation, request.args.to_dict() | body | ids)
    result = perform(dialect, operation, params)
    if operation in STREAMING:
        return event_stream(result, dialect.stream_writer(), ProtocolError.to_rest)
    return json_reply(dialect.write_result(operation, result), media_type=reply_media_type())


def _read_object() -> Json:
    body = read_json(if_empty={})
    if body and request.mimetype not in MEANT_AS_JSON:
        problem = f"The body is labelled {quoted(request.mimetype)}. Send Content-Type: {A2A_JSON}."
        raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem, http_status=415)
    if not isinstance(body, dict):
        problem = f"The body must be a JSON object, such as {dialects.Dialect.example}"
        raise ProtocolError(Fault.INVALID_REQUEST, problem)
    return body


def reply_media_type() -> str:
    """A2A's own type for those who ask for it or send it, and plain JSON for the rest."""
    wanted = A2A_JSON in request.headers.get("Accept", "") or request.mimetype == A2A_JSON
    return A2A_JSON if wanted else "application/json"


for _operation, (_path, *_methods) in PATHS.items():
    routes.add_url_rule(_path, _operation.value, partial(call, _operation), methods=_methods)
