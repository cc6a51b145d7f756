"""Reads a reply that its dialect refuses, so that an odd piece never hides the answer.

The model is strict, because it also guards what the server takes. Other servers' replies may be:

- any valid ProtoJSON, which allows snake_case, null for an absent field, and enums as numbers;
- over our own limits, or without fields that nobody needs;
- in another version than the one that they were asked in.
"""

import logging
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from ..compat.older import fields as fields
from ..compat.older import read_part
from ..core.errors import quoted
from ..core.model import (
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    Role,
    State,
    Status,
    StatusUpdate,
    Task,
)
from ..core.wire import Json
from ..durable.store import EVENT_TYPES
from ..web.dialect import Mismatch

STATE_NUMBERS = {
    1: State.SUBMITTED,
    2: State.WORKING,
    3: State.COMPLETED,
    4: State.FAILED,
    5: State.CANCELED,
    6: State.INPUT_REQUIRED,
    7: State.REJECTED,
    8: State.AUTH_REQUIRED,
}
STATE_NAMES = {**State.__members__, "CANCELLED": State.CANCELED, "UNKNOWN": State.UNSPECIFIED}
USER_SPELLINGS = ("ROLE_USER", "USER", "1")
TASK_FIELDS = {to_camel(name) for name in Task.model_fields}
CONTENTS = ("text", "raw", "url", "data", "file")

log = logging.getLogger(__package__)
Kind = TypeVar("Kind")


def read_event(result: Any) -> Event:
    """Raises a ValueError if the result is no task, message or update at all."""
    found, kind = fields(result), None
    if not found.keys() & {"id", "status", "parts", "artifact", "role"}:
        kind = next((each for each in EVENT_TYPES if isinstance(found.get(each), dict)), None)
        if not kind:
            raise ValueError("It holds no event.")
        found = fields(found[kind])
    kind = kind or _kind_of(found)
    if kind == "message":
        return _message(found)
    task_id = str(found.get("taskId", found.get("id", "")))
    context_id = str(found.get("contextId", found.get("sessionId", "")))
    if kind == "statusUpdate":
        return StatusUpdate(task_id=task_id, context_id=context_id, status=_status(found))
    if kind == "artifactUpdate":
        artifact = fields(found.get("artifact"))
        flags = artifact | found  # A2A 0.1 keeps them in the artifact.
        return ArtifactUpdate(
            task_id=task_id,
            context_id=context_id,
            artifact=_artifact(artifact, artifact.get("index", 0)),
            append=flags.get("append", False),
            last_chunk=flags.get("lastChunk", False),
        )
    artifacts = items_of(dict, found.get("artifacts"))
    return Task(
        id=task_id,
        context_id=context_id,
        status=_status(found),
        artifacts=[_artifact(fields(each), at) for at, each in enumerate(artifacts)] or None,
        history=[_message(fields(each)) for each in items_of(dict, found.get("history"))] or None,
        metadata=_if(dict, found.get("metadata")),
    )


def items_of(kind: type, values: Any) -> list[Any]:
    """The items of one kind, from a field that ought to be a list of them."""
    return [each for each in values if isinstance(each, kind)] if isinstance(values, list) else []


def _if(kind: type[Kind], value: Any) -> Kind | None:
    return value if isinstance(value, kind) else None


def _kind_of(found: Json) -> str:
    """For an event with no wrapper to name it."""
    if "artifact" in found:
        return "artifactUpdate"
    if "status" in found:
        return "statusUpdate" if "taskId" in found or "final" in found else "task"
    if "parts" in found or "messageId" in found:
        return "message"
    if "id" in found and found.keys() <= TASK_FIELDS:
        return "task"
    raise ValueError("It holds no event.")


def _status(holder: Json) -> Status:
    if not isinstance(holder.get("status", {}), dict):
        raise ValueError("Its status is no object.")
    found = fields(holder.get("status"))
    said = found.get("message")
    message = _message({"parts": [{"text": said}]} if isinstance(said, str) else fields(said))
    return Status(
        state=_state(found.get("state", 0)),
        message=message if message.parts else None,
        timestamp=_if(str, found.get("timestamp")),
    )


def _state(given: Any) -> State:
    name = str(given).upper().replace("-", "_").removeprefix("TASK_STATE_")
    if name.lstrip("_").isdigit():
        return STATE_NUMBERS.get(int(given), State.UNSPECIFIED)
    if name not in STATE_NAMES:
        raise ValueError("Its state is not one of A2A's.")
    return STATE_NAMES[name]


def _message(found: Json) -> Message:
    # Not validated: google-adk sends messages with no parts, and a long answer has thousands.
    return Message.model_construct(
        message_id=str(found.get("messageId", "")),
        role=Role.USER if str(found.get("role")).upper() in USER_SPELLINGS else Role.AGENT,
        parts=_parts(found),
        task_id=_if(str, found.get("taskId")),
        context_id=_if(str, found.get("contextId")),
        metadata=_if(dict, found.get("metadata")),
        extensions=items_of(str, found.get("extensions")) or None,
        reference_task_ids=items_of(str, found.get("referenceTaskIds")) or None,
    )


def _artifact(found: Json, position: int) -> Artifact:
    return Artifact.model_construct(
        artifact_id=str(found.get("artifactId", position)),
        name=_if(str, found.get("name")),
        description=_if(str, found.get("description")),
        parts=_parts(found),
        metadata=_if(dict, found.get("metadata")),
        extensions=items_of(str, found.get("extensions")) or None,
    )


def _parts(holder: Json) -> list[Part]:
    given = holder.get("parts", [])
    if not isinstance(given, list):
        raise ValueError("Its parts are no list.")
    return [part for each in given for part in _contents(each)]


def _contents(given: Any) -> Iterator[Part]:
    """A part for each thing that this one holds. That may be none, or several."""
    found = {"text": given} if isinstance(given, str) else fields(given)
    about = {
        "filename": _if(str, found.get("filename")),
        "mediaType": _if(str, found.get("mediaType")),
        "metadata": _if(dict, found.get("metadata")),
    }
    held = [name for name in CONTENTS if name in found]
    if not held and isinstance(given, dict) and "data" in given:
        yield Part.model_validate(about | {"data": None})  # Here alone, null is a value.
    elif not held and found.keys() - {*about, "kind", "type"}:
        _warn_of(given)
    for name in [each for each in held if found[each] != ""] or held[:1]:
        content = about | {name: found[name]}
        try:
            if name == "file" or (name == "data" and "kind" in found):
                yield Part.model_validate(read_part(content, "part"))
            else:
                yield Part.model_validate(content)
        except (ValidationError, Mismatch):
            _warn_of(given)


def _warn_of(part: Any) -> None:
    log.warning("A part of the reply cannot be read, and is left out: %s", quoted(str(part)))
