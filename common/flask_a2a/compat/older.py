"""What A2A 0.1 to 0.3 have in common. A `read_*` gives the JSON of 1.0, and a `write_*` takes it.

Only the fields that differ are moved, one by one: a blanket rename would reach into users' data.
Whatever is the same as in 1.0 is passed on unchecked, for 1.0's model to judge.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from pydantic.alias_generators import to_camel

from ..core.model import MAX_PARTS, TERMINAL, TURN_OVER, State, TaskParams
from ..core.rpc import validate
from ..core.wire import Json, new_id, timestamp
from ..web import methods
from ..web.dialect import Dialect, Mismatch

# Older data parts hold only objects. The official SDKs wrap any other value, and mark it so.
WRAPPED = "data_part_compat"
FILE_FIELDS = {"name": "filename", "mimeType": "mediaType", "bytes": "raw", "uri": "url"}
STATES = {f"TASK_STATE_{state.name}": state for state in State}
ROLES = {"user": "ROLE_USER", "agent": "ROLE_AGENT"}


class OlderDialect(Dialect):
    push_media_type = "application/json"
    refused_in_a_stream = (methods.SUBSCRIBE,)
    field_names: ClassVar[Mapping[str, str]] = {
        rf"\]\.{newer}\b": f"].file.{older}" for older, newer in FILE_FIELDS.items()
    } | {r"authentication\.scheme\b": "authentication.schemes[0]"}

    def write_push(self, event: Json, task: Callable[[], Json], known_as: str) -> Json | None:
        """Before 1.0, a webhook is sent the whole task at each change of status."""
        if "statusUpdate" not in event:
            return None
        return dict(self.write_result(methods.GET, task(), known_as))

    def read_result(self, result: Any) -> Any:
        found = an_object(result, "result")
        if "parts" in found:  # Events are told apart by their fields, because 0.1 has no "kind".
            return {"message": read_message(found, "message")}
        task_id = found.get("taskId", found.get("id"))
        context = present(contextId=found.get("contextId", found.get("sessionId")))
        if "artifact" in found:
            given = an_object(found["artifact"], "artifact")  # 0.1 keeps the two flags in there.
            flags = {
                name: found.get(name) or given.get(name, False) for name in ("append", "lastChunk")
            }
            artifact = _read_artifact(given, given.get("index", 0))
            return {"artifactUpdate": {"taskId": task_id, **context, "artifact": artifact, **flags}}
        status = _read_status(found.get("status"))
        if "final" in result or "taskId" in result or "id" not in found:
            return {"statusUpdate": {"taskId": task_id, **context, "status": status}}
        artifacts = [_read_artifact(each, at) for at, each in enumerate(_list(found, "artifacts"))]
        history = [read_message(each, "history") for each in _list(found, "history")]
        lists = {"artifacts": artifacts or None, "history": history or None}
        return {"task": found | {"id": task_id, **context, "status": status, **lists}}


def fields(value: Any) -> Json:
    """An object's own fields, in camelCase and less the nulls. What they hold is left alone."""
    given = value.items() if isinstance(value, dict) else ()
    return {
        to_camel(name) if "_" in name else name: each for name, each in given if each is not None
    }


def present(**given: Any) -> Json:
    """An object of those fields that have a value."""
    return {name: value for name, value in given.items() if value is not None}


def an_object(value: Any, path: str) -> Json:
    if not isinstance(value, dict):
        raise Mismatch(f"{path} {'is required' if value is None else 'must be a JSON object'}")
    return fields(value)


def _list(holder: Json, name: str) -> list[Any]:
    if not isinstance(items := holder.get(name, []), list):
        raise Mismatch(f"{name} must be a list")
    return items


# Reading.


def read_message(given: Any, path: str, needs_id: bool = False) -> Json:
    message = an_object(given, path)
    if not isinstance(role := message.get("role"), str) or role not in ROLES:
        raise Mismatch(f'{path}.role must be "user" or "agent"')
    # Too many parts are refused as they are, and at once.
    if isinstance(parts := message.get("parts"), list) and len(parts) <= MAX_PARTS:
        message["parts"] = [read_part(part, f"{path}.parts[{at}]") for at, part in enumerate(parts)]
    return ({} if needs_id else {"messageId": new_id()}) | message | {"role": ROLES[role]}


