"""The dialect of A2A 0.3's HTTP+JSON, which is the JSON form of that version's a2a.proto.

It is nearer to 1.0 than to 0.3's JSON-RPC. A message's parts are its "content", a file and data
each have a wrapper, and "cancelled" has two l's. a2a-sdk refuses a field that the proto lacks.
"""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from ..dialect import Dialect
from ..model import (
    EVENT_KINDS,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
)
from ..params import (
    NO_OPTIONS,
    SENDING,
    Operation,
    SendParams,
    TaskPage,
    TaskParams,
    Webhook,
    WebhookList,
    WebhookParams,
)
from ..wire import Json, WireObject
from . import older
from .older import present
from .v0_3_files import FileEncoding
from .v0_3_requests import NO_ID, CreatePushConfigRequest, ProtoPart, SendMessageRequest

CANCELLED, CANCELED = "TASK_STATE_CANCELLED", "TASK_STATE_CANCELED"
# The fields of a reply that lead to parts or to a state. No other is looked into.
HOLDERS = ("task", "message", "status", "history", "artifact", "artifacts")
HOLDERS_IN_STREAMS = ("statusUpdate", "artifactUpdate", "status_update", "artifact_update")
DEEPEST_HOLDER = 3
# ProtoJSON also allows a field's name in the proto, which for these is another word.
JSON_NAMES = {"msg": "message", "update": "message"}


class ProtoDialect(Dialect):
    version = "0.3"
    example = '{"message": {"messageId": "1", "role": "ROLE_USER", "content": [{"text": "hello"}]}}'

    def __init__(self, files: FileEncoding) -> None:
        self.files = files

    def read_params(self, operation: Operation, params: Any) -> WireObject:
        if operation in SENDING:
            send = self.validate(SendMessageRequest, params, operation).upgrade()
            send.message.parts = [self._decoded(part) for part in send.message.parts]
            return send
        if operation is Operation.SET_WEBHOOK:
            return self.validate(CreatePushConfigRequest, params, operation).upgrade()
        if params.get("status") == CANCELLED:
            params = params | {"status": CANCELED}
        read = super().read_params(operation, params)
        if isinstance(read, TaskParams):
            read.history_length = read.history_length or None
        if isinstance(read, WebhookParams) and read.id == NO_ID:
            read.id = None
        return read

    def write_result(self, operation: Operation, result: Any, known_as: str = "") -> Any:
        match result:
            case Task() if operation is not Operation.SEND:
                return self._task(result)
            case TaskPage():
                return [self._task(task) for task in result.tasks]
            case Webhook():
                return _webhook(result)
            case WebhookList():
                return {"configs": [_webhook(webhook) for webhook in result.configs]}
        return super().write_result(operation, result)

    def write_event(self, event: Event) -> Json:
        match event:
            case Message():
                written = self._message(event)
            case Task():
                written = self._task(event)
            case StatusUpdate():
                update = {"status": self._status(event.status), "final": event.final}
                written = older.write_ids(event) | update
            case ArtifactUpdate():
                flags = {"append": event.append, "lastChunk": event.last_chunk}
                update = {"artifact": self._artifact(event.artifact), **flags}
                written = older.write_ids(event) | update
        return {EVENT_KINDS[type(event)]: written}

    def write_params(self, operation: Operation, params: WireObject) -> Json:
        if not isinstance(params, SendParams):
            return super().write_params(operation, params)
        options = params.configuration or NO_OPTIONS
        push = options.task_push_notification_config
        configuration = present(
            acceptedOutputModes=options.accepted_output_modes,
            blocking=not options.return_immediately,
            historyLength=options.history_length,
            pushNotification=older.write_push_config(push) if push else None,
        )
        message = self._message(params.message)
        return present(message=message, configuration=configuration, metadata=params.metadata)

    def read_event(self, result: Json) -> Event:
        return super().read_event(self.respelled(result))

    def respelled(self, reply: Any, depth: int = 0) -> Any:
        """A reply as 1.0 would write it. What is odd stays as it is, for the reader to judge."""
        if depth > DEEPEST_HOLDER or not isinstance(reply, dict | list):
            return reply
        if isinstance(reply, list):
            return [self.respelled(each, depth + 1) for each in reply]
        found = {JSON_NAMES.get(name, name): value for name, value in reply.items()}
        for name in found.keys() & {*HOLDERS, *HOLDERS_IN_STREAMS}:
            found[name] = self.respelled(found[name], depth + 1)
        if isinstance(parts := found.get("content", found.get("parts")), list):
            found["parts"] = [self._respelled_part(part) for part in parts]
        if found.get("state") == CANCELLED:
            found["state"] = CANCELED
        return found

    def _respelled_part(self, part: Any) -> Any:
        with suppress(ValidationError):
            return self._decoded(ProtoPart.model_validate(part).upgrade()).to_wire()
        return part

    def _decoded(self, part: Part) -> Part:
        if part.raw:
            part.raw = self.files.read(part.raw)
        return part

    def _task(self, task: Task) -> Json:
        return present(
            id=task.id,
            contextId=task.context_id,
            status=self._status(task.status),
            artifacts=[self._artifact(each) for each in task.artifacts or []] or None,
            history=[self._message(each) for each in task.history or []] or None,
            metadata=task.metadata,
        )

    def _status(self, status: Status) -> Json:
        state = CANCELLED if status.state is State.CANCELED else f"TASK_STATE_{status.state.name}"
        message = self._message(status.message) if status.message else None
        return present(state=state, message=message, timestamp=status.timestamp)

    def _message(self, message: Message) -> Json:
        return present(
            messageId=message.message_id,
            role=f"ROLE_{message.role.name}",
            content=[self._part(part) for part in message.parts],
            taskId=message.task_id,
            contextId=message.context_id,
            metadata=message.metadata,
            extensions=message.extensions,
        )

    def _artifact(self, artifact: Artifact) -> Json:
        return artifact.to_wire() | {"parts": [self._part(part) for part in artifact.parts]}

    def _part(self, part: Part) -> Json:
        written = older.write_part(part, "kind")
        kind = written.pop("kind")
        if kind == "data":
            written["data"] = {"data": written["data"]}
        elif kind == "file":
            written["file"] = present(
                fileWithBytes=part.raw and self.files.write(part.raw),
                fileWithUri=part.url,
                mimeType=part.media_type,
                name=part.filename,
            )
        return written


def _webhook(webhook: Webhook) -> Json:
    name = f"tasks/{webhook.task_id}/pushNotificationConfigs/{webhook.id}"
    return {"name": name, "pushNotificationConfig": older.write_push_config(webhook)}
