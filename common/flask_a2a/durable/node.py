"""A node is one process's share in an agent's work: its connection, its slots and its threads.

None of those survives a server's fork, so a node is made on first use and never at import.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from ..settings import Settings
from . import chunks, poller, queries, schema
from .background import Background
from .chunks import ChunkWriter
from .database import Database
from .queues import LocalQueue, Queue
from .recovery import Recovery
from .runner import Runner
from .sqlite import SQLite
from .store import Store
from .turn import Assignment, DurableTurn


def database_class(settings: Settings) -> Callable[[str], Database]:
    if not settings.on_postgresql:
        return SQLite
    from .postgres import PostgreSQL  # It needs an extra.

    return PostgreSQL


def queue_class(settings: Settings) -> Callable[[Runner], Queue]:
    if not settings.broker_url:
        return LocalQueue
    from .celery import CeleryQueue  # It needs an extra.

    return CeleryQueue


def open_database(settings: Settings) -> Database:
    with ExitStack() as on_error:
        database = database_class(settings)(settings.database_url)
        on_error.callback(database.close)
        schema.prepare(database)
        on_error.pop_all()
    return database


class Node:
    def __init__(
        self,
        agent: str,
        settings: Settings,
        new_turn: Callable[[ChunkWriter, Assignment], DurableTurn],
        sender: object,
    ) -> None:
        self.store = Store(open_database(settings), agent, settings.lease_seconds)
        self.background = Background()
        self._chunk_writer = ChunkWriter(self.store)
        self.runner = Runner(self.store, settings, partial(new_turn, self._chunk_writer), sender)
        self.queue = queue_class(settings)(self.runner)
        self.runner.on_slot_freed = self.queue.slot_freed
        self.runner.on_queued_again = self.queue.put

    def start(self) -> None:
        """Each group of jobs has a thread, so that a slow broker or purge cannot cost a lease."""
        settings, repeat = self.runner.settings, self.background.repeat
        news, writer = self.store.poller, self._chunk_writer
        repeat(poller.POLL_SECONDS, news.poll, name="poller", when=news.has_work)
        repeat(chunks.SECONDS_BETWEEN_COMMITS, writer.flush, name="chunks", when=writer.has_work)
        seconds = min(settings.lease_seconds / 4, 1)
        repeat(seconds, Recovery(self.runner).check)
        repeat(seconds, self.queue.tend, partial(queries.purge, self.store, settings.keep_tasks))

    def check_health(self) -> None:
        self.store.check_writable()
        self.runner.refuse_if_stuck(most=self.runner.settings.max_concurrent_tasks)
        self.queue.check_health()

    def close(self) -> None:
        """For a node whose runner has closed."""
        self.queue.close()
        self.background.close()
        self.store.database.close()
