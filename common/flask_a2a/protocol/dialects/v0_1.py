"""A2A 0.1, the version of most tutorials. The client names the task, and every reply is a task."""

from collections.abc import Callable
from typing import Any, ClassVar

from ..fields import Count, Id, Json, Model, RequiredId, new_id, timestamp
from ..model import Artifact, ArtifactUpdate, Event, Message, State, Status, StatusUpdate, Task
from ..operations import SENDING, AliasedSendParams, Operation, SendOptions, SendParams, Webhook
from . import older
from .older import present
from .v0_3 import Dialect03

NEAREST_STATE = {State.REJECTED: State.FAILED, State.AUTH_REQUIRED: State.INPUT_REQUIRED}


class TaskSendParams(Model):
    id: RequiredId
    session_id: Id | None = None
    message: older.Message
    push_notification: older.PushConfig | None = None
    history_length: Count | None = None
    metadata: Json | None = None

    def upgrade(self) -> AliasedSendParams:
        message = self.message.upgrade()
        message.context_id = self.session_id or message.context_id
        push = self.push_notification
        options = SendOptions(
            history_length=self.history_length,
            task_push_notification_config=push.upgrade() if push else None,
        )
        return AliasedSendParams(
            alias=self.id, message=message, configuration=options, metadata=self.metadata
        )


class SetPushParams(Model):
    id: RequiredId
    push_notification_config: older.PushConfig


class Dialect01(Dialect03):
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

    def read_params(self, operation: Operation, params: Any) -> Model:
        if operation in SENDING:
            return self.validate(TaskSendParams, params, operation).upgrade()
        if operation is Operation.SET_WEBHOOK:
            given = self.validate(SetPushParams, params, operation)
            return given.push_notification_config.upgrade(given.id)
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

    def write_params(self, operation: Operation, params: Model) -> Json:
        if not isinstance(params, SendParams):
            return super().write_params(operation, params)
        options = params.options
        push = options.task_push_notification_config
        return present(
            id=params.message.task_id or new_id(),
            sessionId=params.message.context_id,
            message=write_message(params.message),
            pushNotification=older.write_push_config(push) if push else None,
            historyLength=options.history_length,
            metadata=params.metadata,
        )


def as_task(reply: Task | Message) -> Task:
    """For clients that know no bare Message: the completed task that it amounts to."""
    if isinstance(reply, Task):
        return reply
    return Task(
        id=reply.message_id,
        context_id=reply.context_id or "",
        status=Status(state=State.COMPLETED, timestamp=timestamp()),
        artifacts=[Artifact(artifact_id=reply.message_id, parts=reply.parts)],
    )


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
