"""Agentle's three REST routes, and its WebSocket of status changes."""

from contextlib import ExitStack

from flask import Blueprint, Response, g
from flask_sock import Sock
from simple_websocket import Server

from ..protocol import dialects, jsontext
from ..protocol.dialects.agentle import write_status, write_task
from ..protocol.dialects.v0_1 import as_task
from ..protocol.errors import ProtocolError
from ..protocol.fields import new_id, timestamp
from ..protocol.operations import Operation, SendOptions, SendParams
from ..tasks.queries import status_changes
from .bodies import json_reply, read_json
from .calls import perform, require_0_1, take_stream_slot
from .context import agent, current_user

routes = Blueprint("agentle", __name__, url_prefix="/api/v1")
routes.before_request(require_0_1)
DIALECT = dialects.DIALECTS["0.1"]
POLL_SECONDS = 0.1
TRY_AGAIN_LATER = 1013


@routes.before_request
def _note_arrival() -> None:
    # Before the WebSocket's handshake, since a caller may send a task the moment that it is done.
    g.arrived_at = timestamp()


@routes.post("/tasks/send")
def send() -> Response:
    body = read_json()
    if isinstance(body, dict) and not body.get("id"):
        body["id"] = new_id()
    params = DIALECT.read_params(Operation.SEND, body)
    assert isinstance(params, SendParams)
    params.configuration = params.configuration or SendOptions()
    params.configuration.return_immediately = True
    task = write_task(as_task(perform(DIALECT, Operation.SEND, params)), body["id"])
    return json_reply(task | {"result": task})


@routes.post("/tasks/<any(get, cancel):verb>")
def call(verb: str) -> Response:
    body, operation = read_json(), Operation(verb)
    params = DIALECT.read_params(operation, body).model_copy(update={"history_length": None})
    task = write_task(perform(DIALECT, operation, params), body["id"])
    return json_reply({"id": body["id"], "result": task})


@Sock().route("/notifications", bp=routes)  # type: ignore[untyped-decorator]
def notifications(socket: Server) -> None:
    """Sends each change of status of the caller's tasks, from the moment that it connects."""
    service = agent.service
    try:
        with ExitStack() as on_exit:
            on_exit.callback(take_stream_slot())
            for changes in status_changes(service.store, current_user(), g.arrived_at):
                for task, update in changes:
                    change = write_status(task.alias or task.id, update.status)
                    socket.send(jsontext.write(change).decode())
                if service.upkeep.stopped.is_set():
                    return
                socket.receive(timeout=POLL_SECONDS)  # Waits, and raises once the caller has left.
    except ProtocolError as error:
        socket.close(TRY_AGAIN_LATER, str(error))
