"""The objects of A2A 1.0. Everything inside the package speaks in these.

A caller sends a Message. The agent opens a Task for it, and its results are the task's Artifacts.
Messages and artifacts are both made of Parts. Each change to a task is an Event.
"""

import base64
from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, model_validator

from .fields import Base64, Id, Json, Model, Names, RequiredId, Spelled, Word, new_id
from .file import File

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


WAITING = frozenset({State.INPUT_REQUIRED, State.AUTH_REQUIRED})
FINAL = frozenset({State.COMPLETED, State.FAILED, State.CANCELED, State.REJECTED})
RESTING = WAITING | FINAL

WireRole = Annotated[Role, Spelled("ROLE_", Role)]
WireState = Annotated[State, Spelled("TASK_STATE_", State)]


class Absent(Enum):
    """Marks a part with no data. None cannot, since JSON's null is valid data."""

    DATA = "absent"


class Part(Model):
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
        held = 3 - (self.text, self.raw, self.url).count(None)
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
        raw = None if file.content is None else base64.b64encode(file.content).decode()
        return cls(raw=raw, url=file.url, filename=file.name, media_type=file.media_type)

    def to_file(self) -> File:
        content = None if self.raw is None else base64.b64decode(self.raw)
        return File(content, self.filename, self.media_type, url=self.url)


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


class Message(HasParts, Model):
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


class Artifact(HasParts, Model):
    artifact_id: str
    name: str | None = None
    description: str | None = None
    parts: list[Part]
    metadata: Json | None = None
    extensions: Names | None = None


class Status(Model):
    state: WireState
    message: Message | None = None
    timestamp: str | None = None


class Task(Model):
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


class StatusUpdate(Model):
    task_id: str
    context_id: str = ""
    status: Status
    # Whether a stream closes after this event. Only older versions put that on the wire.
    final: bool = Field(default=False, exclude=True)


class ArtifactUpdate(Model):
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
