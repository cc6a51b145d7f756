"""What a call gives back, the same from every server."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from ..protocol import model
from ..protocol.dialects.v0_1 import as_task
from ..protocol.fields import Json
from ..protocol.file import File
from ..protocol.fold import Fold
from ..protocol.model import FINAL, RESTING, Artifact, Event, Message, Part, Role, State
from .errors import TaskError

UNSUCCESSFUL = FINAL - {State.COMPLETED}


class Task:
    """A task as it stood. A bare Message reads as a completed task whose `id` is None."""

    def __init__(self, reply: model.Task | Message) -> None:
        self._reply = reply
        task = as_task(reply)
        self.id = task.id if task is reply else None
        self.context_id = task.context_id or None
        self.state = task.status.state
        self.artifacts = task.artifacts or []
        self.history = task.history or []
        self._said = task.status.message.parts if task.status.message else []

    def __repr__(self) -> str:
        return f"<Task {self.id} {self.state}>"

    @property
    def message(self) -> str:
        """The words in the status: progress, a question, or why the task failed."""
        return model.text_of(self._said)

    @property
    def text(self) -> str:
        """The answer's text, or else the agent's question. Empty if the task failed."""
        return "\n".join(filter(None, map(_run_together, self._answer())))

    @property
    def data(self) -> Any:
        """The answer's data part: None without one, and a list of the values with several."""
        return model.data_of(part for parts in self._answer() for part in parts)

    @property
    def files(self) -> list[File]:
        return model.files_of(part for parts in self._answer() for part in parts)

    def raise_for_state(self) -> "Task":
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
        """Servers put it in artifacts, in the status, or in the history's last messages."""
        if self.state in UNSUCCESSFUL:
            return []
        if self.artifacts or self.state not in RESTING:
            return [artifact.parts for artifact in self.artifacts]
        if self._said:
            return [self._said]
        latest = list(takewhile(lambda each: each.role is Role.AGENT, reversed(self.history)))
        return [[part for message in reversed(latest) for part in message.parts]]


@dataclass
class Update:
    """One step of a task. `text` is what it adds to the answer, and `message` is its status."""

    task_id: str | None
    state: State
    text: str
    message: str
    _tracker: "Tracker" = field(repr=False, compare=False)

    @property
    def task(self) -> Task:
        """The whole task, with all that has been received by now."""
        return self._tracker.task()


class Tracker:
    """Turns events, and snapshots that repeat them, into updates that give each word once."""

    def __init__(self, task_id: str | None = None) -> None:
        self.task_id = task_id
        self.state = State.SUBMITTED
        self._fold = Fold(task_id or "", "")
        self._whole: model.Task | Message | None = None
        self._given: dict[str, list[str]] = {}
        self._last_given: str | None = None

    @property
    def has_artifacts(self) -> bool:
        return bool(self._given)

    def task(self) -> Task:
        return Task(self._whole or self._fold.task())

    def add(self, event: Event) -> Update:
        if isinstance(event, Message) and not self._fold.count:
            self._whole, self.state = event, State.COMPLETED
            return Update(None, self.state, self.task().text, "", self)
        self._record(event)
        text = message = ""
        if isinstance(event, model.ArtifactUpdate):
            text = self._new_text(event.artifact, event.append)
        elif isinstance(event, model.Task) and self.state not in UNSUCCESSFUL:
            text = "".join(self._new_text(each, append=False) for each in event.artifacts or [])
        if isinstance(event, model.Task | model.StatusUpdate) and event.status.message:
            message = event.status.message.text
        if self.state in RESTING and not self.has_artifacts:
            text = self.task().text
        return Update(self.task_id, self.state, text, message, self)

    def _record(self, event: Event) -> None:
        fold = self._fold
        fold.add(event)
        # Progress is kept, because some servers give their answer in no other way.
        if isinstance(event, model.StatusUpdate) and event.status.state not in RESTING:
            fold.add(event.status.message or event)
        self._whole = event if isinstance(event, model.Task) else None
        fold.task_id = event.id if isinstance(event, model.Task) else event.task_id or fold.task_id
        fold.context_id = event.context_id or fold.context_id
        self.task_id, self.state = fold.task_id, fold.status.state

    def _new_text(self, artifact: Artifact, append: bool) -> str:
        text = _run_together(artifact.parts)
        given = self._given.setdefault(artifact.artifact_id, [])
        continues = self._last_given in (None, artifact.artifact_id)
        if not append and text.startswith(before := "".join(given)):
            text = text[len(before) :]
        elif not append:  # The artifact was replaced, so it starts again on a line of its own.
            given.clear()
            continues = False
        if not text:
            return ""
        given.append(text)
        self._last_given = artifact.artifact_id
        return text if continues else f"\n{text}"


def _run_together(parts: list[Part]) -> str:
    """Some servers keep each streamed chunk as a part, so nothing goes between them."""
    return "".join(part.text or "" for part in parts)
