"""The objects of A2A 1.0. Everything inside the package speaks in these.

A caller sends a Message. The agent opens a Task for it, and its results are the task's Artifacts.
Messages and artifacts are both made of Parts. Each change to a task is an Event, and
the events add up to the task.
"""

import base64
from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, model_validator

from .file import File, true_media_type
from .wire import Base64, Id, Json, Names, RequiredId, Spelled, WireObject, Word, new_id, timestamp

MAX_PARTS = 1000


class Role(Word):
    USER = "user"
    AGENT = "agent"


class State(Word):
    SUBMITTED = "submitted"
    WORKING = "working"
    INPUT_REQUIRED = "input-required"
    AUTH_REQUIRED = "auth-required"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    REJECTED = "rejected"
    UNSPECIFIED = "unknown"


# An interrupted task waits for the caller's answer. A terminal one never changes again.
INTERRUPTED = frozenset({State.INPUT_REQUIRED, State.AUTH_REQUIRED})
TERMINAL = frozenset({State.COMPLETED, State.FAILED, State.CANCELED, State.REJECTED})
# A turn is one message to a skill, and all that the skill does with it.
TURN_OVER = INTERRUPTED | TERMINAL

WireRole = Annotated[Role, Spelled("ROLE_", Role)]
WireState = Annotated[State, Spelled("TASK_STATE_", State)]


class Absent(Enum):
    """Marks a part with no data. None cannot, since JSON's null is valid data."""

    DATA = "absent"


class Part(WireObject):
    """One piece of content: text, a file's bytes, a file's URL, or any JSON value."""

    text: str | None = None
    raw: Base64 | None = None
    url: str | None = None
    data: Any = Absent.DATA
    filename: str | None = None
    media_type: str | None = None
    metadata: Json | None = None

    @model_validator(mode="after")
    def _holds_one_thing(self) -> "Part":
        held = (self.text is not None) + (self.raw is not None) + (self.url is not None)
        if held and self.data is None:
            self.data = Absent.DATA
        if held + self.is_data != 1:
            raise ValueError(
                'must hold exactly one of "text", "data", "raw" (a file in base64) and "url"'
            )
        return self

    @property
    def is_data(self) -> bool:
        return self.data is not Absent.DATA

    @property
    def is_file(self) -> bool:
        return self.raw is not None or self.url is not None

    @classmethod
    def from_file(cls, file: File) -> "Part":
        raw = None if file.url is not None else base64.b64encode(file.content or b"").decode()
        return cls(raw=raw, url=file.url, filename=file.name, media_type=file.media_type)

    def to_file(self) -> File:
        content = None if self.raw is None else base64.b64decode(self.raw)
        media_type = true_media_type(self.media_type, self.filename)
        return File(content, self.filename, media_type, url=self.url)


def text_of(parts: Iterable[Part]) -> str:
    """The text parts, a line each."""
    return "\n".join(part.text for part in parts if part.text is not None)


def data_of(parts: Iterable[Part]) -> Any:
    """The data part's value: None without one, and a list of the values with several."""
    values = [part.data for part in parts if part.is_data]
    return values[0] if len(values) == 1 else values or None


def files_of(parts: Iterable[Part]) -> list[File]:
    return [part.to_file() for part in parts if part.is_file]


class HasParts:
    """The plain ways to read a message or an artifact."""

    if TYPE_CHECKING:
        parts: list[Part]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def data(self) -> Any:
        return data_of(self.parts)

    @property
    def files(self) -> list[File]:
        return files_of(self.parts)


class Message(HasParts, WireObject):
    message_id: RequiredId
    role: WireRole
    parts: list[Part] = Field(min_length=1, max_length=MAX_PARTS)
    task_id: Id | None = None
    context_id: Id | None = None
    metadata: Json | None = None
    extensions: Names | None = None
    reference_task_ids: Names | None = None


def agent_message(text: str, task_id: str | None = None, context_id: str | None = None) -> Message:
    parts = [Part(text=text.encode(errors="replace").decode())]
    return Message(
        message_id=new_id(), role=Role.AGENT, parts=parts, task_id=task_id, context_id=context_id
    )


class Artifact(HasParts, WireObject):
    artifact_id: str
    name: str | None = None
    description: str | None = None
    parts: list[Part]
    metadata: Json | None = None
    extensions: Names | None = None


class Status(WireObject):
    state: WireState
    message: Message | None = None
    timestamp: str | None = None


