"""A2A 0.3, which 0.2 clients read too. Each object is tagged with its "kind"."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from pydantic import TypeAdapter, ValidationError

from ..core.wire import Json
from ..web import methods
from ..web.dialect import Mismatch
from ..web.mount import Mount
from . import older
from .older import OlderDialect, an_object, present
from .older_card import add_older_fields

BOOLEAN = TypeAdapter(bool)


def install(mount: Mount) -> None:
    mount.dialects.add(Dialect03())
    mount.list_interface("JSONRPC", "0.3")
    if "0.3" in mount.dialects.served:
        add_older_fields(mount, "0.3.0")


class Dialect03(OlderDialect):
    version = "0.3"
    example = (
        '{"message": {"messageId": "1", "role": "user", '
        '"parts": [{"kind": "text", "text": "hello"}]}}'
    )
    method_names: ClassVar[Mapping[str, str]] = {
        "message/send": methods.SEND,
        "message/stream": methods.STREAM,
        "tasks/get": methods.GET,
        "tasks/cancel": methods.CANCEL,
        "tasks/resubscribe": methods.SUBSCRIBE,
        "tasks/pushNotificationConfig/set": methods.SET_WEBHOOK,
        "tasks/pushNotificationConfig/get": methods.GET_WEBHOOK,
        "tasks/pushNotificationConfig/list": methods.LIST_WEBHOOKS,
        "tasks/pushNotificationConfig/delete": methods.DELETE_WEBHOOK,
        "agent/getAuthenticatedExtendedCard": methods.EXTENDED_CARD,
    }

    def read_params(self, method: str, params: Any) -> Any:
        given = an_object(params, "params")
        if method in methods.SENDING:
            message = older.read_message(given.get("message"), "message", needs_id=True)
            options = read_options(given.get("configuration", {}), "pushNotificationConfig")
            return given | {"message": message, "configuration": options}
        if method == methods.SET_WEBHOOK:
            path = "pushNotificationConfig"
            return older.read_push_config(given.get(path), path) | {"taskId": given.get("taskId")}
        return older.read_push_params(given) if method in methods.ABOUT_WEBHOOKS else given

    def write_result(self, method: str, result: Json, known_as: str = "") -> Any:
        match method:
            case methods.SEND:
                return _event(method, result)
            case methods.GET | methods.CANCEL:
                return _task(result)
            case methods.SET_WEBHOOK | methods.GET_WEBHOOK:
                return _webhook(result)
            case methods.LIST_WEBHOOKS:
                return [_webhook(webhook) for webhook in result["configs"]]
        return result or None

    def stream_writer(self, method: str, known_as: str = "") -> Callable[[Json], list[Json]]:
        return lambda event: [_event(method, event)]

    def write_params(self, method: str, params: Json) -> Json:
        if method not in methods.SENDING:
            return params
        # 0.2 requires the modes. An empty list means any.
        options: Json = {"acceptedOutputModes": []} | write_options(
            params, "pushNotificationConfig"
        )
        return params | {"message": _message(params["message"]), "configuration": options}


def read_options(configuration: Any, webhook_field: str, blocks_unasked: bool = True) -> Json:
    given = an_object(configuration, "configuration")
    try:
        blocking = BOOLEAN.validate_python(given.get("blocking", blocks_unasked))
    except ValidationError:
        raise Mismatch("configuration.blocking must be true or false") from None
    options = {name: given.get(name) for name in ("acceptedOutputModes", "historyLength")}
    if webhook_field in given:
        webhook = older.read_push_config(given[webhook_field], f"configuration.{webhook_field}")
        options["taskPushNotificationConfig"] = webhook
    return options | {"returnImmediately": not blocking}


def write_options(params: Json, webhook_field: str) -> Json:
    options = dict(params.get("configuration", {}))
    options["blocking"] = not options.pop("returnImmediately", False)
    if webhook := options.pop("taskPushNotificationConfig", None):
        options[webhook_field] = older.write_push_config(webhook)
    return options


def _event(method: str, event: Json) -> Json:
    match event:
        case {"message": message}:
            return _message(message)
        case {"statusUpdate": update}:
            changes = {"status": _status(update), "final": older.is_final(method, update)}
            return {"kind": "status-update", **update, **changes}
        case {"artifactUpdate": update}:
            changes = {"artifact": _with_parts(update["artifact"]), **older.write_flags(update)}
            return {"kind": "artifact-update", **update, **changes}
    return _task(event["task"])


def _task(task: Json) -> Json:
    artifacts = [_with_parts(artifact) for artifact in task.get("artifacts", [])]
    history = [_message(message) for message in task.get("history", [])]
    lists = present(artifacts=artifacts or None, history=history or None)
    return {"kind": "task", **task, "status": _status(task), **lists}


def _status(holder: Json) -> Json:
    status: Json = holder["status"]
    said = {"message": _message(status["message"])} if "message" in status else {}
    return status | {"state": older.state_of(holder).value, **said}


def _message(message: Json) -> Json:
    return {"kind": "message", **_with_parts(message), "role": older.write_role(message)}


def _with_parts(holder: Json) -> Json:
    return holder | {"parts": older.write_parts(holder, "kind")}


def _webhook(webhook: Json) -> Json:
    return {"taskId": webhook["taskId"], "pushNotificationConfig": older.write_push_config(webhook)}
