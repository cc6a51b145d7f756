"""Agentle's REST interface: 0.1's messages, five states, and the answer as the second message."""

from ...model import Message, Part, Role, State, Status, Task
from ...wire import Json
from ..v0_1 import as_text, write_message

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


def write_status(task_id: str, status: Status) -> Json:
    state = STATES[status.state]
    error = status.message.text if status.message and state == "FAILED" else None
    # "state" keeps what the five words lose, such as that the task waits for an answer.
    return {"id": task_id, "status": state, "state": status.state.value, "error": error}


def write_task(task: Task, known_as: str) -> Json:
    written = write_status(known_as, task.status)
    history = [message for message in task.history or [] if message.role is Role.USER][-1:]
    if written["status"] == "COMPLETED":
        history.append(_answer(task))
    return written | {"sessionId": task.context_id, "history": [*map(write_message, history)]}


def _answer(task: Task) -> Message:
    if question := task.status.message:
        return question
    parts = [Part(text=as_text(task.parts)), *(part for part in task.parts if part.text is None)]
    return Message.model_construct(message_id=task.id, role=Role.AGENT, parts=parts)
