"""The python-a2a library: A2A 0.1, except that a message has one "content" and no parts.

Its client ignores a task's state, and sends the message again unless the last artifact holds
text or an error. So every outcome is written as exactly one such artifact.
"""

from typing import Any

from ..core.model import TERMINAL, State
from ..core.wire import Json
from ..web.dialect import Mismatch
from ..web.methods import SENDING
from .older import an_object, as_task, fields, present, state_of
from .v0_1 import Dialect01, as_text


class PythonA2ADialect(Dialect01):
    example = (
        '{"id": "task-1", "message": {"role": "user", '
        '"content": {"type": "text", "text": "hello"}}}'
    )

    def read_params(self, method: str, params: Any) -> Any:
        if method in SENDING and (message := fields(fields(params).get("message"))):
            # In its A2A format, the library moves the message's ids into the metadata.
            conversation = (fields(message.get("metadata")) | message).get("conversationId")
            if "content" in message:
                message["parts"] = [_read_content(message["content"])]
            params = params | present(message=message, sessionId=conversation)
        return super().read_params(method, params)

    def write_result(self, method: str, result: Json, known_as: str = "") -> Any:
        task = as_task(result)
        written = super().write_result(method, task, known_as)
        if state_of(task) is State.WORKING:
            written["status"]["state"] = "submitted"  # The library has no "working".
        return written | {"artifacts": [{"parts": [write_content(task)]}]}

    def write_params(self, method: str, params: Json) -> Json:
        written = super().write_params(method, params)
        if method in SENDING:
            message = params["message"]
            text = "\n".join(part["text"] for part in message["parts"] if "text" in part)
            content = {"type": "text", "text": text}
            written["message"] |= present(content=content, conversation_id=message.get("contextId"))
        return written

    def read_result(self, result: Any) -> Any:
        failures = [
            part.get("message")
            for artifact in result.get("artifacts") or []
            for part in artifact.get("parts") or []
            if part.get("type") == "error"
        ]
        if failures:
            reason = {"role": "agent", "parts": [{"text": str(failures[0])}]}
            result = result | {"status": {"state": "failed", "message": reason}, "artifacts": []}
        return super().read_result(result)


def _read_content(content: Any) -> Json:
    """The library's other kinds are function calls and errors, which no skill takes."""
    given = an_object(content, "content")
    if given.get("type", "text") != "text":
        raise Mismatch("content.type should be 'text'")
    if not isinstance(given.get("text"), str):
        raise Mismatch("content.text is required, as a string")
    return {"text": given["text"]}


def write_content(task: Json) -> Json:
    """A task's outcome as one "content": its answer, its question, or why it has neither."""
    if state_of(task) is State.COMPLETED:
        return {"type": "text", "text": as_text(*task.get("artifacts", []))}
    if state_of(task) in TERMINAL:
        return {"type": "error", "message": words_of_status(task)}
    return {"type": "text", "text": words_of_status(task)}


def words_of_status(holder: Json) -> str:
    said = holder["status"].get("message")
    return as_text(said) if said else f"The task is {state_of(holder)}."