def read_part(given: Any, path: str) -> Json:
    part = an_object(given, path)
    held = [name for name in ("text", "data", "file") if name in part]
    if len(held) != 1 or part.get("kind", part.get("type", held[0])) != held[0]:
        kinds = '"text", "data" and "file"'
        raise Mismatch(f"{path} must hold exactly one of {kinds}, and be of that kind")
    read = present(text=part.get("text"), data=part.get("data"), metadata=part.get("metadata"))
    match part:
        case {"file": given_file}:
            file = an_object(given_file, f"{path}.file")
            if ("bytes" in file) == ("uri" in file):
                raise Mismatch(
                    f'{path}.file must hold exactly one of "bytes" (in base64) and "uri"'
                )
            read |= {newer: file[older] for older, newer in FILE_FIELDS.items() if older in file}
        case {"data": {"value": value}, "metadata": dict(metadata)} if metadata.get(WRAPPED):
            others = {name: each for name, each in metadata.items() if name != WRAPPED}
            read = {"data": value, **present(metadata=others or None)}
    return read


def read_push_config(given: Any, path: str) -> Json:
    config = an_object(given, path)
    # Without an id, a config is the task's only one, and setting it again replaces it.
    webhook: Json = {name: config[name] for name in ("url", "token") if name in config}
    webhook["id"] = methods.DEFAULT_WEBHOOK_ID if config.get("id", "") == "" else config["id"]
    match config.get("authentication"):
        case None | {"schemes": []}:
            return webhook
        case {"schemes": [scheme, *_]} as authentication:
            credentials = present(scheme=scheme, credentials=authentication.get("credentials"))
            return webhook | {"authentication": credentials}
    raise Mismatch(f"{path}.authentication.schemes must be a list")


def read_push_params(params: Json) -> Json:
    """For a get, a list or a delete. The task's id is `id`, which in 1.0 is the config's."""
    if not isinstance(config_id := params.get("pushNotificationConfigId"), str | None):
        raise Mismatch("pushNotificationConfigId must be a string")
    return present(taskId=validate(TaskParams, present(id=params.get("id"))).id, id=config_id)


def _read_artifact(given: Any, position: object) -> Json:
    artifact = an_object(given, "artifact")
    if "parts" in artifact:
        artifact["parts"] = [read_part(part, "artifact.parts") for part in _list(artifact, "parts")]
    return artifact | {"artifactId": artifact.get("artifactId") or str(position)}


def _read_status(given: Any) -> Json:
    status = an_object(given, "status")
    spellings = [name for name, state in STATES.items() if state.value == status.get("state")]
    if not spellings:
        raise Mismatch(f"status.state must be one of {', '.join(STATES.values())}")
    if "message" in status:
        status["message"] = read_message(status["message"], "status.message")
    return status | {"state": spellings[0]}


# Writing.


def write_parts(holder: Json, tag: str) -> list[Json]:
    """`tag` is the field that names a part's kind: "kind", or "type" in 0.1."""
    return [_write_part(part, tag) for part in holder["parts"]]


def _write_part(part: Json, tag: str) -> Json:
    metadata = part.get("metadata")
    if "text" in part:
        content = {tag: "text", "text": part["text"]}
    elif "data" not in part:
        file = {older: part[newer] for older, newer in FILE_FIELDS.items() if newer in part}
        content = {tag: "file", "file": file}
    elif isinstance(part["data"], dict):
        content = {tag: "data", "data": part["data"]}
    else:
        content = {tag: "data", "data": {"value": part["data"]}}
        metadata = {**(metadata or {}), WRAPPED: True}
    return content | present(metadata=metadata)


def write_role(message: Json) -> str:
    return str(message["role"]).removeprefix("ROLE_").lower()


def write_push_config(webhook: Json) -> Json:
    config: Json = {name: webhook[name] for name in ("id", "url", "token") if name in webhook}
    if given := webhook.get("authentication"):
        credentials = given.get("credentials")
        config["authentication"] = present(schemes=[given["scheme"]], credentials=credentials)
    return config


def write_flags(update: Json) -> Json:
    """1.0 leaves a flag out when it is false."""
    return {name: update.get(name, False) for name in ("append", "lastChunk")}


def state_of(holder: Json) -> State:
    """That of a task or a status update."""
    return STATES[holder["status"]["state"]]


def is_final(method: str, update: Json) -> bool:
    """Whether a stream closes after this status update. Only older versions say so."""
    return state_of(update) in (TERMINAL if method == methods.SUBSCRIBE else TURN_OVER)


def as_task(result: Json) -> Json:
    """For those who know no bare Message: the completed task that it amounts to."""
    if not (message := result.get("message")):
        return dict(result.get("task", result))
    artifact = {"artifactId": message["messageId"], "parts": message["parts"]}
    return {
        "id": message["messageId"],
        "contextId": message.get("contextId", ""),
        "status": {"state": "TASK_STATE_COMPLETED", "timestamp": timestamp()},
        "artifacts": [artifact | present(metadata=message.get("metadata"))],
    }
