"""What a caller can ask for in A2A 1.0, with each operation's parameters and result."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator, Field

from .model import Message, Task, WireState
from .wire import Count, HeaderValue, Id, Json, Names, RequiredId, WireObject, Word


class Operation(Word):
    """Each version has its own name for these. operations.py says what each one does."""

    SEND = "send"
    STREAM = "stream"
    GET = "get"
    LIST = "list_tasks"
    CANCEL = "cancel"
    SUBSCRIBE = "subscribe"
    SET_WEBHOOK = "set_webhook"
    GET_WEBHOOK = "get_webhook"
    LIST_WEBHOOKS = "list_webhooks"
    DELETE_WEBHOOK = "delete_webhook"
    EXTENDED_CARD = "extended_card"


SENDING = frozenset({Operation.SEND, Operation.STREAM})
STREAMING = frozenset({Operation.STREAM, Operation.SUBSCRIBE})
DEFAULT_WEBHOOK_ID = "default"


class WebhookCredentials(WireObject):
    scheme: Annotated[HeaderValue, Field(min_length=1)]
    credentials: HeaderValue | None = None


class Webhook(WireObject):
    """The spec's TaskPushNotificationConfig: where to post a task's events."""

    id: Id | None = None
    task_id: Id | None = None
    url: str = Field(max_length=2048)
    token: HeaderValue | None = None
    authentication: WebhookCredentials | None = None


class SendOptions(WireObject):
    accepted_output_modes: Names | None = None
    return_immediately: bool | None = None
    history_length: Count | None = None
    task_push_notification_config: Webhook | None = None


NO_OPTIONS = SendOptions.model_construct()


class SendParams(WireObject):
    message: Message
    configuration: SendOptions | None = None
    metadata: Json | None = None


class AliasedSendParams(SendParams):
    """A send from a client that names its own tasks. The name becomes the task's alias."""

    alias: str


class TaskParams(WireObject):
    id: RequiredId
    history_length: Count | None = None


def _is_a_time(value: object) -> object:
    # pydantic would read a bare "2026" as seconds since 1970.
    if isinstance(value, datetime) or re.search(r":\d\d(\.\d+)?([Zz]|[+-][\d:]+)$", str(value)):
        return value
    raise ValueError("must be a time such as 2026-01-31T09:00:00Z (in a URL, write + as %2B)")


class ListParams(WireObject):
    context_id: Id | None = None
    status: WireState | None = None
    status_timestamp_after: Annotated[AwareDatetime, BeforeValidator(_is_a_time)] | None = None
    page_size: Annotated[int, Field(ge=1, le=100)] | None = None
    page_token: Id | None = None
    history_length: Count | None = None
    include_artifacts: bool | None = None


class WebhookParams(WireObject):
    task_id: RequiredId
    id: Id | None = None


class TaskPage(WireObject):
    tasks: list[Task]
    next_page_token: str
    page_size: int
    total_size: int


class WebhookList(WireObject):
    configs: list[Webhook]


PARAMS: dict[Operation, type[WireObject]] = {
    Operation.SEND: SendParams,
    Operation.STREAM: SendParams,
    Operation.GET: TaskParams,
    Operation.LIST: ListParams,
    Operation.CANCEL: TaskParams,
    Operation.SUBSCRIBE: TaskParams,
    Operation.SET_WEBHOOK: Webhook,
    Operation.GET_WEBHOOK: WebhookParams,
    Operation.LIST_WEBHOOKS: WebhookParams,
    Operation.DELETE_WEBHOOK: WebhookParams,
    Operation.EXTENDED_CARD: WireObject,
}
