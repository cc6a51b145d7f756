"""The paths that the python-a2a library calls, under the base URL and under /a2a.

After any HTTP or JSON-RPC error its client sends the message again by another path. So every
outcome of one of its messages is a result that holds an answer or an error.
"""

import json
from typing import Any

from flask import Response

from ... import about, queries, rpc
from ...card import CARD_PATHS
from ...errors import ProtocolError
from ...guard import current_user
from ...http import event_stream, json_reply, read_body, single_event
from ...model import (
    INTERRUPTED,
    TURN_OVER,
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
from ...mount import Mount
from ...operations import Call
from ...params import Operation, SendParams
from ...wire import Json, new_id
from ..v0_1 import as_text
from .dialect import PythonA2ADialect, write_bare_message

DIALECT = PythonA2ADialect()


def init_app(mount: Mount) -> None:
    add = mount.routes.add
    add("GET", "/a2a/metadata", metadata)
    add("GET", f"/a2a{CARD_PATHS[1]}", about.card, public=True)
    add("POST", "/a2a", rpc.answer, write_refusal=rpc.write_refusal)
    for base in ("", "/a2a"):
        verbs = f"{base}/tasks/<any(send, get, cancel):verb>"
        add("POST", verbs, answer, write_refusal=rpc.write_refusal)
        add("POST", f"{base}/stream", stream)
    mount.other_bodies.append(answer_bare_message)


def metadata(mount: Mount) -> Response:
    mount.dialects.require("0.1")
    return json_reply(_metadata(mount))


def answer(mount: Mount, verb: str) -> Response:
    mount.dialects.require("0.1")
    operation, (call_id, _, params) = Operation(verb), rpc.read_envelope(read_body(mount.settings))
    if operation is not Operation.SEND:
        result = _perform(mount, operation, DIALECT.read_params(operation, params))
    elif isinstance(params, dict) and _is_bare_message(params.get("message")):
        result = _send_or_fail(mount, params)
    else:
        result = _send(mount, operation, params)  # A plain 0.1 caller, who can read an error.
    written = DIALECT.write_result(operation, result, params.get("id", ""))
    return json_reply(rpc.success(call_id, written))


def stream(mount: Mount) -> Response:
    mount.dialects.require("0.1")
    params = {"id": new_id(), "message": read_body(mount.settings)}
    try:
        events = _send(mount, Operation.STREAM, params)
    except ProtocolError as error:
        return single_event({"error": str(error)})
    # ASCII, because its client decodes each network chunk alone and may split a character.
    return event_stream(
        events, _chunks, lambda error: {"error": str(error)}, lambda each: json.dumps(each).encode()
    )


def answer_bare_message(mount: Mount, body: Json) -> Response | None:
    if not _is_bare_message(body):
        return None
    mount.dialects.require("0.1")
    reply = _send_or_fail(mount, {"id": new_id(), "message": body})
    return json_reply(write_bare_message(reply, asked=body))


def _is_bare_message(body: Any) -> bool:
    return isinstance(body, dict) and "content" in body and "jsonrpc" not in body


def _perform(mount: Mount, operation: Operation, params: Any) -> Any:
    return mount.perform(Call(mount, current_user(), DIALECT, operation, params))


def _send(mount: Mount, operation: Operation, raw_params: Any) -> Any:
    params = DIALECT.read_params(operation, raw_params)
    assert isinstance(params, SendParams)
    if params.message.text != "__metadata__":
        return _perform(mount, operation, _in_conversation(mount, params))
    reply = agent_message(json.dumps(_metadata(mount), ensure_ascii=False))
    return iter([[reply]]) if operation is Operation.STREAM else reply


def _send_or_fail(mount: Mount, raw_params: Json) -> Any:
    try:
        return _send(mount, Operation.SEND, raw_params)
    except ProtocolError as error:
        status = Status(state=State.FAILED, message=agent_message(str(error)))
        return Task(id=new_id(), status=status)


def _in_conversation(mount: Mount, params: SendParams) -> SendParams:
    """The library names a new task for each message, so an answer finds its question by context."""
    if context_id := params.message.context_id:
        for task in queries.newest(
            mount.tasks.store, queries.Search(current_user(), context_id), limit=1
        ):
            if task.state in INTERRUPTED:
                return params.model_copy(update={"alias": task.id})
    return params


def _chunks(event: Event) -> list[Json]:
    match event:
        case Message(parts=parts) | ArtifactUpdate(artifact=Artifact(parts=parts)):
            return [{"content": text}] if (text := as_text(parts)) else []
        case Task() if event.status.state is not State.SUBMITTED:  # A repeated Idempotency-Key.
            return [{"content": text}] if (text := as_text(event.parts)) else []
        case StatusUpdate(status=status) if status.state in TURN_OVER - {State.COMPLETED}:
            words = status.message.text if status.message else f"The task is {status.state}."
            return [{"content" if status.state in INTERRUPTED else "error": words}]
    return []


def _metadata(mount: Mount) -> Json:
    url = mount.url()
    return mount.card(url) | {"url": f"{url}/a2a"}
