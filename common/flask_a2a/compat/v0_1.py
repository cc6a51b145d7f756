"""A2A 0.1, the version of most tutorials. The client names the task, and every reply is a task."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from ..core import rpc
from ..core.model import State, TaskParams
from ..core.wire import Json
from ..durable.tasks import DurableTasks, UsersCall
from ..web import methods
from ..web.mount import Mount
from . import older
from .older import OlderDialect, an_object, present
from .older_card import add_older_fields

NEAREST_STATE = {State.REJECTED: State.FAILED, State.AUTH_REQUIRED: State.INPUT_REQUIRED}
OPTIONS = ("acceptedOutputModes", "historyLength")  # Later versions have a configuration for them.


def install(mount: Mount) -> None:
    mount.dialects.add(Dialect01())
    served = list(mount.dialects.served)
    if served == ["0.1"]:
        mount.list_interface("JSONRPC", "0.1")
    if "0.1" in served and "0.3" not in served:
        add_older_fields(mount, "0.1.0")


class Dialect01(OlderDialect):
    version = "0.1"
    example = (
        '{"id": "task-1", "message": {"role": "user", '
        '"parts": [{"type": "text", "text": "hello"}]}}'
    )
    method_names: ClassVar[Mapping[str, str]] = {
        "tasks/send": methods.SEND,
        "tasks/sendSubscribe": methods.STREAM,
        "tasks/get": methods.GET,
        "tasks/cancel": methods.CANCEL,
        "tasks/resubscribe": methods.SUBSCRIBE,
        "tasks/pushNotification/set": methods.SET_WEBHOOK,
        "tasks/pushNotification/get": methods.GET_WEBHOOK,
    }
    field_names: ClassVar[Mapping[str, str]] = {
        **OlderDialect.field_names,
        r"message\.contextId": "sessionId",
        r"configuration\.": "",
    }

    def read_params(self, method: str, params: Any) -> Any:
        given = an_object(params, "params")
        if method in methods.SENDING:
            return _read_send(given)
        if method == methods.SET_WEBHOOK:
            path = "pushNotificationConfig"
            task_id = older.read_push_params(given)["taskId"]
            return older.read_push_config(given.get(path), path) | {"taskId": task_id}
        return older.read_push_params(given) if method == methods.GET_WEBHOOK else given

    def alias_in(self, method: str, params: Any) -> str | None:
        return str(params["id"]) if method in methods.SENDING else None

    def claims(self, tasks: DurableTasks, call: UsersCall) -> bool:
        """0.3 has some of the same methods. A task found by its alias is answered in 0.1."""
        log = tasks.find(call, call.params.id)
        return log is not None and log.id != call.params.id

    def write_result(self, method: str, result: Json, known_as: str = "") -> Any:
        if method in methods.ABOUT_WEBHOOKS:
            return {"id": known_as, "pushNotificationConfig": older.write_push_config(result)}
        task = older.as_task(result)
        artifacts = [_artifact(each, at) for at, each in enumerate(task.get("artifacts", []))]
        return present(
            id=known_as or task["id"],
            sessionId=task.get("contextId", ""),
            status=_status(task),
            artifacts=artifacts or None,
            history=[write_message(message) for message in task.get("history", [])] or None,
        )

    def stream_writer(self, method: str, known_as: str = "") -> Callable[[Json], list[Json]]:
        positions: dict[str, int] = {}

        def artifact_event(artifact: Json, **flags: bool) -> Json:
            position = positions.setdefault(artifact["artifactId"], len(positions))
            return {"id": known_as, "artifact": _artifact(artifact, position) | flags}

        def write(event: Json) -> list[Json]:
            if update := event.get("artifactUpdate"):
                return [artifact_event(update["artifact"], **older.write_flags(update))]
            if update := event.get("statusUpdate"):
                final = older.is_final(method, update)
                return [{"id": known_as, "status": _status(update), "final": final}]
            # A 0.1 stream holds only updates, so a whole task goes as the updates that make it.
            task = older.as_task(event)
            status = {"id": known_as, "status": _status(task), "final": "message" in event}
            return [*map(artifact_event, task.get("artifacts", [])), status]

        return write

    def write_params(self, method: str, params: Json) -> Json:
        if method not in methods.SENDING:
            return params
        message, options = params["message"], params.get("configuration", {})
        webhook = options.get("taskPushNotificationConfig")
        return present(
            id=message.get("taskId") or message["messageId"],  # The same in a resend.
            sessionId=message.get("contextId"),
            message=write_message(message),
            pushNotification=older.write_push_config(webhook) if webhook else None,
            metadata=params.get("metadata"),
            **{name: options.get(name) for name in OPTIONS},
        )


def _read_send(given: Json) -> Json:
    rpc.validate(TaskParams, present(id=given.get("id")))  # The name that becomes its alias.
    message = older.read_message(given.get("message"), "message")
    if given.get("sessionId", "") != "":
        message["contextId"] = given["sessionId"]
    options = {name: given.get(name) for name in OPTIONS}
    if "pushNotification" in given:
        webhook = older.read_push_config(given["pushNotification"], "pushNotification")
        options["taskPushNotificationConfig"] = webhook
    return {"message": message, "configuration": options, "metadata": given.get("metadata")}


def as_text(*holders: Json) -> str:
    """The text parts of messages or artifacts or, for want of any, their other parts as JSON."""
    parts = [part for holder in holders for part in holder["parts"]]
    if texts := [part["text"] for part in parts if "text" in part]:
        return "\n".join(texts)
    return "\n".join(json.dumps(part.get("data", part), ensure_ascii=False) for part in parts)


def write_message(message: Json) -> Json:
    parts = older.write_parts(message, "type")
    return present(role=older.write_role(message), parts=parts, metadata=message.get("metadata"))


def _artifact(artifact: Json, position: int) -> Json:
    about = {name: artifact.get(name) for name in ("name", "description", "metadata")}
    return present(**about, parts=older.write_parts(artifact, "type"), index=position)


def _status(holder: Json) -> Json:
    status: Json = holder["status"]
    state = older.state_of(holder)
    said = {"message": write_message(status["message"])} if "message" in status else {}
    return status | {"state": NEAREST_STATE.get(state, state).value, **said}
