"""The webhooks that callers register on their tasks. delivery.py posts to them."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from ...database import CommitInDoubt, Execute
from ...errors import Fault, ProtocolError, quoted
from ...operations import Call
from ...params import DEFAULT_WEBHOOK_ID, Webhook, WebhookList
from ...settings import Settings
from ...store import TaskRow
from ...wire import new_id


def set_webhook(call: Call) -> Webhook:
    webhook, store = call.params, call.tasks.store
    check_host(webhook, call.mount.settings)
    if not webhook.task_id:
        raise ProtocolError(Fault.INVALID_PARAMS, "taskId is required.")
    task = store.require(call.user, webhook.task_id)
    webhook.id = webhook.id or new_id()
    write = partial(store.database.write, lambda execute: save(execute, call, task, webhook))
    # A caller who tried again would get a second id, and each event twice.
    with suppress(CommitInDoubt):
        return _without_credentials(write())
    return _without_credentials(write())


def list_webhooks(call: Call) -> WebhookList:
    store = call.tasks.store
    task = store.require(call.user, call.params.task_id)
    rows = store.database.query("SELECT config FROM webhooks WHERE task = ? ORDER BY id", task.id)
    stored = (Webhook.model_validate_json(config) for (config,) in rows)
    return WebhookList(configs=[_without_credentials(webhook) for webhook in stored])


def get_webhook(call: Call) -> Webhook:
    """The webhook with that id or, if none is given, the task's first."""
    wanted = call.params.id
    for webhook in list_webhooks(call).configs:
        if not wanted or webhook.id == wanted:
            return webhook
    named = f" {quoted(wanted)}" if wanted else ""
    raise ProtocolError(Fault.TASK_NOT_FOUND, f"The task has no push config{named}.")


def delete_webhook(call: Call) -> None:
    if not call.params.id:
        raise ProtocolError(Fault.INVALID_PARAMS, "Give the id of the push config to delete.")
    store = call.tasks.store
    task = store.require(call.user, call.params.task_id)
    sql = "DELETE FROM webhooks WHERE task = ? AND id = ?"
    store.database.write(lambda execute: execute(sql, task.id, call.params.id))


def check_host(webhook: Webhook, settings: Settings) -> None:
    if not is_allowed(webhook.url, settings.push_hosts):
        raise ProtocolError(
            Fault.INVALID_PARAMS,
            "The webhook's url must be a plain http or https URL, with no user name, "
            "on a host that this agent lists in A2A_PUSH_HOSTS.",
        )


def save(execute: Execute, call: Call, task: TaskRow, webhook: Webhook) -> Webhook:
    """Stores a webhook, to be sent the events that follow those that `task` has seen."""
    # Clients repeat a nameless webhook with every message, and it must not fire twice.
    ids = {"id": webhook.id or DEFAULT_WEBHOOK_ID, "task_id": task.id}
    webhook = webhook.model_copy(update=ids)
    # Locks the task, so that two requests cannot both take the last place.
    execute("UPDATE tasks SET seq = seq WHERE id = ?", task.id)
    sql = "SELECT count(*) FROM webhooks WHERE task = ? AND id <> ?"
    if execute(sql, task.id, webhook.id)[0][0] >= (limit := call.mount.settings.max_webhooks):
        raise ProtocolError(
            Fault.INVALID_PARAMS,
            f"A task has at most {limit} webhooks (A2A_MAX_WEBHOOKS). Delete one first.",
        )
    execute(
        """INSERT INTO webhooks VALUES (?, ?, ?, ?, ?, 0, 0) ON CONFLICT (task, id)
        DO UPDATE SET version = excluded.version, config = excluded.config, failures = 0""",
        *(task.id, webhook.id, call.dialect.version, webhook.to_json(), task.seq),
    )
    return webhook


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
