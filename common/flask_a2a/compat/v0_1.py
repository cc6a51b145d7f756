"""A2A 0.1, the version of most tutorials. The client names the task, and every reply is a task."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

from ..model import (
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    as_task,
    text_of,
)
from ..mount import Mount
from ..operations import Call
from ..params import (
    NO_OPTIONS,
    SENDING,
    AliasedSendParams,
    Operation,
    SendOptions,
    SendParams,
    TaskParams,
    Webhook,
)
from ..wire import Count, Id, Json, Names, RequiredId, WireObject
from . import older
from .older import present
from .older_card import add_older_fields
from .older_dialect import OlderDialect

NEAREST_STATE = {State.REJECTED: State.FAILED, State.AUTH_REQUIRED: State.INPUT_REQUIRED}


def init_app(mount: Mount) -> None:
    mount.dialects.add(Dialect01())
    served = list(mount.dialects.served)
    if served == ["0.1"]:
        mount.interfaces.append(("JSONRPC", "0.1"))
    if "0.1" in served and "0.3" not in served:
        add_older_fields(mount, "0.1.0")


class TaskSendParams(WireObject):
    id: RequiredId
    session_id: Id | None = None
    message: older.OlderMessage
    accepted_output_modes: Names | None = None
    push_notification: older.PushConfig | None = None
    history_length: Count | None = None
    metadata: Json | None = None

    def upgrade(self) -> AliasedSendParams:
        message = self.message.upgrade()
        message.context_id = self.session_id or message.context_id
        push = self.push_notification
        options = SendOptions(
            accepted_output_modes=self.accepted_output_modes,
            history_length=self.history_length,
            task_push_notification_config=push.upgrade() if push else None,
        )
        return AliasedSendParams(
            alias=self.id, message=message, configuration=options, metadata=self.metadata
        )


class TaskPushParams(WireObject):
    id: RequiredId
    push_notification_config: older.PushConfig


class Dialect01(OlderDialect):
    version = "0.1"
    example = (
        '{"id": "task-1", "message": {"role": "user", '
        '"parts": [{"type": "text", "text": "hello"}]}}'
    )
    methods: ClassVar[dict[str, Operation]] = {
        "tasks/send": Operation.SEND,
        "tasks/sendSubscribe": Operation.STREAM,
        "tasks/get": Operation.GET,
        "tasks/cancel": Operation.CANCEL,
        "tasks/resubscribe": Operation.SUBSCRIBE,
        "tasks/pushNotification/set": Operation.SET_WEBHOOK,
        "tasks/pushNotification/get": Operation.GET_WEBHOOK,
    }

    def claims(self, call: Call) -> bool:
        """0.3 has some of the same methods. A task found by its alias is answered in 0.1."""
        if not isinstance(call.params, TaskParams):
            return False
        task = call.tasks.store.find(call.user, call.params.id)
        return task is not None and task.id != call.params.id

    def read_params(self, operation: Operation, params: Any) -> WireObject:
        if operation in SENDING:
            return self.validate(TaskSendParams, params, operation).upgrade()
        if operation is Operation.SET_WEBHOOK:
            given = self.validate(TaskPushParams, params, operation)
            return given.push_notification_config.upgrade(given.id)
        if operation is Operation.GET_WEBHOOK:
            return self.validate(older.PushParams, params, operation).upgrade()
        return super().read_params(operation, params)

    def write_result(self, operation: Operation, result: Any, known_as: str = "") -> Any:
        if isinstance(result, Webhook):
            return {"id": known_as, "pushNotificationConfig": older.write_push_config(result)}
        task = as_task(result)
        return present(
            id=known_as or task.id,
            sessionId=task.context_id,
            status=_status(task.status),
            artifacts=[_artifact(each, at) for at, each in enumerate(task.artifacts or [])] or None,
            history=[write_message(message) for message in task.history or []] or None,
            metadata=task.metadata,
        )

    def stream_writer(self, known_as: str = "") -> Callable[[Event], list[Json]]:
        positions: dict[str, int] = {}

        def artifact_event(artifact: Artifact, **flags: bool) -> Json:
            position = positions.setdefault(artifact.artifact_id, len(positions))
            return {"id": known_as, "artifact": _artifact(artifact, position) | flags}

        def write(event: Event) -> list[Json]:
            if isinstance(event, ArtifactUpdate):
                flags = {"append": event.append, "lastChunk": event.last_chunk}
                return [artifact_event(event.artifact, **flags)]
            if isinstance(event, StatusUpdate):
                return [{"id": known_as, "status": _status(event.status), "final": event.final}]
            # A 0.1 stream holds only updates, so a whole task goes as the updates that make it.
            task, final = as_task(event), isinstance(event, Message)
            status = {"id": known_as, "status": _status(task.status), "final": final}
            return [*map(artifact_event, task.artifacts or []), status]

        return write

    def write_params(self, operation: Operation, params: WireObject) -> Json:
        if not isinstance(params, SendParams):
            return super().write_params(operation, params)
        options = params.configuration or NO_OPTIONS
        push = options.task_push_notification_config
        return present(
            id=params.message.task_id or params.message.message_id,  # The same in a resend.
            sessionId=params.message.context_id,
            message=write_message(params.message),
            acceptedOutputModes=options.accepted_output_modes,
            pushNotification=older.write_push_config(push) if push else None,
            historyLength=options.history_length,
            metadata=params.metadata,
        )


def as_text(parts: list[Part]) -> str:
    """The text parts or, for want of any, the others as JSON."""
    if any(part.text is not None for part in parts):
        return text_of(parts)
    values = (part.data if part.is_data else part.to_wire() for part in parts)
    return "\n".join(json.dumps(value, ensure_ascii=False) for value in values)


def write_message(message: Message) -> Json:
    parts = [older.write_part(part, "type") for part in message.parts]
    return present(role=message.role.value, parts=parts, metadata=message.metadata)


def _artifact(artifact: Artifact, position: int) -> Json:
    return present(
        name=artifact.name,
        description=artifact.description,
        parts=[older.write_part(part, "type") for part in artifact.parts],
        index=position,
        metadata=artifact.metadata,
    )


def _status(status: Status) -> Json:
    state = NEAREST_STATE.get(status.state, status.state)
    message = write_message(status.message) if status.message else None
    return present(state=state.value, message=message, timestamp=status.timestamp)
