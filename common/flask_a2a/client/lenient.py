"""The model's objects, made lenient, so that an odd piece of a reply never hides the answer.

The model itself is strict, because it guards what the server takes. Other servers' replies may be:

- any valid ProtoJSON, which allows snake_case, null for an absent field, and enums as numbers;
- over our own limits, or without fields that nobody needs;
- in another version than the one that they were asked in.
"""

import logging
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from ..compat.older import fields, read_part
from ..core import model
from ..core.errors import quoted
from ..core.model import Part, Role, State
from ..core.wire import Json, WireObject

# In the order of their numbers in the proto.
STATES = "UNKNOWN SUBMITTED WORKING COMPLETED FAILED CANCELED INPUT_REQUIRED REJECTED AUTH_REQUIRED"
STATE_NUMBERS = {str(number): name for number, name in enumerate(STATES.split())}
STATE_ALIASES = {"CANCELLED": "CANCELED", "UNKNOWN": "UNSPECIFIED"}
CONTENTS = ("text", "raw", "url", "data", "file")
INESSENTIAL = ("name", "description", "metadata", "extensions", "reference_task_ids", "timestamp")

log = logging.getLogger(__package__)


def items_of(kind: type, values: Any) -> list[Any]:
    """The items of one kind, from a field that ought to be a list of them."""
    return [each for each in values if isinstance(each, kind)] if isinstance(values, list) else []


def _read_parts(given: Any) -> Any:
    return [part for each in given for part in _split(each)] if isinstance(given, list) else given


def _split(given: Any) -> Iterator[Part]:
    """A part for each thing that this one holds. That may be none, or several."""
    found = {"text": given} if isinstance(given, str) else fields(given)
    kinds = {"filename": str, "mediaType": str, "metadata": dict}
    about = {name: found[name] for name, kind in kinds.items() if isinstance(found.get(name), kind)}
    held = [name for name in CONTENTS if name in found]
    if not held and isinstance(given, dict) and "data" in given:
        yield Part.model_validate(about | {"data": None})  # Here alone, null is a value.
    elif not held and found.keys() - {*kinds, "kind", "type"}:
        _warn_of(given)
    for name in [each for each in held if found[each] != ""] or held[:1]:
        part = about | {name: found[name]}
        is_older = name == "file" or (name == "data" and "kind" in found)
        try:
            yield Part.model_validate(read_part(part, "part") if is_older else part)
        except ValueError:
            _warn_of(given)


def _warn_of(part: Any) -> None:
    log.warning("A part of the reply cannot be read, and is left out: %s", quoted(str(part)))


Parts = Annotated[list[Part], BeforeValidator(_read_parts)]
Text = Annotated[str, BeforeValidator(str)]
# A2A 0.1 has other names for these two.
TaskId = Annotated[Text, Field(validation_alias=AliasChoices("taskId", "id"))]
ContextId = Annotated[Text, Field(validation_alias=AliasChoices("contextId", "sessionId"))]


class Lenient(WireObject):
    # Not defaults, since `to_wire` leaves those out.
    if_absent: ClassVar[Json] = {}

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        return cls.if_absent | fields(given) if isinstance(given, dict) else given

    @field_validator(*INESSENTIAL, mode="wrap", check_fields=False)
    @classmethod
    def _drop_if_odd(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(given)
        except ValueError:
            return None


class Message(Lenient, model.Message):
    if_absent: ClassVar[Json] = {"messageId": "", "role": "agent", "parts": []}
    message_id: Text
    parts: Parts  # google-adk sends messages with none, and a long answer may have thousands.
    task_id: Text | None = None
    context_id: Text | None = None

    @field_validator("role", mode="before")
    @classmethod
    def _read_role(cls, given: Any) -> Role:
        return Role.USER if str(given).upper() in ("ROLE_USER", "USER", "1") else Role.AGENT


class Artifact(Lenient, model.Artifact):
    if_absent: ClassVar[Json] = {"index": 0, "parts": []}
    artifact_id: Text = Field(validation_alias=AliasChoices("artifactId", "index"))
    parts: Parts


class Status(Lenient, model.Status):
    if_absent: ClassVar[Json] = {"state": 0}
    message: Message | None = None

    @field_validator("state", mode="before")
    @classmethod
    def _read_state(cls, given: Any) -> Any:
        name = str(given).upper().replace("-", "_").removeprefix("TASK_STATE_")
        if name.lstrip("_").isdigit():
            name = STATE_NUMBERS.get(name, "UNKNOWN")
        return State.__members__.get(STATE_ALIASES.get(name, name), given)

    @field_validator("message", mode="before")
    @classmethod
    def _read_message(cls, given: Any) -> Any:
        message = {"parts": [given]} if isinstance(given, str) else fields(given)
        return message if message.get("parts") else None


class Task(Lenient, model.Task):
    if_absent: ClassVar[Json] = {"id": "", "status": {}}
    id: Text
    context_id: ContextId = ""
    status: Status
    artifacts: list[Artifact] | None = None  # type: ignore[assignment]
    history: list[Message] | None = None  # type: ignore[assignment]

    @field_validator("artifacts", "history", mode="before")
    @classmethod
    def _number_the_objects(cls, given: Any) -> Any:
        """An artifact with no id is known by its place."""
        return [each | {"index": at} for at, each in enumerate(items_of(dict, given))] or None


class StatusUpdate(Lenient, model.StatusUpdate):
    if_absent: ClassVar[Json] = {"id": "", "status": {}}
    task_id: TaskId
    context_id: ContextId = ""
    status: Status


class ArtifactUpdate(Lenient, model.ArtifactUpdate):
    if_absent: ClassVar[Json] = {"id": "", "artifact": {}}
    task_id: TaskId
    context_id: ContextId = ""
    artifact: Artifact


EVENTS: list[type[model.Event]] = [Task, Message, StatusUpdate, ArtifactUpdate]


def read_event(result: Any) -> model.Event:
    """Raises a ValueError if the result is no task, message or update at all."""
    found = fields(result)
    if not found.keys() & {"id", "status", "parts", "artifact", "role"}:
        for shape in EVENTS:
            if shape.kind in found:
                return shape.model_validate(found[shape.kind])
    # With no wrapper to name it, an event is known by its fields.
    elif "artifact" in found:  # A2A 0.1 keeps `append` and `lastChunk` in there.
        return ArtifactUpdate.model_validate(fields(found["artifact"]) | found)
    elif "status" in found:
        return (StatusUpdate if found.keys() & {"taskId", "final"} else Task).model_validate(found)
    elif found.keys() & {"parts", "messageId"}:
        return Message.model_validate(found)
    elif found.keys() <= set(map(to_camel, Task.model_fields)):
        return Task.model_validate(found)
    raise ValueError("It holds no event.")
