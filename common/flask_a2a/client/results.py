"""What a call gives back, the same from every server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from ..core import model
from ..core.model import TERMINAL, TURN_OVER, Message, Part, Role, State, Status
from ..core.wire import Json
from ..skills.file import Artifact, File, files_of
from ..skills.file import Message as WholeMessage
from .errors import TaskError

UNSUCCESSFUL = TERMINAL - {State.COMPLETED}


class RemoteTask:
    """A task as it stood. A bare Message reads as a completed task whose `id` is None."""

    def __init__(self, reply: model.Task | Message, messaged: Sequence[Part] = ()) -> None:
        """`messaged` holds the parts that the task's stream gave as messages."""
        self._reply = reply
        self._messaged = messaged
        task = reply if isinstance(reply, model.Task) else _as_task(reply)
        self.id = task.id if task is reply else None
        self.context_id = task.context_id or None
        self.state = task.status.state
        self.artifacts = [Artifact.of(each) for each in task.artifacts or []]
        self.history = [WholeMessage.of(each) for each in task.history or []]
        self._said = task.status.message.parts if task.status.message else []

    def __repr__(self) -> str:
        return f"<Task {self.id} {self.state}>"

    @property
    def message(self) -> str:
        """The words in the status: progress, a question, or why the task failed."""
        return words_of(self._said)

    @property
    def text(self) -> str:
        """The answer's text, or else the agent's question. Empty if the task failed."""
        return "\n".join(filter(None, map(run_together, self._answer())))

    @property
    def data(self) -> Any:
        """The answer's data part: None without one, and a list of the values with several."""
        return model.data_of(part for parts in self._answer() for part in parts)

    @property
    def files(self) -> list[File]:
        return files_of(part for parts in self._answer() for part in parts)

    def raise_for_state(self) -> "RemoteTask":
        """Returns the task if it has completed, and raises TaskError if not."""
        if self.state is State.COMPLETED:
            return self
        outcome = {State.FAILED: "failed", State.REJECTED: "was rejected"}.get(self.state)
        reason = f": {self.message}" if self.message else "."
        error = TaskError(f"The task {outcome or f'is {self.state}'}{reason}")
        error.task_id = self.id
        raise error

    def to_wire(self) -> Json:
        """The task or the bare message, as A2A 1.0 JSON."""
        return self._reply.to_wire()

    def _answer(self) -> list[list[Part]]:
        """Servers put it in artifacts, in messages, in the status, or in the history."""
        if self.state in UNSUCCESSFUL:
            return []
        answer = [parts for each in self.artifacts if (parts := content_of(each.parts))]
        if self.state not in TURN_OVER:
            return answer
        if not any(map(run_together, answer)) and (messaged := content_of(self._messaged)):
            answer.append(messaged)
        said = content_of(self._said)
        if not answer:
            latest = list(takewhile(lambda each: each.role is Role.AGENT, reversed(self.history)))
            return [said or content_of([part for each in reversed(latest) for part in each.parts])]
        # Beside an answer, the status's words are a remark. Its data and files are no less wanted.
        others = [part for part in said if part.text is None]
        return [*answer, [part for part in others if not any(part in each for each in answer)]]


@dataclass
class Update:
    """One step of a task. `text` is what it adds to the answer, and `message` is its status."""

    task_id: str | None
    state: State
    text: str
    message: str
    _task: Callable[[], RemoteTask] = field(repr=False, compare=False)

    @property
    def task(self) -> RemoteTask:
        """The whole task, with all that has been received by now."""
        return self._task()


def _as_task(message: Message) -> model.Task:
    answer = model.Artifact(artifact_id=message.message_id, parts=message.parts)
    status = Status(state=State.COMPLETED)
    return model.Task(id="", context_id=message.context_id or "", status=status, artifacts=[answer])


def has_answer(task: RemoteTask) -> bool:
    return bool(task.text or task.files) or task.data is not None


def is_thought(part: Part) -> bool:
    """google-adk sends a model's reasoning as text, and marks it so."""
    return bool(part.metadata and part.metadata.get("adk_thought"))


def content_of(parts: Sequence[Part]) -> list[Part]:
    """The parts that can be an answer."""
    return [part for part in parts if part.text != "" and not is_thought(part)]


def words_of(parts: Sequence[Part]) -> str:
    return model.text_of(part for part in parts if not is_thought(part))


def run_together(parts: Sequence[Part]) -> str:
    """Some servers keep each streamed chunk as a part, so nothing goes between them."""
    return "".join(part.text or "" for part in parts if not is_thought(part))
