"""Agentle's REST interface: 0.1's messages, five states, and the answer as the second message."""

from flask import Response

from ..core.model import State
from ..core.rpc import json_reply
from ..core.wire import Json, new_id
from ..web import methods
from ..web.http import read_body
from ..web.mount import Mount, result_as_json
from .older import as_task, state_of
from .v0_1 import as_text, write_message

# Its clients poll until COMPLETED or FAILED, so a question must read as one of the two.
STATES = {
    State.SUBMITTED: "PENDING",
    State.WORKING: "RUNNING",
    State.INPUT_REQUIRED: "COMPLETED",
    State.AUTH_REQUIRED: "FAILED",
    State.COMPLETED: "COMPLETED",
    State.FAILED: "FAILED",
    State.REJECTED: "FAILED",
    State.CANCELED: "CANCELED",
}


def install(mount: Mount) -> None:
    mount.routes.add("POST", "/api/v1/tasks/send", send)
    mount.routes.add("POST", "/api/v1/tasks/<any(get, cancel):verb>", get_or_cancel)


def send(mount: Mount) -> Response:
    dialect = mount.dialects.require("0.1")
    body = read_body(mount.settings, dialect.example)
    if isinstance(body, dict) and not body.get("id"):
        body["id"] = new_id()
    call = mount.read_call(dialect, methods.SEND, body)
    call.params.configuration.return_immediately = True
    task = as_task(result_as_json(call.method, mount.perform(call)))
    # A stranger's short id is not kept, and the caller needs one by which to get the answer.
    written = _write_task(task, known_as=body["id"] if call.alias else task["id"])
    return json_reply(written | {"result": written})


def get_or_cancel(mount: Mount, verb: str) -> Response:
    dialect, body = mount.dialects.require("0.1"), read_body(mount.settings, '{"id": "task-1"}')
    call = mount.read_call(dialect, dialect.method_names[f"tasks/{verb}"], body)
    call.params.history_length = None
    task = mount.perform(call).to_wire()
    return json_reply({"id": body["id"], "result": _write_task(task, body["id"])})


def write_status(task_id: str, holder: Json) -> Json:
    """`holder` is a task or a status update."""
    state, said = state_of(holder), holder["status"].get("message")
    error = as_text(said) if said and STATES[state] == "FAILED" else None
    # "state" keeps what the five words lose, such as that the task waits for an answer.
    return {"id": task_id, "status": STATES[state], "state": state.value, "error": error}


def _write_task(task: Json, known_as: str) -> Json:
    written = write_status(known_as, task)
    history = [each for each in task.get("history", []) if each["role"] == "ROLE_USER"][-1:]
    if written["status"] == "COMPLETED":
        history.append(task["status"].get("message") or _answer(task.get("artifacts", [])))
    return written | {"sessionId": task["contextId"], "history": [*map(write_message, history)]}


def _answer(artifacts: list[Json]) -> Json:
    others = [part for each in artifacts for part in each["parts"] if "text" not in part]
    return {"role": "ROLE_AGENT", "parts": [{"text": as_text(*artifacts)}, *others]}
