"""Push notifications: a task's events are posted to the URLs that its caller registers."""

from ...background import Background
from ...database import Execute
from ...mount import Mount
from ...operations import Call
from ...params import NO_OPTIONS, SENDING, Operation
from ...store import TaskRow
from ...tasks import Tasks
from . import configs
from .delivery import POLL_SECONDS, Pusher


def init_app(mount: Mount) -> None:
    mount.operations |= {
        Operation.SET_WEBHOOK: configs.set_webhook,
        Operation.GET_WEBHOOK: configs.get_webhook,
        Operation.LIST_WEBHOOKS: configs.list_webhooks,
        Operation.DELETE_WEBHOOK: configs.delete_webhook,
    }
    mount.before_call.append(_save_with_its_message)

    def start(tasks: Tasks, background: Background) -> None:
        pusher = Pusher(tasks.store, mount.settings, mount.dialects.known)
        background.repeat(POLL_SECONDS, pusher.deliver_what_is_due)

    mount.on_start.append(start)


def _save_with_its_message(call: Call) -> None:
    """In the message's own transaction, so that no task runs without the webhook it came with."""
    if call.operation not in SENDING:
        return
    if webhook := (call.params.configuration or NO_OPTIONS).task_push_notification_config:

        def save(execute: Execute, task: TaskRow) -> None:
            configs.check_host(webhook, call.mount.settings)
            configs.save(execute, call, task, webhook)

        call.extra_writes.append(save)
