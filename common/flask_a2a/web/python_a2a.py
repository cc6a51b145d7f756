"""The paths that the python-a2a library calls, under the base URL and under /a2a.

After any HTTP error its client sends the message again by another path. So once a message is
read, every outcome is a 200 that holds an answer or an error.
"""

import json
from typing import Any

from flask import Blueprint, Response, request

from ..protocol import dialects, jsonrpc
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
    Part,
    Role,
    State,
    Status,
    StatusUpdate,
    Task,
)
from ..protocol.operations import AliasedSendParams, ListParams, Operation, SendParams
from .bodies import event_stream, json_reply, read_json, single_event
from .calls import perform
from .context import agent, agent_url, current_user

routes = Blueprint("python_a2a", __name__)
DIALECT = PythonA2ADialect()


@routes.before_request
def _counts_as_0_1() -> None:
    dialects.require("0.1", agent.settings.versions)


@routes.get("/a2a/metadata")
def metadata() -> Response:
    return json_reply(_metadata())


@routes.post("/tasks/<any(send, get, cancel):verb>")
@routes.post("/a2a/tasks/<any(send, get, cancel):verb>")
def call(verb: str) -> Response:
    body = read_json()
    request.environ["flask_a2a.call_id"] = call_id = jsonrpc.id_of(body)
    operation, (_, params) = Operation(verb), jsonrpc.read_call(body)
    if operation is Operation.SEND:
        result = _send(DIALECT.read_params(operation, params))
    else:
        result = perform(DIALECT, operation, DIALECT.read_params(operation, params))
    return json_reply(
        jsonrpc.success(call_id, DIALECT.write_result(operation, result, params["id"]))
    )


@routes.post("/stream")
@routes.post("/a2a/stream")
def stream() -> Response:
    params = _read_bare_message(read_json())
    try:
        events = iter([_metadata_reply()]) if _asks_metadata(params) else None
        events = events or perform(DIALECT, Operation.STREAM, _in_conversation(params))
    except ProtocolError as error:
        return single_event({"error": str(error)})
    # ASCII, because its client decodes each network chunk alone and may split a character.
    return event_stream(
        events, _chunks, lambda error: {"error": str(error)}, lambda each: json.dumps(each).encode()
    )


def is_bare_message(body: Any) -> bool:
    return isinstance(body, dict) and "content" in body and "jsonrpc" not in body


def answer_bare_message(body: Json) -> Response:
    _counts_as_0_1()
    return json_reply(write_bare_message(_send(_read_bare_message(body)), asked=body))


def _read_bare_message(body: Any) -> Any:
    return DIALECT.read_params(Operation.SEND, {"id": new_id(), "message": body})


def _send(params: Any) -> Task | Message:
    if _asks_metadata(params):
        return _metadata_reply()
    try:
        reply: Task | Message = perform(DIALECT, Operation.SEND, _in_conversation(params))
    except ProtocolError as error:
        return Task(id=params.alias, status=Status(state=State.FAILED, message=_said(str(error))))
    return reply


def _in_conversation(params: AliasedSendParams) -> SendParams:
    """The library names a new task for each message, so an answer finds its question by context."""
    if context_id := params.message.context_id:
        latest = ListParams(context_id=context_id, page_size=1)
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


def _asks_metadata(params: SendParams) -> bool:
    return params.message.text == "__metadata__"


def _metadata_reply() -> Message:
    return _said(json.dumps(_metadata(), ensure_ascii=False))


def _metadata() -> Json:
    url = agent_url()
    return agent.card(url) | {"url": f"{url}/a2a"}


def _said(text: str) -> Message:
    return Message(message_id=new_id(), role=Role.AGENT, parts=[Part(text=text)])
