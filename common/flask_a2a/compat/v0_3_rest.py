"""A2A 0.3 over HTTP+JSON: the paths of 1.0 under /v1, with the JSON of that version's a2a.proto.

It is nearer to 1.0 than to 0.3's JSON-RPC. A message's parts are its "content", a file and data
each have a wrapper, and "cancelled" has two l's. a2a-sdk refuses a field that the proto lacks. In
a proto, 0, "" and false cannot be told from an absent field.

A webhook that is registered here is posted what those of 0.3's JSON-RPC are, as a2a-sdk 0.3 does.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from flask import request

from ..core.model import MAX_PARTS
from ..core.wire import Json, standard_base64
from ..web import methods
from ..web.dialect import Dialect, Mismatch
from ..web.mount import Mount
from ..web.rest import add_routes
from . import older
from .older import an_object, fields, present
from .v0_3 import read_options, write_options
from .v0_3_files import HEADER, FileEncoding

CANCELLED, CANCELED = "TASK_STATE_CANCELLED", "TASK_STATE_CANCELED"
NO_ID = (
    "None"  # Where a push config has no id, a2a-sdk writes Python's None into its name and path.
)
ROLE_NUMBERS = {1: "ROLE_USER", 2: "ROLE_AGENT"}
FILE_FIELDS = {
    "fileWithBytes": "bytes",
    "fileWithUri": "uri",
    "mimeType": "mimeType",
    "name": "name",
}
# The fields of a reply that lead to parts or to a state. No other is looked into.
HOLDERS = {"task", "message", "status", "history", "artifact", "artifacts"}
HOLDERS |= {"statusUpdate", "artifactUpdate", "status_update", "artifact_update"}
DEEPEST_HOLDER = 3
# ProtoJSON also allows a field's name in the proto, which for these is another word.
JSON_NAMES = {"msg": "message", "update": "message"}


def install(mount: Mount) -> None:
    add_routes(mount, _callers_dialect, card_path="/card", prefix="/v1")
    mount.list_interface("HTTP+JSON", "0.3")
    if "0.3" in mount.dialects.served:
        mount.card_edits.append(_add_interface)


def _add_interface(card: Json, url: str) -> None:
    # JSON-RPC is left out. a2a-sdk would take its URL from here, and ignore a caller's `card.url`.
    card.setdefault("additionalInterfaces", []).append({"url": url, "transport": "HTTP+JSON"})


def _callers_dialect(body: Any) -> "ProtoDialect":
    if HEADER in request.headers:
        return ProtoDialect(FileEncoding.named(request.headers[HEADER]))
    # a2a-sdk does not name itself. It calls with httpx, and each send has a configuration.
    is_send = isinstance(body, dict) and ("message" in body or "request" in body)
    may_be_the_sdk = not is_send or "configuration" in body
    is_httpx = request.user_agent.string.startswith("python-httpx/")
    return ProtoDialect(FileEncoding(twice=may_be_the_sdk and is_httpx))


class ProtoDialect(Dialect):
    version = "0.3"
    example = '{"message": {"messageId": "1", "role": "ROLE_USER", "content": [{"text": "hello"}]}}'
    field_names: ClassVar[Mapping[str, str]] = {
        r"message\.parts": "message.content",
        r"\]\.url": "].file.fileWithUri",
        **older.OlderDialect.field_names,
    }

    def __init__(self, files: FileEncoding) -> None:
        self.files = files

    def read_params(self, method: str, params: Any) -> Any:
        given = fields(params)
        if method in methods.SENDING:
            message = self._read_message(given.get("message", given.get("request")))
            return given | {"message": message, "configuration": _read_options(given)}
        if method == methods.SET_WEBHOOK:
            return _read_new_webhook(given)
        unset = {"historyLength": (0, "0"), "id": (NO_ID,) if "taskId" in given else ()}
        given = {name: each for name, each in given.items() if each not in unset.get(name, ())}
        return given | ({"status": CANCELED} if given.get("status") == CANCELLED else {})

    def read_result(self, result: Any, depth: int = 0) -> Any:
        """What is odd stays as it is, for the reader to judge."""
        if depth > DEEPEST_HOLDER or not isinstance(result, dict | list):
            return result
        if isinstance(result, list):
            return [self.read_result(each, depth + 1) for each in result]
        found = {JSON_NAMES.get(name, name): value for name, value in result.items()}
        for name in found.keys() & HOLDERS:
            found[name] = self.read_result(found[name], depth + 1)
        if isinstance(parts := found.get("content", found.get("parts")), list):
            found["parts"] = [self._read_part_if_it_fits(part) for part in parts]
        return found | ({"state": CANCELED} if found.get("state") == CANCELLED else {})

    def _read_message(self, given: Any) -> Json:
        message = an_object(given, "message")
        message |= {name: None for name in ("taskId", "contextId") if message.get(name) == ""}
        parts = message.pop("content", None)
        if isinstance(parts, list) and len(parts) <= MAX_PARTS:
            parts = [
                self._read_part(part, f"message.content[{at}]") for at, part in enumerate(parts)
            ]
        if type(role := message.get("role")) is int:
            message["role"] = ROLE_NUMBERS.get(role, role)
        message.pop("parts", None)
        return message | present(parts=parts)

    def _read_part_if_it_fits(self, part: Any) -> Any:
        with suppress(Mismatch):
            return self._read_part(part, "content")
        return part

    def _read_part(self, given: Any, path: str) -> Json:
        part = an_object(given, path)
        if "data" in part:
            data = part["data"].get("data", {}) if isinstance(part["data"], dict) else None
            if not isinstance(data, dict) or part["data"].keys() - {"data"}:
                shape = '{"data": {"data": {…}}}'
                raise Mismatch(f'{path}.data must hold an object under a second "data": {shape}')
            part["data"] = data
        if "file" in part:
            part["file"] = self._read_file(part["file"], f"{path}.file")
        return older.read_part(part | {"kind": None, "type": None}, path)  # A proto has neither.

    def _read_file(self, given: Any, path: str) -> Json:
        found = an_object(given, path)
        file = {name: found[proto] for proto, name in FILE_FIELDS.items() if found.get(proto)}
        if ("fileWithBytes" in found) == ("uri" in file):
            raise Mismatch(f'{path} must hold exactly one of "fileWithBytes" and "fileWithUri"')
        if "uri" in file:
            return file
        try:
            raw = standard_base64(found["fileWithBytes"])
        except (ValueError, AttributeError):
            raise Mismatch(f"{path}.fileWithBytes must be the file's bytes in base64") from None
        return file | {"bytes": raw and self.files.read(raw)}

    def write_result(self, method: str, result: Json, known_as: str = "") -> Any:
        match method:
            case methods.SEND:
                return self._event(method, result)
            case methods.GET | methods.CANCEL:
                return self._task(result)
            case methods.LIST:
                return [self._task(task) for task in result["tasks"]]
            case methods.SET_WEBHOOK | methods.GET_WEBHOOK:
                return _webhook(result)
            case methods.LIST_WEBHOOKS:
                return {"configs": [_webhook(webhook) for webhook in result["configs"]]}
        return result

    def stream_writer(self, method: str, known_as: str = "") -> Callable[[Json], list[Json]]:
        return lambda event: [self._event(method, event)]

    def write_params(self, method: str, params: Json) -> Json:
        if method not in methods.SENDING:
            return params
        options = write_options(params, "pushNotification")
        return params | {"message": self._message(params["message"]), "configuration": options}

    def _event(self, method: str, event: Json) -> Json:
        match event:
            case {"message": message}:
                return {"message": self._message(message)}
            case {"statusUpdate": update}:
                changes = {"status": self._status(update), "final": older.is_final(method, update)}
                return {"statusUpdate": update | changes}
            case {"artifactUpdate": update}:
                changes = {"artifact": self._artifact(update["artifact"])}
                return {"artifactUpdate": update | changes | older.write_flags(update)}
        return {"task": self._task(event["task"])}

    def _task(self, task: Json) -> Json:
        written = task | {"status": self._status(task)}
        written["artifacts"] = [self._artifact(each) for each in task.get("artifacts", [])] or None
        written["history"] = [self._message(each) for each in task.get("history", [])] or None
        return present(**written)

    def _status(self, holder: Json) -> Json:
        status: Json = holder["status"]
        said = {"message": self._message(status["message"])} if "message" in status else {}
        return status | said | ({"state": CANCELLED} if status["state"] == CANCELED else {})

    def _message(self, message: Json) -> Json:
        written = message | {"parts": self._parts(message)}
        written.pop("referenceTaskIds", None)
        return {"content" if name == "parts" else name: value for name, value in written.items()}

    def _artifact(self, artifact: Json) -> Json:
        return artifact | {"parts": self._parts(artifact)}

    def _parts(self, holder: Json) -> list[Json]:
        parts = older.write_parts(holder, "kind")
        for part in parts:
            if (kind := part.pop("kind")) == "data":
                part["data"] = {"data": part["data"]}
            elif kind == "file":
                file = {proto: part["file"].get(name) for proto, name in FILE_FIELDS.items()}
                raw = file["fileWithBytes"]
                part["file"] = present(**file | {"fileWithBytes": raw and self.files.write(raw)})
        return parts


def _read_options(body: Json) -> Json:
    # A caller who will not wait cannot write "blocking": false. It sends a configuration without
    # the field. With no configuration at all, a send waits, as it does elsewhere.
    given = an_object(body.get("configuration", {"blocking": True}), "configuration")
    if config := given.get("pushNotification", given.get("pushNotificationConfig")):
        given["pushNotification"] = _without_empty_fields(config)
    options = read_options(given, "pushNotification", blocks_unasked=False)
    return options | {"historyLength": options["historyLength"] or None}


def _read_new_webhook(body: Json) -> Json:
    """The spec's prose has the config under "config", and its proto has it as the body."""
    named = an_object(body.get("config", body), "config")
    in_name = str(named.get("name")).partition("/pushNotificationConfigs/")[2]
    config_id = body.get("configId", None if in_name == NO_ID else in_name)
    path = "pushNotificationConfig"
    config = {"id": config_id} | an_object(_without_empty_fields(named.get(path)), path)
    return older.read_push_config(config, path) | {"taskId": body["taskId"]}


def _without_empty_fields(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {name: value for name, value in config.items() if value not in ("", {})}


def _webhook(webhook: Json) -> Json:
    name = f"tasks/{webhook['taskId']}/pushNotificationConfigs/{webhook['id']}"
    return {"name": name, "pushNotificationConfig": older.write_push_config(webhook)}
