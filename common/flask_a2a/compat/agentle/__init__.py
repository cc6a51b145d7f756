"""Agentle's three REST routes, and its WebSocket of status changes."""

from flask import Response

from ...guard import current_user
from ...http import json_reply, read_body
from ...model import as_task
from ...mount import Mount
from ...operations import Call
from ...params import Operation, SendOptions, SendParams
from ...wire import new_id
from .dialect import write_task


def init_app(mount: Mount) -> None:
    mount.routes.add("POST", "/api/v1/tasks/send", send)
    mount.routes.add("POST", "/api/v1/tasks/<any(get, cancel):verb>", get_or_cancel)
    mount.routes.add("GET", "/api/v1/notifications", notifications, websocket=True)


def send(mount: Mount) -> Response:
    dialect, body = mount.dialects.require("0.1"), read_body(mount.settings)
    if isinstance(body, dict) and not body.get("id"):
        body["id"] = new_id()
    params = dialect.read_params(Operation.SEND, body)
    assert isinstance(params, SendParams)
    params.configuration = params.configuration or SendOptions()
    params.configuration.return_immediately = True
    reply = mount.perform(Call(mount, current_user(), dialect, Operation.SEND, params))
    task = write_task(as_task(reply), body["id"])
    return json_reply(task | {"result": task})


def get_or_cancel(mount: Mount, verb: str) -> Response:
    dialect, body = mount.dialects.require("0.1"), read_body(mount.settings)
    operation = Operation(verb)
    params = dialect.read_params(operation, body).model_copy(update={"history_length": None})
    task = mount.perform(Call(mount, current_user(), dialect, operation, params))
    return json_reply({"id": body["id"], "result": write_task(task, body["id"])})


def notifications(mount: Mount) -> Response:
    from .websocket import send_status_changes  # Its library loads on first use.

    mount.dialects.require("0.1")
    return send_status_changes(mount)
