"""Moves skills to worker processes, through Celery.

A broker's message holds only a task's id. The worker claims the task in the store, so a message
that arrives twice runs once, and one that is lost can safely be sent again.
"""

import logging
import time
from typing import Any

from ..settings import missing_extra
from .runner import Runner
from .store import Record

try:
    from celery import Celery
    from kombu.exceptions import OperationalError
except ImportError:
    raise missing_extra("celery", "A2A_BROKER_URL") from None

log = logging.getLogger(__name__)

JOB = "flask_a2a.run"
LONGEST_RESEND_WAIT = 300


def celery_app(url: str) -> Celery:
    celery = Celery("flask_a2a", broker=url, set_as_current=False)
    celery.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options={"max_retries": 0, "socket_connect_timeout": 2},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_prefetch_multiplier=1,
        worker_hijack_root_logger=False,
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
        while not self.reserve():
            if self.closing:
                return
            time.sleep(0.05)
        try:
            waiting = self.store.select("id = ? AND state = 'submitted'", task_id)
        except BaseException:
            self.release()
            raise
        if not waiting:
            self.release()
        elif run := self.claim(waiting[0]):
            while run in self.runs:
                time.sleep(0.01)

    def _publish(self, task: Record) -> bool:
        agent = self.store.agent
        try:
            self._celery.send_task(JOB, [agent, task.id], queue=queue_name(agent))
        except OperationalError as error:
            log.warning("The broker is unavailable, so task %s waits: %s", task.id, error)
            return False
        return True
