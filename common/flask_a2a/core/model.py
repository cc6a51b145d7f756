"""The objects of A2A 1.0, under the spec's names.

A caller sends a Message. The agent opens a Task for it, and the task's results are its Artifacts.
Messages and artifacts are both made of Parts. Tasks of one conversation share a `context_id`.
Each change to a task is an Event, which a stream passes on to the caller.

A field is snake_case here, and camelCase on the wire. State.WORKING is TASK_STATE_WORKING there.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_validator

from .wire import Json, Spelled, WireObject, Word, new_id, standard_base64

MAX_PARTS = 1000

Id = Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f]*$")]
RequiredId = Annotated[Id, Field(min_length=1)]
Names = Annotated[list[str], Field(max_length=100)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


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
# A turn is over once its task is interrupted or terminal.
TURN_OVER = INTERRUPTED | TERMINAL

WireState = Annotated[State, Spelled("TASK_STATE_", State)]


class Absent(Enum):
    DATA = "absent"  # Marks a part with no data. None cannot, since JSON's null is valid data.


class Part(WireObject):
    """One piece of content: text, a file's bytes, a file's URL, or any JSON value."""

    text: str | None = None
    raw: Annotated[str, AfterValidator(standard_base64)] | None = None
    url: str | None = None
    data: Any = Absent.DATA
    filename: str | None = None
    media_type: str | None = None
    metadata: Json | None = None

    @model_validator(mode="after")
    def _holds_one_thing(self) -> "Part":
        held = (self.text is not None) + (self.raw is not None) + (self.url is not None)
        if held and self.data is None:  # Some callers write null for each field that they omit.
            self.data = Absent.DATA
        if held + self.is_data != 1:
            kinds = '"text", "data", "raw" (a file in base64) and "url"'
            raise ValueError(f"must hold exactly one of {kinds}")
        return self

    @property
    def is_data(self) -> bool:
        return self.data is not Absent.DATA

    @property
    def is_file(self) -> bool:
        return self.raw is not None or self.url is not None


def text_of(parts: Iterable[Part]) -> str:
    """The text parts, a line each."""
    return "\n".join(part.text for part in parts if part.text is not None)


def data_of(parts: Iterable[Part]) -> Any:
    """The data part's value: None without one, and a list of the values with several."""
    values = [part.data for part in parts if part.is_data]
    return values[0] if len(values) == 1 else values or None


class Message(WireObject):
    kind: ClassVar[str] = "message"
    message_id: RequiredId
    role: Annotated[Role, Spelled("ROLE_", Role)]
    parts: list[Part] = Field(min_length=1, max_length=MAX_PARTS)
    task_id: Id | None = None  # A caller gives this only to answer that task's question.
    context_id: Id | None = None
    metadata: Json | None = None
    extensions: Names | None = None
    reference_task_ids: Names | None = None


def agent_message(text: str, task_id: str | None = None, context_id: str | None = None) -> Message:
    parts = [Part(text=text.encode(errors="replace").decode())]  # Half of an emoji becomes "?".
    return Message(
        message_id=new_id(), role=Role.AGENT, parts=parts, task_id=task_id, context_id=context_id
    )


class Artifact(WireObject):
    artifact_id: str
    name: str | None = None
    description: str | None = None
    parts: list[Part]
    metadata: Json | None = None
    extensions: Names | None = None


class Status(WireObject):
    state: WireState
    message: Message | None = None  # Progress, a question, or why the task failed.
    timestamp: str | None = None


class Task(WireObject):
    kind: ClassVar[str] = "task"
    id: str
    context_id: str = ""
    status: Status
    artifacts: list[Artifact] | None = None
    history: list[Message] | None = None
    metadata: Json | None = None


class StatusUpdate(WireObject):
    kind: ClassVar[str] = "statusUpdate"
    task_id: str
    context_id: str = ""
    status: Status


class ArtifactUpdate(WireObject):
    """A whole artifact, or a chunk of one. Each chunk after the first has `append`."""

    kind: ClassVar[str] = "artifactUpdate"
    task_id: str
    context_id: str = ""
    artifact: Artifact
    append: bool = False
    last_chunk: bool = False


# On the wire, an event is wrapped in an object whose one key is its `kind`.
Event = Task | Message | StatusUpdate | ArtifactUpdate


class SendOptions(WireObject):
    accepted_output_modes: Names | None = None
    return_immediately: bool | None = None  # Otherwise a send waits until the turn is over.
    history_length: Count | None = None
    task_push_notification_config: Json | None = None  # A webhook.


NO_OPTIONS = SendOptions.model_construct()


class SendParams(WireObject):
    message: Message
    configuration: SendOptions | None = None
    metadata: Json | None = None

    @property
    def options(self) -> SendOptions:
        return self.configuration or NO_OPTIONS

    @property
    def all_metadata(self) -> Json:
        return (self.metadata or {}) | (self.message.metadata or {})


class TaskParams(WireObject):
    id: RequiredId
    history_length: Count | None = None
