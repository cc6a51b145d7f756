"""The requests of A2A 0.3's HTTP+JSON, as its a2a.proto defines them.

Each class reads one object, and its `upgrade` gives the 1.0 model. In a proto, 0, "" and false
cannot be told from an absent field.
"""

from typing import Any

from pydantic import AliasChoices, Field, field_validator, model_validator

from ..model import MAX_PARTS, Message, Part, Role, WireRole
from ..params import SendOptions, SendParams, Webhook
from ..wire import Base64, Count, Id, Json, Names, RequiredId, WireObject
from . import older

# Where a push config has no id, a2a-sdk writes Python's None into its name and its path.
NO_ID = "None"


class ProtoFile(WireObject):
    file_with_bytes: Base64 | None = None
    file_with_uri: str | None = None
    mime_type: str | None = None
    name: str | None = None

    @model_validator(mode="after")
    def _is_inline_or_linked(self) -> "ProtoFile":
        if (self.file_with_bytes is None) == (not self.file_with_uri):
            raise ValueError('must hold exactly one of "fileWithBytes" and "fileWithUri"')
        return self

    def upgrade(self) -> older.FileContent:
        return older.FileContent(
            bytes=self.file_with_bytes,
            uri=self.file_with_uri or None,
            mime_type=self.mime_type or None,
            name=self.name or None,
        )


class ProtoPart(WireObject):
    text: str | None = None
    file: ProtoFile | None = None
    data: Json | None = None
    metadata: Json | None = None

    @field_validator("data")
    @classmethod
    def _unwrap(cls, wrapper: Json | None) -> Any:
        if wrapper is None:
            return None
        data = wrapper.get("data", {})
        if wrapper.keys() - {"data"} or not isinstance(data, dict):
            raise ValueError('must hold an object under a second "data": {"data": {"data": {…}}}')
        return data

    @model_validator(mode="after")
    def _holds_one_thing(self) -> "ProtoPart":
        if [self.text, self.file, self.data].count(None) != 2:
            raise ValueError('must hold exactly one of "text", "data" and "file"')
        return self

    def upgrade(self) -> Part:
        file = self.file.upgrade() if self.file else None
        return older.OlderPart.model_validate(dict(self) | {"file": file}).upgrade()


class ProtoMessage(WireObject):
    message_id: RequiredId
    role: WireRole
    content: list[ProtoPart] = Field(min_length=1, max_length=MAX_PARTS)
    task_id: Id | None = None
    context_id: Id | None = None
    metadata: Json | None = None
    extensions: Names | None = None
    reference_task_ids: Names | None = None  # The proto lacks it, but the rest of 0.3 has it.

    @field_validator("role", mode="before")
    @classmethod
    def _may_be_a_number(cls, role: Any) -> Any:
        return {1: Role.USER, 2: Role.AGENT}.get(role, role) if type(role) is int else role

    def upgrade(self) -> Message:
        ids = {"task_id": self.task_id or None, "context_id": self.context_id or None}
        parts = [part.upgrade() for part in self.content]
        return Message.model_validate(dict(self) | ids | {"parts": parts})


class ProtoPushConfig(older.PushConfig):
    @field_validator("authentication", mode="before")
    @classmethod
    def _may_be_empty(cls, given: Any) -> Any:
        return None if given == {} else given


class ProtoConfiguration(WireObject):
    accepted_output_modes: Names | None = None
    blocking: bool | None = None
    history_length: Count | None = None
    push_notification: ProtoPushConfig | None = Field(
        default=None, validation_alias=AliasChoices("pushNotification", "pushNotificationConfig")
    )


class SendMessageRequest(WireObject):
    message: ProtoMessage = Field(validation_alias=AliasChoices("message", "request"))
    configuration: ProtoConfiguration | None = None
    metadata: Json | None = None

    def upgrade(self) -> SendParams:
        # A caller who will not wait cannot write "blocking": false. It sends a configuration
        # without the field. With no configuration at all, a send waits, as it does elsewhere.
        given = self.configuration or ProtoConfiguration(blocking=True)
        push = given.push_notification
        options = SendOptions(
            accepted_output_modes=given.accepted_output_modes,
            return_immediately=not given.blocking,
            history_length=given.history_length or None,
            task_push_notification_config=push.upgrade() if push else None,
        )
        message = self.message.upgrade()
        return SendParams(message=message, configuration=options, metadata=self.metadata)


class NamedPushConfig(WireObject):
    push_notification_config: ProtoPushConfig


class CreatePushConfigRequest(WireObject):
    task_id: RequiredId
    config_id: Id | None = None
    config: NamedPushConfig

    @model_validator(mode="before")
    @classmethod
    def _with_config_and_its_id(cls, body: Json) -> Json:
        """The spec's prose has the config under "config", and its proto has it as the body."""
        config = body.get("config", body)
        name = config.get("name") if isinstance(config, dict) else None
        named = str(name).partition("/pushNotificationConfigs/")[2]
        return {"config": config, "config_id": None if named == NO_ID else named} | body

    def upgrade(self) -> Webhook:
        config = self.config.push_notification_config
        config.id = config.id or self.config_id
        return config.upgrade(self.task_id)
