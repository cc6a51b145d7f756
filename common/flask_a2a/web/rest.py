"""HTTP+JSON, the binding in which the path names the method and there is no envelope."""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Response, request

from ..core.errors import Fault, ProtocolError, quoted
from ..core.rpc import json_reply
from . import methods
from .dialect import Dialect
from .http import (
    A2A_JSON,
    MEANT_AS_JSON,
    asked_version,
    read_body,
    reply_media_type,
    stream_reply,
    wrong_content_type,
)
from .mount import Mount, result_as_json
from .refusals import rest_error

WEBHOOKS = "/tasks/<taskId>/pushNotificationConfigs"
PATHS = {
    methods.SEND: ("/message:send", "POST"),
    methods.STREAM: ("/message:stream", "POST"),
    methods.LIST: ("/tasks", "GET"),
    methods.GET: ("/tasks/<id>", "GET"),
    methods.CANCEL: ("/tasks/<id>:cancel", "POST"),
    # The spec's prose says POST, and its proto says GET.
    methods.SUBSCRIBE: ("/tasks/<id>:subscribe", "GET", "POST"),
    methods.SET_WEBHOOK: (WEBHOOKS, "POST"),
    methods.LIST_WEBHOOKS: (WEBHOOKS, "GET"),
    methods.GET_WEBHOOK: (f"{WEBHOOKS}/<path:id>", "GET"),
    methods.DELETE_WEBHOOK: (f"{WEBHOOKS}/<path:id>", "DELETE"),
}

# Gives the dialect for a request's body, or for None if that is still to be read.
DialectFor = Callable[[Any], Dialect]


def install(mount: Mount) -> None:
    mount.list_interface("HTTP+JSON", "1.0")
    add_routes(mount, lambda body: mount.dialects.known["1.0"], card_path="/extendedAgentCard")


def add_routes(mount: Mount, dialect_for: DialectFor, card_path: str, prefix: str = "") -> None:
    """`card_path` is that of the extended card."""
    for method, (path, *verbs) in (PATHS | {methods.EXTENDED_CARD: (card_path, "GET")}).items():
        for verb in verbs:
            mount.routes.add(verb, prefix + path, partial(_answer, dialect_for, method))


def _answer(dialect_for: DialectFor, method: str, mount: Mount, **from_path: str) -> Response:
    if asked := asked_version():
        mount.dialects.require(asked)
    example = dialect_for(None).example
    body = read_body(mount.settings, example, if_empty={}) if request.method == "POST" else {}
    dialect = dialect_for(body)
    mount.dialects.require(dialect.version)
    if body and request.mimetype not in MEANT_AS_JSON:
        label = quoted(request.mimetype)
        raise wrong_content_type(f"The body is labelled {label}. Send Content-Type: {A2A_JSON}.")
    if not isinstance(body, dict):
        problem = f"The body must be a JSON object, such as {example}"
        raise ProtocolError(Fault.INVALID_REQUEST, problem)
    # A config's id may hold slashes, so its route takes in a trailing one too.
    ids = {name: value.rstrip("/") for name, value in from_path.items()}
    result = mount.perform(mount.read_call(dialect, method, request.args.to_dict() | body | ids))
    if method in methods.STREAMING:
        return stream_reply(result, dialect.stream_writer(method), rest_error)
    written = dialect.write_result(method, result_as_json(method, result))
    return json_reply(written, media_type=reply_media_type())
