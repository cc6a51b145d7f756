"""Adds up any server's events, and gives an Update for each, in which no word comes twice."""

from ..core import model
from ..core.model import (
    TURN_OVER,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Role,
    State,
    Status,
    StatusUpdate,
)
from .results import UNSUCCESSFUL, RemoteTask, Update, has_answer
from .text import content_of, join_chunks, text_in


class Tracker:
    """`separator` goes between the text parts of an artifact."""

    def __init__(self, task_id: str | None = None, separator: str = "\n") -> None:
        self.task_id = task_id
        self.state = State.SUBMITTED
        self.has_task = False
        self._separator = separator
        self._task = model.Task(id="", status=Status(state=self.state))
        self._history: list[Message] = []
        self._chunks: dict[str, list[Artifact]] = {}  # By the artifact's id.
        self._messages: list[Message] = []  # Those that the agent streamed as its answer.
        self._given = GivenText()

    @property
    def has_answer(self) -> bool:
        """Whether it has come in artifacts or messages, so that no progress could pass for it."""
        chunks = [chunk for chunks in self._chunks.values() for chunk in chunks]
        holders: list[Artifact | Message] = [*chunks, *self._messages]
        parts = content_of(part for each in holders for part in each.parts)
        ends_in_progress = bool(self._history) and self._history[-1].role is Role.AGENT
        return any(not (part.is_file and ends_in_progress) for part in parts)

    def task(self) -> RemoteTask:
        messaged = [each.parts for each in self._messages]
        if not self.has_task:
            parts = [part for each in messaged for part in each]
            return RemoteTask(self._messages[0].model_copy(update={"parts": parts}), messaged)
        artifacts = self._task.artifacts or [*map(join_chunks, self._chunks.values())]
        lists = {"artifacts": artifacts or None, "history": self._history.copy() or None}
        return RemoteTask(self._task.model_copy(update=lists), messaged, self._separator)

    def add(self, event: Event, is_last: bool = True) -> Update:
        """`is_last` is for a bare message: whether no other event follows it."""
        if isinstance(event, Message) and not self.has_task:
            self._messages.append(event)
            self.state = State.COMPLETED if is_last else State.WORKING
            text = self._given.add(None, text_in(event.parts), append=True)
            return Update(None, self.state, text, "", self.task)
        self._record(event)
        text = message = ""
        if isinstance(event, ArtifactUpdate):
            text = self._new_text(event.artifact, event.append)
        elif isinstance(event, model.Task) and self.state not in UNSUCCESSFUL:
            text = "".join(self._new_text(each, append=False) for each in event.artifacts or [])
        if isinstance(event, model.Task | StatusUpdate) and event.status.message:
            message = text_in(event.status.message.parts)
        if self.state in TURN_OVER and not any(map(self._given.pieces.get, self._chunks)):
            text = self._given.add(None, self.task().text, append=False)
        return Update(self.task_id, self.state, text, message, self.task)

    def add_stored(self, task: Event) -> Update:
        """A stream may have broken off, so an answer that was fetched replaces what it gave."""
        if isinstance(task, model.Task) and has_answer(RemoteTask(task)):
            self._messages, self._chunks, self._history = [], {}, []
        return self.add(task)

    def _record(self, event: Event) -> None:
        named = event.id if isinstance(event, model.Task) else event.task_id
        context_id = event.context_id or self._task.context_id
        match event:
            case model.Task():  # A server may leave out of it what it has streamed already.
                self._task = event.model_copy()
                self._history = list(event.history or self._history)
                artifacts = {each.artifact_id: [each] for each in event.artifacts or []}
                self._chunks = artifacts or self._chunks
            case StatusUpdate(status=status):
                self._task.status = status
                # Progress is kept too, because some servers give their answer in no other way.
                self._history += [status.message] if status.message else []
            case Message():
                self._history.append(event)
                self._messages += [event] if event.role is Role.AGENT else []
            case ArtifactUpdate(artifact=chunk):
                self._task.artifacts = None  # From now on, they are made of the chunks.
                if not event.append:
                    self._chunks[chunk.artifact_id] = []
                self._chunks.setdefault(chunk.artifact_id, []).append(chunk)
        self._task.id = self.task_id = named or self.task_id or ""
        self._task.context_id = context_id
        self.state, self.has_task = self._task.status.state, True

    def _new_text(self, artifact: Artifact, append: bool) -> str:
        text = text_in(artifact.parts, self._separator)
        return self._given.add(artifact.artifact_id, text, append)


class GivenText:
    """The text that updates have given. A poll, or a task that is resumed, repeats some of it."""

    def __init__(self) -> None:
        self.pieces: dict[str | None, list[str]] = {}  # By artifact. None is for all other text.
        self._ahead: dict[str | None, str] = {}  # What was given, and is coming a second time.
        self._last: list[str] | None = None

    def add(self, artifact_id: str | None, text: str, append: bool) -> str:
        """Returns what is new in this text. Another artifact's starts a new line."""
        given = self.pieces.setdefault(artifact_id, [])
        continues = self._last is None or self._last is given
        ahead = self._ahead.get(artifact_id, "") if append else "".join(given)
        self._ahead[artifact_id] = ahead[len(text) :] if ahead.startswith(text) else ""
        if ahead.startswith(text) or text.startswith(ahead):
            text = text[len(ahead) :]
        else:  # The artifact was replaced by another, so it starts again on a line of its own.
            text = "".join(given).removesuffix(ahead) + text
            given.clear()
            continues = False
        if not text:
            return ""
        given.append(text)
        self._last = given
        return text if continues else f"\n{text}"
