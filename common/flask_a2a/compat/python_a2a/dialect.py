"""The python-a2a library: A2A 0.1, except that a message has one "content" and no parts.

Its client ignores a task's state, and sends the message again unless the last artifact holds
text or an error. So every outcome is written as exactly one such artifact.
"""

from typing import Any, Literal

from ...model import TERMINAL, Event, Message, State, Task, as_task
from ...params import SENDING, Operation, SendParams
from ...wire import Id, Json, WireObject, new_id
from ..older import present
from ..v0_1 import Dialect01, as_text


class Conversation(WireObject):
    """The id that this library's users keep from one message to the next."""

    conversation_id: Id | None = None


class Content(WireObject):
    """The library's other kinds are function calls and errors, which no skill takes."""

    type: Literal["text"] = "text"
    text: str


class ContentMessage(WireObject):
    content: Content


class PythonA2ADialect(Dialect01):
    example = (
        '{"id": "task-1", "message": {"role": "user", '
        '"content": {"type": "text", "text": "hello"}}}'
    )

    def read_params(self, operation: Operation, params: Any) -> WireObject:
        message = params.get("message") if isinstance(params, dict) else None
        if operation in SENDING and isinstance(message, dict):
            # In its A2A format, the library moves the message's ids into the metadata.
            metadata = message.get("metadata")
            ids = (metadata if isinstance(metadata, dict) else {}) | message
            conversation = self.validate(Conversation, ids, operation).conversation_id
            if "content" in message:
                text = self.validate(ContentMessage, message, operation).content.text
                message = message | {"parts": [{"text": text}]}
            params = params | present(message=message, sessionId=conversation)
        return super().read_params(operation, params)

    def write_result(self, operation: Operation, result: Any, known_as: str = "") -> Any:
        task = as_task(result)
        written = super().write_result(operation, task, known_as)
        if task.status.state is State.WORKING:
            written["status"]["state"] = "submitted"  # The library has no "working".
        return written | {"artifacts": [{"parts": [write_content(task)]}]}

    def write_params(self, operation: Operation, params: WireObject) -> Json:
        written = super().write_params(operation, params)
        if isinstance(params, SendParams):
            message = params.message
            written["message"] |= present(
                content={"type": "text", "text": message.text}, conversation_id=message.context_id
            )
        return written

    def read_event(self, result: Json) -> Event:
        failures = [
            part.get("message")
            for artifact in result.get("artifacts") or []
            for part in artifact.get("parts") or []
            if part.get("type") == "error"
        ]
        if failures:
            reason = {"role": "agent", "parts": [{"text": str(failures[0])}]}
            result = result | {"status": {"state": "failed", "message": reason}, "artifacts": []}
        return super().read_event(result)


def write_content(task: Task) -> Json:
    """A task's outcome as one "content": its answer, its question, or why it has neither."""
    state, said = task.status.state, task.status.message
    if state is State.COMPLETED:
        return {"type": "text", "text": as_text(task.parts)}
    words = said.text if said else f"The task is {state}."
    return (
        {"type": "error", "message": words}
        if state in TERMINAL
        else {"type": "text", "text": words}
    )


def write_bare_message(reply: Task | Message, asked: Json) -> Json:
    task = as_task(reply)
    return present(
        content=write_content(task),
        role="agent",
        message_id=new_id(),
        parent_message_id=asked.get("message_id"),
        conversation_id=task.context_id or None,
    )