class Task(WireObject):
    id: str
    context_id: str = ""
    status: Status
    artifacts: list[Artifact] | None = None
    history: list[Message] | None = None
    metadata: Json | None = None

    @property
    def parts(self) -> list[Part]:
        """Those of all its artifacts."""
        return [part for artifact in self.artifacts or [] for part in artifact.parts]


class StatusUpdate(WireObject):
    task_id: str
    context_id: str = ""
    status: Status
    # Whether a stream closes after this event. Only older versions put that on the wire.
    final: bool = Field(default=False, exclude=True)


class ArtifactUpdate(WireObject):
    task_id: str
    context_id: str = ""
    artifact: Artifact
    append: bool = False
    last_chunk: bool = False


Event = Task | Message | StatusUpdate | ArtifactUpdate

# On the wire an event is wrapped in an object whose one key names its kind.
EVENT_TYPES: dict[str, type[Event]] = {
    "task": Task,
    "message": Message,
    "statusUpdate": StatusUpdate,
    "artifactUpdate": ArtifactUpdate,
}
EVENT_KINDS = {event_type: kind for kind, event_type in EVENT_TYPES.items()}


def as_task(reply: Task | Message) -> Task:
    """For those who know no bare Message: the completed task that it amounts to."""
    if isinstance(reply, Task):
        return reply
    return Task(
        id=reply.message_id,
        context_id=reply.context_id or "",
        status=Status(state=State.COMPLETED, timestamp=timestamp()),
        artifacts=[Artifact(artifact_id=reply.message_id, parts=reply.parts)],
    )


class TaskSoFar:
    """Adds up events one at a time, and gives the task as it then stands."""

    def __init__(self, task_id: str, context_id: str, events: Iterable[Event] = ()) -> None:
        self.task_id = task_id
        self.context_id = context_id
        self.status = Status(state=State.SUBMITTED)
        self.count = 0
        self._history: list[Message] = []
        self._artifacts: dict[str, ArtifactSoFar] = {}
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        match event:
            case Message():
                self._history.append(event)
            case StatusUpdate(status=status):
                self.status = status
                # A question or a reason is part of the conversation. Progress is not.
                if status.message and status.state in TURN_OVER:
                    self._history.append(status.message)
            case ArtifactUpdate(artifact=chunk, append=True) if (
                chunk.artifact_id in self._artifacts
            ):
                self._artifacts[chunk.artifact_id].add(chunk)
            case ArtifactUpdate(artifact=artifact):
                self._artifacts[artifact.artifact_id] = ArtifactSoFar(artifact)
            case Task():
                self.status = event.status
                self._history = list(event.history or [])
                wholes = event.artifacts or []
                self._artifacts = {whole.artifact_id: ArtifactSoFar(whole) for whole in wholes}
        self.count += 1

    def task(self, history_length: int | None = None) -> Task:
        skipped = 0 if history_length is None else max(len(self._history) - history_length, 0)
        return Task(
            id=self.task_id,
            context_id=self.context_id,
            status=self.status,
            artifacts=[each.artifact() for each in self._artifacts.values()] or None,
            history=self._history[skipped:] or None,
        )


class ArtifactSoFar:
    """One artifact from its chunks, with each run of text as a single part."""

    def __init__(self, first: Artifact) -> None:
        self._first = first
        self._is_joined = False  # An artifact that came whole is left exactly as it is.
        self._runs: list[tuple[Part, list[str]]] = []  # Each run's first part, and its later texts.
        self._metadata: Json = {}

    def add(self, chunk: Artifact) -> None:
        if not self._is_joined:
            self._is_joined = True
            self.add(self._first)
        self._metadata |= chunk.metadata or {}
        for part in chunk.parts:
            if self._runs and _continues(self._runs[-1][0], part):
                self._runs[-1][1].append(part.text or "")
            else:
                self._runs.append((part, []))

    def artifact(self) -> Artifact:
        if not self._is_joined:
            return self._first
        parts = [
            part.model_copy(update={"text": f"{part.text}{''.join(later)}"}) if later else part
            for part, later in self._runs
        ]
        return self._first.model_copy(
            update={"parts": parts, "metadata": {**self._metadata} or None}
        )


def _continues(first: Part, part: Part) -> bool:
    """Whether a part is more of the same text. It need not repeat the type or the file's name."""
    return (
        first.text is not None
        and part.text is not None
        and part.media_type in (None, first.media_type)
        and part.filename in (None, first.filename)
        and (part.metadata or None) == (first.metadata or None)
    )
