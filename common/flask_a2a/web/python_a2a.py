"""The paths that the python-a2a library calls, under the base URL and under /a2a.

After any HTTP or JSON-RPC error its client sends the message again by another path. So every
outcome of one of its messages is a result that holds an answer or an error.
"""

import json
from typing import Any

from flask import Blueprint, Response, request

from ..protocol import jsonrpc
from ..protocol.dialects.python_a2a import PythonA2ADialect, as_text, write_bare_message
from ..protocol.errors import ProtocolError
from ..protocol.fields import Json, new_id
from ..protocol.model import (
    RESTING,
    WAITING,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    State,
    Status,
    StatusUpdate,
    Task,
    agent_message,
)
from ..protocol.operations import ListParams, Operation, SendParams
from .bodies import event_stream, json_reply, read_json, single_event
from .calls import perform, require_0_1
from .context import agent, agent_url, current_user

routes = Blueprint("python_a2a", __name__)
routes.before_request(require_0_1)
DIALECT = PythonA2ADialect()


@routes.get("/a2a/metadata")
def metadata() -> Response:
    return json_reply(_metadata())


@routes.post("/tasks/<any(send, get, cancel):verb>")
@routes.post("/a2a/tasks/<any(send, get, cancel):verb>")
def call(verb: str) -> Response:
    body = read_json()
    request.environ["flask_a2a.call_id"] = call_id = jsonrpc.id_of(body)
    operation, (_, params) = Operation(verb), jsonrpc.read_call(body)
    if operation is not Operation.SEND:
        result = perform(DIALECT, operation, DIALECT.read_params(operation, params))
    elif isinstance(params, dict) and is_bare_message(params.get("message")):
        result = _send_or_fail(params)
    else:
        result = _send(operation, params)  # A plain 0.1 caller, who can read an error.
    written = DIALECT.write_result(operation, result, params.get("id", ""))
    return json_reply(jsonrpc.success(call_id, written))


@routes.post("/stream")
@routes.post("/a2a/stream")
def stream() -> Response:
    params = {"id": new_id(), "message": read_json()}
    try:
        events = _send(Operation.STREAM, params)
    except ProtocolError as error:
        return single_event({"error": str(error)})
    # ASCII, because its client decodes each network chunk alone and may split a character.
    return event_stream(
        events, _chunks, lambda error: {"error": str(error)}, lambda each: json.dumps(each).encode()
    )


def is_bare_message(body: Any) -> bool:
    return isinstance(body, dict) and "content" in body and "jsonrpc" not in body


def answer_bare_message(body: Json) -> Response:
    require_0_1()
    reply = _send_or_fail({"id": new_id(), "message": body})
    return json_reply(write_bare_message(reply, asked=body))


def _send(operation: Operation, raw_params: Any) -> Any:
    params = DIALECT.read_params(operation, raw_params)
    assert isinstance(params, SendParams)
    if params.message.text != "__metadata__":
        return perform(DIALECT, operation, _in_conversation(params))
    reply = agent_message(json.dumps(_metadata(), ensure_ascii=False))
    return iter([reply]) if operation is Operation.STREAM else reply


def _send_or_fail(raw_params: Json) -> Any:
    try:
        return _send(Operation.SEND, raw_params)
    except ProtocolError as error:
        status = Status(state=State.FAILED, message=agent_message(str(error)))
        return Task(id=new_id(), status=status)


def _in_conversation(params: SendParams) -> SendParams:
    """The library names a new task for each message, so an answer finds its question by context."""
    if context_id := params.message.context_id:
        latest = ListParams(context_id=context_id, page_size=1, history_length=0)
        for task in agent.service.list_tasks(current_user(), latest).tasks:
            if task.status.state in WAITING:
                return params.model_copy(update={"alias": task.id})
    return params


def _chunks(event: Event) -> list[Json]:
    match event:
        case Message(parts=parts) | ArtifactUpdate(artifact=Artifact(parts=parts)):
            return [{"content": text}] if (text := as_text(parts)) else []
        case StatusUpdate(status=status) if status.state in RESTING - {State.COMPLETED}:
            words = status.message.text if status.message else f"The task is {status.state}."
            return [{"content" if status.state in WAITING else "error": words}]
    return []


def _metadata() -> Json:
    url = agent_url()
    return agent.card(url) | {"url": f"{url}/a2a"}
