"""What a call gives back, the same from every server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import Any

from ..core import model
from ..core.model import TERMINAL, TURN_OVER, Message, Part, Role, State, Status
from ..core.wire import Json
from ..skills.file import Artifact, File, files_of
from ..skills.file import Message as WholeMessage
from .errors import TaskError
from .text import content_of, previews_in, text_in, text_of_messages

UNSUCCESSFUL = TERMINAL - {State.COMPLETED}


class RemoteTask:
    """A task as it stood. A bare Message reads as a completed task whose `id` is None."""

    def __init__(
        self,
        reply: model.Task | Message,
        messaged: Sequence[Sequence[Part]] = (),
        separator: str = "\n",
    ) -> None:
        """`messaged` holds the parts of each message that the agent streamed."""
        self._reply = reply
        self._messaged = messaged
        self._separator = separator
        task = reply if isinstance(reply, model.Task) else _as_task(reply)
        self.id = task.id if task is reply else None
        self.context_id = task.context_id or None
        self.state = task.status.state
        self.artifacts = [Artifact.of(each) for each in task.artifacts or []]
        self.history = [WholeMessage.of(each) for each in task.history or []]
        self._said = content_of(task.status.message.parts if task.status.message else [])

    def __repr__(self) -> str:
        return f"<Task {self.id} {self.state}>"

    @property
    def message(self) -> str:
        """The words in the status: progress, a question, or why the task failed."""
        return text_in(self._said)

    @property
    def text(self) -> str:
        """The answer's text, or else the agent's question. Empty if the task failed."""
        return self._answer()[0]

    @property
    def data(self) -> Any:
        """The answer's data part: None without one, and a list of the values with several."""
        return model.data_of(self._answer()[1])

    @property
    def files(self) -> list[File]:
        return files_of(self._answer()[1])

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

    def _answer(self) -> tuple[str, list[Part]]:
        """Its text and its parts. Servers put it in artifacts, messages, the status or history."""
        if self.state in UNSUCCESSFUL:
            return "", []
        artifacts = self.artifacts if self.id is not None else []  # A bare message is `messaged`.
        text = "\n".join(filter(None, (text_in(each.parts, self._separator) for each in artifacts)))
        parts = content_of(part for each in artifacts for part in each.parts)
        if self.state not in TURN_OVER:
            return text, parts
        if not text:
            text = text_of_messages(self._messaged)
            parts += content_of(chain.from_iterable(self._messaged))
        others = self._said
        if others:  # Beside an answer, its words are a remark. Its data and files still count.
            text = text if parts else self.message
        elif messages := self._answer_in_history(parts):
            text, others = text_of_messages(messages), content_of(chain.from_iterable(messages))
        text = text or previews_in(part for each in artifacts for part in each.parts)
        others = [part for part in others if part.is_file or part.is_data]
        known = {part.model_dump_json() for part in parts} if others else set()
        return text, parts + [part for part in others if part.model_dump_json() not in known]

    def _answer_in_history(self, found: list[Part]) -> list[list[Part]]:
        """The agent's last messages. Beside an answer, all but a lone caption are progress."""
        latest = takewhile(lambda each: each.role is Role.AGENT, reversed(self.history))
        messages = [each.parts for each in latest][::-1]
        is_caption = len(messages) == 1 and all(part.is_file for part in found)
        return messages if is_caption or not found else []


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
