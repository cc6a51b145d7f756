"""The objects of A2A 0.1 to 0.3, which differ among themselves only in a few names.

Each class reads one object, and its `upgrade` gives the 1.0 model.
Fields are moved one by one: a blanket rename would reach into users' data.
"""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, model_validator

from ..model import (
    MAX_PARTS,
    Artifact,
    ArtifactUpdate,
    Message,
    Part,
    Role,
    State,
    Status,
    StatusUpdate,
    Task,
)
from ..params import DEFAULT_WEBHOOK_ID, Webhook, WebhookCredentials, WebhookParams
from ..wire import Base64, HeaderValue, Id, Json, Names, RequiredId, WireObject, new_id

# Older data parts hold only objects. The official SDKs wrap any other value, and mark it so.
WRAPPED = "data_part_compat"


class FileContent(WireObject):
    name: str | None = None
    mime_type: str | None = None
    bytes: Base64 | None = None
    uri: str | None = None

    @model_validator(mode="after")
    def _is_inline_or_linked(self) -> "FileContent":
        if (self.bytes is None) == (self.uri is None):
            raise ValueError('must hold exactly one of "bytes" (in base64) and "uri"')
        return self


class OlderPart(WireObject):
    kind: Literal["text", "data", "file"] | None = Field(
        default=None, validation_alias=AliasChoices("kind", "type")
    )
    text: str | None = None
    data: Any = None
    file: FileContent | None = None
    metadata: Json | None = None

    @model_validator(mode="after")
    def _holds_what_it_says(self) -> "OlderPart":
        held = [name for name in ("text", "data", "file") if getattr(self, name) is not None]
        if self.kind and held != [self.kind]:
            raise ValueError(f'is a {self.kind} part, so it must hold "{self.kind}" alone')
        if len(held) != 1:
            raise ValueError('must hold exactly one of "text", "data" and "file"')
        return self

    def upgrade(self) -> Part:
        if file := self.file:
            return Part(
                raw=file.bytes,
                url=file.uri,
                filename=file.name,
                media_type=file.mime_type,
                metadata=self.metadata,
            )
        if self.text is not None:
            return Part(text=self.text, metadata=self.metadata)
        metadata = dict(self.metadata or {})
        if metadata.pop(WRAPPED, False) and isinstance(self.data, dict) and "value" in self.data:
            return Part(data=self.data["value"], metadata=metadata or None)
        return Part(data=self.data, metadata=self.metadata)


class OlderMessage(WireObject):
    message_id: RequiredId = Field(default_factory=new_id)
    role: Role
    parts: list[OlderPart] = Field(min_length=1, max_length=MAX_PARTS)
    task_id: Id | None = None
    context_id: Id | None = None
    metadata: Json | None = None
    extensions: Names | None = None
    reference_task_ids: Names | None = None

    def upgrade(self) -> Message:
        parts = [part.upgrade() for part in self.parts]
        return Message.model_validate(dict(self) | {"parts": parts})


class OlderArtifact(WireObject):
    artifact_id: str | None = None
    name: str | None = None
    description: str | None = None
    parts: list[OlderPart]
    metadata: Json | None = None
    extensions: Names | None = None
    # 0.1 numbers its artifacts, and keeps these two flags here and not on the event.
    index: int | None = None
    append: bool | None = None
    last_chunk: bool | None = None

    def upgrade(self, position: int) -> Artifact:
        return Artifact(
            artifact_id=self.artifact_id or str(position),
            name=self.name,
            description=self.description,
            parts=[part.upgrade() for part in self.parts],
            metadata=self.metadata,
            extensions=self.extensions,
        )


class OlderStatus(WireObject):
    state: State
    message: OlderMessage | None = None
    timestamp: str | None = None

    def upgrade(self) -> Status:
        message = self.message.upgrade() if self.message else None
        return Status(state=self.state, message=message, timestamp=self.timestamp)


class AboutTask(WireObject):
    task_id: str = Field(validation_alias=AliasChoices("taskId", "id"))
    context_id: str | None = Field(None, validation_alias=AliasChoices("contextId", "sessionId"))


class OlderTask(AboutTask):
    status: OlderStatus
    artifacts: list[OlderArtifact] | None = None
    history: list[OlderMessage] | None = None
    metadata: Json | None = None

    def upgrade(self) -> Task:
        return Task(
            id=self.task_id,
            context_id=self.context_id or "",
            status=self.status.upgrade(),
            artifacts=[each.upgrade(at) for at, each in enumerate(self.artifacts or [])] or None,
            history=[message.upgrade() for message in self.history or []] or None,
            metadata=self.metadata,
        )


class OlderStatusUpdate(AboutTask):
    status: OlderStatus
    final: bool | None = None

    def upgrade(self) -> StatusUpdate:
        return StatusUpdate(
            task_id=self.task_id,
            context_id=self.context_id or "",
            status=self.status.upgrade(),
            final=bool(self.final),
        )


class OlderArtifactUpdate(AboutTask):
    artifact: OlderArtifact
    append: bool | None = None
    last_chunk: bool | None = None

    def upgrade(self) -> ArtifactUpdate:
        return ArtifactUpdate(
            task_id=self.task_id,
            context_id=self.context_id or "",
            artifact=self.artifact.upgrade(self.artifact.index or 0),
            append=bool(self.append or self.artifact.append),
            last_chunk=bool(self.last_chunk or self.artifact.last_chunk),
        )


class PushAuthentication(WireObject):
    schemes: list[Annotated[HeaderValue, Field(min_length=1)]] = Field(max_length=100)
    credentials: HeaderValue | None = None


class PushConfig(WireObject):
    id: Id | None = None
    url: str = Field(max_length=2048)
    token: HeaderValue | None = None
    authentication: PushAuthentication | None = None

    def upgrade(self, task_id: str | None = None) -> Webhook:
        # Without an id, a config is the task's only one, and setting it again replaces it.
        webhook = Webhook(
            id=self.id or DEFAULT_WEBHOOK_ID, task_id=task_id, url=self.url, token=self.token
        )
        if (given := self.authentication) and given.schemes:
            webhook.authentication = WebhookCredentials(
                scheme=given.schemes[0], credentials=given.credentials
            )
        return webhook


class PushParams(WireObject):
    id: RequiredId
    push_notification_config_id: Id | None = None

    def upgrade(self) -> WebhookParams:
        return WebhookParams(task_id=self.id, id=self.push_notification_config_id)


def write_part(part: Part, tag: str) -> Json:
    """`tag` is the field that names a part's kind: "kind", or "type" in 0.1."""
    content: Json
    metadata = part.metadata
    if part.text is not None:
        content = {tag: "text", "text": part.text}
    elif part.is_file:
        file = present(name=part.filename, mimeType=part.media_type, bytes=part.raw, uri=part.url)
        content = {tag: "file", "file": file}
    elif isinstance(part.data, dict):
        content = {tag: "data", "data": part.data}
    else:
        content = {tag: "data", "data": {"value": part.data}}
        metadata = {**(metadata or {}), WRAPPED: True}
    return content | present(metadata=metadata)


def write_ids(update: StatusUpdate | ArtifactUpdate) -> Json:
    return {"taskId": update.task_id, "contextId": update.context_id}


def write_push_config(webhook: Webhook) -> Json:
    config = present(id=webhook.id, url=webhook.url, token=webhook.token)
    if given := webhook.authentication:
        config["authentication"] = present(schemes=[given.scheme], credentials=given.credentials)
    return config


def present(**fields: Any) -> Json:
    """An object of those fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}
