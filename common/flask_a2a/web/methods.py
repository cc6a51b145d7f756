"""The methods of A2A 1.0, and the params of those that the core does not have."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator, Field

from ..core.model import Count, Id, RequiredId, Task, WireState
from ..core.wire import WireObject

SEND = "SendMessage"
STREAM = "SendStreamingMessage"
GET = "GetTask"
LIST = "ListTasks"
CANCEL = "CancelTask"
SUBSCRIBE = "SubscribeToTask"
SET_WEBHOOK = "CreateTaskPushNotificationConfig"
GET_WEBHOOK = "GetTaskPushNotificationConfig"
LIST_WEBHOOKS = "ListTaskPushNotificationConfigs"
DELETE_WEBHOOK = "DeleteTaskPushNotificationConfig"
EXTENDED_CARD = "GetExtendedAgentCard"

SENDING = (SEND, STREAM)
STREAMING = (STREAM, SUBSCRIBE)
ABOUT_WEBHOOKS = (SET_WEBHOOK, GET_WEBHOOK, LIST_WEBHOOKS, DELETE_WEBHOOK)
ALL = (SEND, STREAM, GET, LIST, CANCEL, SUBSCRIBE, *ABOUT_WEBHOOKS, EXTENDED_CARD)

DEFAULT_WEBHOOK_ID = "default"

HeaderValue = Annotated[str, Field(max_length=8192, pattern=r"^([!-~][ -~]*)?$")]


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


class WebhookParams(WireObject):
    task_id: RequiredId
    id: Id | None = None


class WebhookList(WireObject):
    configs: list[Webhook]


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


class TaskPage(WireObject):
    tasks: list[Task]
    next_page_token: str
    page_size: int
    total_size: int
