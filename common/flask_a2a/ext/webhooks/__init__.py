"""Push notifications: the webhooks that callers register. delivery.py posts to them."""

import json
from contextlib import suppress
from functools import partial
from typing import Any

from ...core.agent import Handler
from ...core.errors import Fault, ProtocolError, quoted
from ...core.rpc import validate
from ...core.wire import new_id
from ...durable import signals
from ...durable.appends import Append
from ...durable.database import CommitInDoubt, Execute
from ...durable.node import Node
from ...durable.tasks import UsersCall
from ...web import methods
from ...web.methods import DEFAULT_WEBHOOK_ID, Webhook, WebhookList, WebhookParams
from ...web.mount import Mount
from .delivery import POLL_SECONDS, Pusher
from .posting import is_allowed


def install(mount: Mount) -> None:
    webhooks = Webhooks(mount)
    mount.methods |= {
        methods.SET_WEBHOOK: (Webhook, webhooks.set),
        methods.GET_WEBHOOK: (WebhookParams, webhooks.get),
        methods.LIST_WEBHOOKS: (WebhookParams, webhooks.list),
        methods.DELETE_WEBHOOK: (WebhookParams, webhooks.delete),
    }
    mount.wrap(methods.SENDING, webhooks.save_with_its_message)
    signals.opened.connect(webhooks.start_delivery, mount.tasks)


class Webhooks:
    def __init__(self, mount: Mount) -> None:
        self._tasks, self._settings, self._dialects = mount.tasks, mount.settings, mount.dialects

    def start_delivery(self, tasks: object, node: Node) -> None:
        pusher = Pusher(node.store, self._settings, self._dialects.known)
        node.background.repeat(POLL_SECONDS, pusher.deliver_what_is_due)

    def save_with_its_message(self, proceed: Handler, call: UsersCall) -> Any:
        """In the message's own commit, so that no task runs without the webhook it came with."""
        if (config := call.params.options.task_push_notification_config) is not None:
            webhook = validate(Webhook, config)

            def save(execute: Execute, append: Append) -> None:
                self._check_host(webhook)
                self._save(call.version, webhook, append.log.id, append.after or 0, execute)

            call.extra_writes.append(save)
        return proceed(call)

    def set(self, call: UsersCall) -> Webhook:
        self._check_host(webhook := call.params)
        if not webhook.task_id:
            raise ProtocolError(Fault.INVALID_PARAMS, "taskId is required.")
        log = self._tasks.require(call, webhook.task_id)
        webhook.id = webhook.id or new_id()
        save = partial(self._save, call.version, webhook, log.id, log.seq)
        # A caller who tried again would get a second id, and each event twice.
        with suppress(CommitInDoubt):
            return _without_credentials(self._tasks.store.database.write(save))
        return _without_credentials(self._tasks.store.database.write(save))

    def list(self, call: UsersCall) -> WebhookList:
        log = self._tasks.require(call, call.params.task_id)
        sql = "SELECT config FROM webhooks WHERE task = ? ORDER BY id"
        rows = self._tasks.store.database.query(sql, log.id)
        stored = (Webhook.model_validate_json(config) for (config,) in rows)
        return WebhookList(configs=[_without_credentials(webhook) for webhook in stored])

    def get(self, call: UsersCall) -> Webhook:
        """The webhook with that id or, if none is given, the task's first."""
        wanted = call.params.id
        for webhook in self.list(call).configs:
            if not wanted or webhook.id == wanted:
                return webhook
        named = f" {quoted(wanted)}" if wanted else ""
        raise ProtocolError(Fault.TASK_NOT_FOUND, f"The task has no push config{named}.")

    def delete(self, call: UsersCall) -> None:
        if not call.params.id:
            raise ProtocolError(Fault.INVALID_PARAMS, "Give the id of the push config to delete.")
        log = self._tasks.require(call, call.params.task_id)
        sql = "DELETE FROM webhooks WHERE task = ? AND id = ?"
        self._tasks.store.database.write(lambda execute: execute(sql, log.id, call.params.id))

    def _check_host(self, webhook: Webhook) -> None:
        if not is_allowed(webhook.url, self._settings.push_hosts):
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                "The webhook's url must be a plain http or https URL, with no user name, "
                "on a host that this agent lists in A2A_PUSH_HOSTS.",
            )

    def _save(
        self, version: str, webhook: Webhook, task_id: str, after: int, execute: Execute
    ) -> Webhook:
        """Stores a webhook, to be sent the task's events after this one."""
        # Clients repeat a nameless webhook with every message, and it must not fire twice.
        ids = {"id": webhook.id or DEFAULT_WEBHOOK_ID, "task_id": task_id}
        webhook = webhook.model_copy(update=ids)
        # Locks the task, so that two requests cannot both take the last place.
        execute("UPDATE tasks SET seq = seq WHERE id = ?", task_id)
        sql = "SELECT count(*) FROM webhooks WHERE task = ? AND id <> ?"
        if execute(sql, task_id, webhook.id)[0][0] >= (limit := self._settings.max_webhooks):
            problem = f"A task has at most {limit} webhooks (A2A_MAX_WEBHOOKS). Delete one first."
            raise ProtocolError(Fault.INVALID_PARAMS, problem)
        execute(
            """INSERT INTO webhooks VALUES (?, ?, ?, ?, ?, 0, 0) ON CONFLICT (task, id)
            DO UPDATE SET version = excluded.version, config = excluded.config, failures = 0""",
            *(task_id, webhook.id, version, json.dumps(webhook.to_wire()), after),
        )
        return webhook


def _without_credentials(webhook: Webhook) -> Webhook:
    if not webhook.authentication:
        return webhook
    scheme_alone = webhook.authentication.model_copy(update={"credentials": None})
    return webhook.model_copy(update={"authentication": scheme_alone})
