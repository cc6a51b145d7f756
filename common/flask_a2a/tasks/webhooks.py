"""The webhooks that callers register on their tasks. push.py delivers to them."""

from collections.abc import Collection
from urllib.parse import urlsplit

from ..protocol.errors import Fault, ProtocolError, quoted
from ..protocol.fields import new_id
from ..protocol.operations import DEFAULT_WEBHOOK_ID, Webhook, WebhookList, WebhookParams
from ..settings import Settings
from .database import Execute
from .store import Record, Store


class Webhooks:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings

    def set_webhook(self, user: str, webhook: Webhook, version: str) -> Webhook:
        self.check(webhook)
        if not webhook.task_id:
            raise ProtocolError(Fault.INVALID_PARAMS, "taskId is required.")
        task = self.store.require(user, webhook.task_id)
        webhook.id = webhook.id or new_id()
        with self.store.database.transaction() as execute:
            return _without_credentials(self.save(execute, task, webhook, version))

    def list_webhooks(self, user: str, params: WebhookParams) -> WebhookList:
        self._require_push()
        task = self.store.require(user, params.task_id)
        sql = "SELECT config FROM webhooks WHERE task = ? ORDER BY id"
        stored = (
            Webhook.model_validate_json(c) for (c,) in self.store.database.query(sql, task.id)
        )
        return WebhookList(configs=[_without_credentials(webhook) for webhook in stored])

    def get_webhook(self, user: str, params: WebhookParams) -> Webhook:
        """The webhook with that id or, if none is given, the task's first."""
        for webhook in self.list_webhooks(user, params).configs:
            if not params.id or webhook.id == params.id:
                return webhook
        named = f" {quoted(params.id)}" if params.id else ""
        raise ProtocolError(Fault.TASK_NOT_FOUND, f"The task has no push config{named}.")

    def delete_webhook(self, user: str, params: WebhookParams) -> None:
        self._require_push()
        if not params.id:
            raise ProtocolError(Fault.INVALID_PARAMS, "Give the id of the push config to delete.")
        task = self.store.require(user, params.task_id)
        with self.store.database.transaction() as execute:
            execute("DELETE FROM webhooks WHERE task = ? AND id = ?", task.id, params.id)

    def check(self, webhook: Webhook) -> None:
        self._require_push()
        if not is_allowed(webhook.url, self.settings.push_hosts):
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                "The webhook's url must be a plain http or https URL, with no user name, "
                "on a host that this agent lists in A2A_PUSH_HOSTS.",
            )

    def save(self, execute: Execute, task: Record, webhook: Webhook, version: str) -> Webhook:
        """Stores a webhook, to be sent the events that follow those that `task` has seen."""
        # Clients repeat a nameless webhook with every message, and it must not fire twice.
        ids = {"id": webhook.id or DEFAULT_WEBHOOK_ID, "task_id": task.id}
        webhook = webhook.model_copy(update=ids)
        # Locks the task, so that two requests cannot both take the last place.
        execute("UPDATE tasks SET seq = seq WHERE id = ?", task.id)
        sql = "SELECT count(*) FROM webhooks WHERE task = ? AND id <> ?"
        if execute(sql, task.id, webhook.id)[0][0] >= (limit := self.settings.max_webhooks):
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                f"A task has at most {limit} webhooks (A2A_MAX_WEBHOOKS). Delete one first.",
            )
        execute(
            """INSERT INTO webhooks VALUES (?, ?, ?, ?, ?, 0, 0) ON CONFLICT (task, id)
            DO UPDATE SET version = excluded.version, config = excluded.config, failures = 0""",
            *(task.id, webhook.id, version, webhook.to_json(), task.seq),
        )
        return webhook

    def _require_push(self) -> None:
        if not self.settings.push_hosts:
            raise ProtocolError(
                Fault.PUSH_NOTIFICATION_NOT_SUPPORTED,
                "Push notifications are off. To turn them on, list the hosts that webhooks may "
                "go to in the agent's A2A_PUSH_HOSTS.",
            )


def is_allowed(url: str, hosts: Collection[str]) -> bool:
    """Whether the URL's authority is, to the letter, a listed host or host:port.

    Parsers disagree over user names, backslashes and escapes. None of those can match a host.
    """
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return False
    host = parts.netloc.lower().removesuffix(f":{port}")
    plain = url.isprintable() and url.lower().startswith(("http://", "https://"))
    return plain and (host in hosts or f"{host}:{port}" in hosts)


def _without_credentials(webhook: Webhook) -> Webhook:
    if not webhook.authentication:
        return webhook
    scheme_alone = webhook.authentication.model_copy(update={"credentials": None})
    return webhook.model_copy(update={"authentication": scheme_alone})
