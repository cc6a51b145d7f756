"""Moves skills to worker processes, through Celery.

A broker's message holds only a task's id. The worker claims the task in the store, so a message
that arrives twice runs once, and one that is lost can safely be sent again.
"""

import logging
import math
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..core.errors import Fault, ProtocolError
from ..core.model import State
from ..settings import missing_extra
from . import queries
from .database import OutcomeUnknown, StoreUnavailable
from .queues import Queue
from .runner import Runner

try:
    import redis  # noqa: F401 (Celery would miss it only at the first message.)
    from celery import Celery
    from celery.loaders.base import BaseLoader
    from kombu.exceptions import ChannelError
except ImportError:
    raise missing_extra("celery", "A2A_BROKER_URL") from None

log = logging.getLogger(__name__)

JOB = "flask_a2a.run"
LONGEST_RESEND_WAIT = 300
HAND_BACK_SECONDS = 0.5
TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 2}


class NoConfigModule(BaseLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        return None


class OwnCelery(Celery):  # type: ignore[misc]
    """Ignores the environment, whose CELERY_* and Django variables belong to some other app."""

    backend_cls = "disabled"

    def __init__(self, url: str) -> None:
        super().__init__("flask_a2a", loader=NoConfigModule, fixups=[], set_as_current=False)
        self._url = url

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        connection = super().connection_for_write(self._url, **options)
        if not self._url.startswith("amqps:"):
            return connection
        # kombu names the URL's TLS options as redis does, but py-amqp takes them with no prefix.
        # py-amqp also checks the certificate's host name only if it is told which to expect.
        tls = {name.removeprefix("ssl_"): value for name, value in connection.ssl.items()}
        return connection.clone(ssl={"server_hostname": connection.hostname, **tls})

    connection_for_read = connection_for_write


def celery_app(url: str) -> Celery:
    celery = OwnCelery(url)
    celery.conf.update(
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
    if url.startswith(("rediss:", "amqps:")):
        # Given no TLS options, kombu turns redis's check off. Any ssl_* options in the URL replace
        # this one, and redis and py-amqp then check by default.
        celery.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return celery


def queue_name(agent: str) -> str:
    return f"flask-a2a.{agent.encode().hex()}"


class CeleryQueue(Queue):
    """Leaves every task to a worker. Only a skill with task=False still runs where it is asked."""

    takes_new_tasks = True

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._store = runner.store
        self._celery = celery_app(url := runner.settings.broker_url or "")
        self._on_redis = url.startswith("redis")
        # An AMQP broker counts a queue's consumers. Redis does not, so workers keep this key alive.
        self._worker_key = f"workers.{queue_name(self._store.agent)}"

    def put(self, task_id: str) -> None:
        self._publish(task_id)

    def tend(self) -> None:
        """Publishes again whatever has waited past its lease, less often the longer it waits."""
        now, lease = time.time(), self._runner.settings.lease_seconds
        for task in queries.lapsed(self._store, State.SUBMITTED, before=now):
            if not self._publish(task.id):
                return
            wait = max(lease, min(now - task.created_at, LONGEST_RESEND_WAIT))
            queries.extend_leases(self._store, [task.id], State.SUBMITTED, until=now + wait)

    def check_health(self) -> None:
        try:
            with self._own_channel() as channel:
                has_worker = self._has_worker(channel)
        except Exception as error:  # Each transport has errors of its own.
            # The details name hosts, so they go to the log alone.
            log.warning("The broker is unavailable: %s", error)
            cause = type(error.__cause__ or error).__name__
            problem = f"The broker is unavailable ({cause}), so tasks wait. Check A2A_BROKER_URL."
            raise ProtocolError(Fault.UNAVAILABLE, problem) from None
        if not has_worker:
            raise ProtocolError(
                Fault.UNAVAILABLE,
                f"No worker is taking the tasks of {self._store.agent!r}, so they wait. "
                "Start one with: flask-a2a worker",
            )

    def _has_worker(self, channel: Any) -> bool:
        if self._on_redis:
            return bool(channel.client.exists(self._worker_key))
        with suppress(ChannelError):  # No worker has made the queue yet.
            queue = channel.queue_declare(queue_name(self._store.agent), passive=True)
            return bool(queue.consumer_count)
        return False

    def announce_worker(self) -> None:
        """In a worker: tells /health on the web nodes that it is here. It lasts for a lease."""
        runner, settings = self._runner, self._runner.settings
        is_able = not runner.in_grace and len(runner.stuck) < settings.max_concurrent_tasks
        if self._on_redis and is_able:
            # Celery logs a broker that is down.
            with suppress(Exception), self._own_channel() as channel:
                milliseconds = math.ceil(settings.lease_seconds * 1000)
                channel.client.set(self._worker_key, 1, px=milliseconds)

    @contextmanager
    def _own_channel(self) -> Iterator[Any]:
        """Not from the pool, since sends may hold all of that while the broker hangs."""
        with self._celery.connection_for_write() as connection:
            yield connection.ensure_connection(max_retries=0).channel()

    def close(self) -> None:
        self._celery.close()

    def work_on(self, task_id: str) -> None:
        """In a worker: runs the task that a message names, and returns when the turn is over."""
        with suppress(StoreUnavailable, OutcomeUnknown):
            task = self._store.get(task_id)
            if not task or task.state is not State.SUBMITTED:
                return
            if self._runner.claim(task):
                self._runner.wait_for(task_id)
            else:
                # To wait for a slot would hold a thread that the worker's other agents need.
                time.sleep(HAND_BACK_SECONDS)
                self._publish(task_id)

    def _publish(self, task_id: str) -> bool:
        agent = self._store.agent
        try:
            self._celery.send_task(JOB, [agent, task_id], queue=queue_name(agent))
        except Exception as error:  # The task is stored, so its caller must not get an error.
            log.warning("The broker is unavailable, so task %s waits: %s", task_id, error)
            return False
        return True
