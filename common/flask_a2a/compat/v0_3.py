"""A2A 0.3, which 0.2 clients read too. Each object is tagged with its "kind"."""

from typing import Any, ClassVar

from ..model import Artifact, ArtifactUpdate, Event, Message, Status, StatusUpdate, Task
from ..mount import Mount
from ..params import (
    NO_OPTIONS,
    SENDING,
    Operation,
    SendOptions,
    SendParams,
    Webhook,
    WebhookList,
)
from ..wire import Count, Json, Names, RequiredId, WireObject
from . import older
from .older import present
from .older_card import add_older_fields
from .older_dialect import OlderDialect


def init_app(mount: Mount) -> None:
    mount.dialects.add(Dialect03())
    mount.interfaces.append(("JSONRPC", "0.3"))
    if "0.3" in mount.dialects.served:
        add_older_fields(mount, "0.3.0")


class SentMessage(older.OlderMessage):
    message_id: RequiredId


class Configuration(WireObject):
    accepted_output_modes: Names | None = None
    blocking: bool | None = None
    history_length: Count | None = None
    push_notification_config: older.PushConfig | None = None


class MessageSendParams(WireObject):
    message: SentMessage
    configuration: Configuration | None = None
    metadata: Json | None = None

    def upgrade(self) -> SendParams:
        given = self.configuration or Configuration()
        push = given.push_notification_config
        options = SendOptions(
            accepted_output_modes=given.accepted_output_modes,
            return_immediately=given.blocking is False,
            history_length=given.history_length,
            task_push_notification_config=push.upgrade() if push else None,
        )
        message = self.message.upgrade()
        return SendParams(message=message, configuration=options, metadata=self.metadata)


class SetPushParams(WireObject):
    task_id: RequiredId
    push_notification_config: older.PushConfig


class Dialect03(OlderDialect):
    version = "0.3"
    example = (
        '{"message": {"messageId": "1", "role": "user", '
        '"parts": [{"kind": "text", "text": "hello"}]}}'
    )
    methods: ClassVar[dict[str, Operation]] = {
        "message/send": Operation.SEND,
        "message/stream": Operation.STREAM,
        "tasks/get": Operation.GET,
        "tasks/cancel": Operation.CANCEL,
        "tasks/resubscribe": Operation.SUBSCRIBE,
        "tasks/pushNotificationConfig/set": Operation.SET_WEBHOOK,
        "tasks/pushNotificationConfig/get": Operation.GET_WEBHOOK,
        "tasks/pushNotificationConfig/list": Operation.LIST_WEBHOOKS,
        "tasks/pushNotificationConfig/delete": Operation.DELETE_WEBHOOK,
        "agent/getAuthenticatedExtendedCard": Operation.EXTENDED_CARD,
    }

    def read_params(self, operation: Operation, params: Any) -> WireObject:
        if operation in SENDING:
            return self.validate(MessageSendParams, params, operation).upgrade()
        if operation is Operation.SET_WEBHOOK:
            given = self.validate(SetPushParams, params, operation)
            return given.push_notification_config.upgrade(given.task_id)
        if operation in (Operation.GET_WEBHOOK, Operation.LIST_WEBHOOKS, Operation.DELETE_WEBHOOK):
            return self.validate(older.PushParams, params, operation).upgrade()
        return super().read_params(operation, params)

    def write_result(self, operation: Operation, result: Any, known_as: str = "") -> Any:
        match result:
            case Task() | Message():
                return self.write_event(result)
            case Webhook():
                return _webhook(result)
            case WebhookList():
                return [_webhook(webhook) for webhook in result.configs]
        return result

    def write_event(self, event: Event) -> Json:
        match event:
            case Message():
                return _message(event)
            case Task():
                return present(
                    kind="task",
                    id=event.id,
                    contextId=event.context_id,
                    status=_status(event.status),
                    artifacts=[_artifact(each) for each in event.artifacts or []] or None,
                    history=[_message(each) for each in event.history or []] or None,
                    metadata=event.metadata,
                )
            case StatusUpdate():
                update = {"status": _status(event.status), "final": event.final}
                return {"kind": "status-update", **older.write_ids(event), **update}
            case ArtifactUpdate():
                flags = {"append": event.append, "lastChunk": event.last_chunk}
                update = {"artifact": _artifact(event.artifact), **flags}
                return {"kind": "artifact-update", **older.write_ids(event), **update}

    def write_params(self, operation: Operation, params: WireObject) -> Json:
        if not isinstance(params, SendParams):
            return super().write_params(operation, params)
        options = params.configuration or NO_OPTIONS
        push = options.task_push_notification_config
        configuration = present(
            # 0.2 requires the field. Empty means anything.
            acceptedOutputModes=options.accepted_output_modes or [],
            blocking=not options.return_immediately,
            historyLength=options.history_length,
            pushNotificationConfig=older.write_push_config(push) if push else None,
        )
        message = _message(params.message)
        return present(message=message, configuration=configuration, metadata=params.metadata)


def _message(message: Message) -> Json:
    parts = [older.write_part(part, "kind") for part in message.parts]
    return {"kind": "message", **message.to_wire(), "role": message.role.value, "parts": parts}


def _artifact(artifact: Artifact) -> Json:
    return artifact.to_wire() | {"parts": [older.write_part(p, "kind") for p in artifact.parts]}


def _status(status: Status) -> Json:
    message = _message(status.message) if status.message else None
    return present(state=status.state.value, message=message, timestamp=status.timestamp)


def _webhook(webhook: Webhook) -> Json:
    return {"taskId": webhook.task_id, "pushNotificationConfig": older.write_push_config(webhook)}
