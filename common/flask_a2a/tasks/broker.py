"""Moves skills to worker processes, through Celery.

A broker's message holds only a task's id. The worker claims the task in the store, so a message
that arrives twice runs once, and one that is lost can safely be sent again.
"""

import logging
import threading
import time
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from ..settings import missing_extra
from .database import StoreUnavailable
from .run import Run
from .runner import Runner
from .store import Record

try:
    import redis  # noqa: F401 (Celery would miss it only at the first message.)
    from celery import Celery
except ImportError:
    raise missing_extra("celery", "A2A_BROKER_URL") from None

log = logging.getLogger(__name__)

JOB = "flask_a2a.run"
LONGEST_RESEND_WAIT = 300
HAND_BACK_SECONDS = 0.5
TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 2}


def celery_app(url: str) -> Celery:
    celery = Celery("flask_a2a", set_as_current=False)
    celery.conf.update(
        # Not broker_url, which another program's CELERY_BROKER_URL would override.
        broker_read_url=url,
        broker_write_url=url,
        task_ignore_result=True,
        task_publish_retry=False,
        # Acknowledging to Redis fails while it is down, and a full worker then stays full for ever.
        broker_transport_options={"max_retries": 0, "ack_emulation": False, **TIMEOUTS},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        # A worker takes no more messages than it can run, and leaves the rest to others.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    return celery


def queue_name(agent: str) -> str:
    return f"flask-a2a.{agent.encode().hex()}"


class BrokerRunner(Runner):
    """Leaves every task to a worker. Only a skill with task=False still runs where it is asked."""

    runs_tasks_here = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._celery = celery_app(self.settings.broker_url or "")
        self._ended: WeakKeyDictionary[Run, threading.Event] = WeakKeyDictionary()

    @property
    def busy(self) -> bool:
        """On a web node, the grace period is for callers whose tasks run on a worker."""
        return super().busy or self.store.watcher.watching

    def queued(self, task: Record) -> None:
        self._publish(task)

    def take_queued(self) -> None:
        """Publishes again whatever has waited past its lease, less often the longer it waits."""
        now = time.time()
        for task in self.store.select("state = 'submitted' AND lease_until < ? LIMIT 500", now):
            if not self._publish(task):
                return
            wait = max(self.settings.lease_seconds, min(now - task.created_at, LONGEST_RESEND_WAIT))
            with self.store.database.transaction() as execute:
                sql = "UPDATE tasks SET lease_until = ? WHERE id = ? AND seq = ?"
                execute(sql, now + wait, task.id, task.seq)

    def work_on(self, task_id: str) -> None:
        """In a worker: runs the task that a message names, and returns when the turn is over."""
        with suppress(StoreUnavailable):
            for task in self.store.select("id = ? AND state = 'submitted'", task_id):
                if not self.reserve():
                    # To wait for a slot would hold a thread that the worker's other agents need.
                    time.sleep(HAND_BACK_SECONDS)
                    self._publish(task)
                elif run := self.claim(task):
                    self._ended.setdefault(run, threading.Event()).wait()

    def release(self, run: Run | None = None) -> None:
        super().release(run)
        if run:
            self._ended.setdefault(run, threading.Event()).set()

    def _publish(self, task: Record) -> bool:
        agent = self.store.agent
        try:
            self._celery.send_task(JOB, [agent, task.id], queue=queue_name(agent))
        except Exception as error:  # The task is stored, so its caller must not get an error.
            log.warning("The broker is unavailable, so task %s waits: %s", task.id, error)
            return False
        return True
