"""The paths that the python-a2a library calls, under the base URL and under /a2a.

After any HTTP or JSON-RPC error its client sends the message again by another path. So every
outcome of one of its messages is a result that holds an answer or an error.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

from flask import Response

from ..core import rpc
from ..core.errors import ProtocolError
from ..core.model import INTERRUPTED, TERMINAL, State, Status, Task, agent_message, text_of
from ..core.wire import Json, new_id
from ..durable import queries
from ..web import about, jsonrpc
from ..web.card import CARD_PATHS
from ..web.http import read_body, single_event, stream_reply
from ..web.methods import SEND, STREAM
from ..web.mount import Mount, result_as_json
from ..web.strangers import current_user
from .older import as_task, present, state_of
from .python_a2a_dialect import PythonA2ADialect, words_of_status, write_content
from .v0_1 import as_text

DIALECT = PythonA2ADialect()
BARE_EXAMPLE = '{"role": "user", "content": {"type": "text", "text": "hello"}}'


def install(mount: Mount) -> None:
    add = mount.routes.add
    add("GET", "/a2a/metadata", metadata)
    add("GET", f"/a2a{CARD_PATHS[1]}", about.card, public=True)
    for path in (*jsonrpc.PATHS, "/a2a"):
        add("POST", path, jsonrpc_or_bare_message, write_refusal=rpc.refusal)
    # After a timeout the client adds /a2a to its URL. If that is not found, it starts a new task.
    for base in ("", "/a2a", "/a2a/a2a"):
        add(
            "POST", f"{base}/tasks/<any(send, get, cancel):verb>", answer, write_refusal=rpc.refusal
        )
        add("POST", f"{base}/stream", stream)


def metadata(mount: Mount) -> Response:
    mount.dialects.require("0.1")
    return rpc.json_reply(_metadata(mount))


def jsonrpc_or_bare_message(mount: Mount) -> Response:
    body = read_body(mount.settings, rpc.EXAMPLE)
    if not _is_bare_message(body):
        return jsonrpc.answer_body(mount, body)
    mount.dialects.require("0.1")
    task = as_task(_send_or_fail(mount, {"id": new_id(), "message": body}))
    reply = {"content": write_content(task), "role": "agent", "message_id": new_id()}
    ids = present(parent_message_id=body.get("message_id"), conversation_id=task.get("contextId"))
    return rpc.json_reply(reply | {name: id for name, id in ids.items() if id != ""})


def answer(mount: Mount, verb: str) -> Response:
    mount.dialects.require("0.1")
    method = DIALECT.method_names[f"tasks/{verb}"]
    _, params = rpc.read_envelope(read_body(mount.settings, rpc.EXAMPLE))
    if method != SEND:
        result = mount.perform(mount.read_call(DIALECT, method, params)).to_wire()
    elif isinstance(params, dict) and _is_bare_message(params.get("message")):
        result = _send_or_fail(mount, params)
    else:  # A plain 0.1 caller, who can read an error.
        result = result_as_json(SEND, _send(mount, SEND, params))
    written = DIALECT.write_result(method, result, params.get("id", ""))
    return rpc.json_reply(rpc.new_envelope() | {"result": written})


def stream(mount: Mount) -> Response:
    mount.dialects.require("0.1")
    params = {"id": new_id(), "message": read_body(mount.settings, BARE_EXAMPLE)}
    try:
        events = _send(mount, STREAM, params)
    except ProtocolError as error:
        return single_event({"error": str(error)})
    return stream_reply(events, _chunk_writer(), lambda error: {"error": str(error)}, _ascii_frames)


def _is_bare_message(body: Any) -> bool:
    return isinstance(body, dict) and "content" in body and "jsonrpc" not in body


def _send(mount: Mount, method: str, params: Any) -> Any:
    call = mount.read_call(DIALECT, method, params)
    message = call.params.message
    if text_of(message.parts) == "__metadata__":
        reply = agent_message(json.dumps(_metadata(mount), ensure_ascii=False))
        return mount.perform(call, lambda call: iter([[reply]]) if method == STREAM else reply)
    # The library names a new task for each message, so an answer finds its question by context.
    if message.context_id:
        search = queries.Search(current_user(message.context_id, "context"), message.context_id)
        for task in queries.newest(mount.tasks.store, search, limit=1):
            call.alias = task.id if task.state in INTERRUPTED else call.alias
    return mount.perform(call)


def _send_or_fail(mount: Mount, params: Json) -> Json:
    try:
        return result_as_json(SEND, _send(mount, SEND, params))
    except ProtocolError as error:
        status = Status(state=State.FAILED, message=agent_message(str(error)))
        return Task(id=new_id(), status=status).to_wire()


def _chunk_writer() -> Callable[[Json], list[Json]]:
    """Its client runs all chunks together, so each artifact, and a question, starts a new line."""
    last_source = None

    def write(event: Json) -> list[Json]:
        nonlocal last_source
        text = source = ""
        match event:
            case {"message": holder} | {"artifactUpdate": {"artifact": holder}}:
                text, source = as_text(holder), holder.get("artifactId", "")
            case {"task": task} if state_of(task) is not State.SUBMITTED:  # A repeated send.
                if artifacts := task.get("artifacts"):
                    text, source = as_text(*artifacts), artifacts[-1]["artifactId"]
            case {"statusUpdate": update} if state_of(update) in INTERRUPTED:
                text = words_of_status(update)
            case {"statusUpdate": update} if state_of(update) in TERMINAL - {State.COMPLETED}:
                return [{"error": words_of_status(update)}]
        if not text:
            return []
        is_more, last_source = last_source in (None, source), source
        return [{"content": text if is_more else f"\n{text}"}]

    return write


def _ascii_frames(payloads: Sequence[Json]) -> bytes:
    """Its client decodes each network chunk alone, and so may split a character."""
    frames = [f"data: {json.dumps(payload)}\n\n" for payload in payloads]
    return "".join(frames).encode() or rpc.write_frames([])


def _metadata(mount: Mount) -> Json:
    url = mount.url()
    return mount.write_card(url) | {"url": f"{url}/a2a"}
