"""Delivers a task's events to its webhooks: in order, at least once, and across restarts.

Each webhook follows the log with a stored cursor. A process takes a webhook by moving its `due`
time ahead, and keeps it only while that value is the one that it wrote. It takes all that
are behind, also those that must wait for their turn, so that the next poll need not read them.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from urllib.parse import urlsplit

from ...core.log import TaskSoFar
from ...core.model import TERMINAL, Event
from ...core.rpc import write_event
from ...core.wire import Json, write_json
from ...durable.appends import IS_TERMINAL
from ...durable.database import StoreUnavailable
from ...durable.store import SqlLog, Store
from ...settings import Settings
from ...web.dialect import Dialect
from ...web.methods import Webhook
from .posting import POST_SECONDS, Poster, is_allowed, receiver_of

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
HOLD_SECONDS = POST_SECONDS + 5
RETRY_WAITS = (0.5, 1, 2, 4, 8, 16, 32, 64)
MAX_DELIVERIES = 512
MAX_DELIVERIES_TO_ONE_HOST = 64
MAX_DELIVERIES_TO_ONE_URL = 16

IS_BEHIND = f"""due <= ? AND EXISTS (SELECT 1 FROM tasks
    WHERE tasks.id = task AND agent = ? AND (delivered < seq OR {IS_TERMINAL}))"""


@dataclass
class Cursor:
    """A webhook's row."""

    task: str
    id: str
    version: str
    config: str
    delivered: int
    failures: int
    due: float | None

    def __post_init__(self) -> None:
        self.key = self.task, self.id
        self.url = Webhook.model_validate_json(self.config).url.partition("?")[0]
        self.host = receiver_of(self.url)


class Past:
    """A task as it stood after each event. The log is read only for a version that sends that."""

    def __init__(self, log: SqlLog) -> None:
        self._log = log
        self._so_far = TaskSoFar(log.id, log.context_id)

    @cached_property
    def _events(self) -> list[Event]:
        return self._log.read()

    def task(self, seq: int) -> Json:
        for event in self._events[self._so_far.seq : seq]:
            self._so_far.add(event)
        return self._so_far.task().to_wire()


class Pusher:
    def __init__(self, store: Store, settings: Settings, dialects: Mapping[str, Dialect]) -> None:
        self.store = store
        self.settings = settings
        self._dialects = dialects
        self._poster = Poster()
        self._waiting: dict[tuple[str, str], Cursor] = {}
        self._sending: dict[tuple[str, str], Cursor] = {}
        self._one_has_ended = False

    def deliver_what_is_due(self) -> None:
        now = time.time()
        with suppress(StoreUnavailable):
            if (taken := self._take_those_behind(now)) or self._one_has_ended:
                self._one_has_ended = False
                self._waiting |= {cursor.key: cursor for cursor in taken}
                self._start_deliveries(now)

    def _take_those_behind(self, now: float) -> list[Cursor]:
        database, agent = self.store.database, self.store.agent
        if not database.query(f"SELECT 1 FROM webhooks WHERE {IS_BEHIND} LIMIT 1", now, agent):
            return []
        sql = f"""UPDATE webhooks SET due = ? WHERE {IS_BEHIND}
            RETURNING task, id, version, config, delivered, failures, due"""
        rows = database.write(lambda execute: execute(sql, now + HOLD_SECONDS, now, agent))
        return sorted((Cursor(*row) for row in rows), key=lambda each: (each.failures, each.task))

    def _start_deliveries(self, now: float) -> None:
        """Gives each webhook a thread, but no one receiver enough of them to hold up the rest."""
        sending = self._sending.copy()
        to_host = Counter(cursor.host for cursor in sending.values())
        to_url = Counter(cursor.url for cursor in sending.values())
        for cursor in list(self._waiting.values()):
            if len(sending) >= MAX_DELIVERIES:
                return
            if (cursor.due or 0) <= now:  # It was deleted, or another process has taken it.
                del self._waiting[cursor.key]
            elif (
                to_host[cursor.host] < MAX_DELIVERIES_TO_ONE_HOST
                and to_url[cursor.url] < MAX_DELIVERIES_TO_ONE_URL
                and cursor.key not in sending
            ):
                to_host[cursor.host] += 1
                to_url[cursor.url] += 1
                sending[cursor.key] = self._sending[cursor.key] = self._waiting.pop(cursor.key)
                try:
                    threading.Thread(target=self._deliver, args=[cursor], daemon=True).start()
                except RuntimeError:  # There is no thread to be had. It is taken again later.
                    del self._sending[cursor.key]
                    raise

    def _deliver(self, cursor: Cursor) -> None:
        try:
            with suppress(StoreUnavailable):
                # While it waited, its hold ran down, and it may have been replaced or deleted.
                if self._save(cursor, time.time() + HOLD_SECONDS):
                    self._catch_up(cursor)
        finally:
            del self._sending[cursor.key]
            self._one_has_ended = True

    def _catch_up(self, cursor: Cursor) -> None:
        if not (task := self.store.get(cursor.task)):
            return
        task_log = self.store.log_of(task)
        events = task_log.read(after=cursor.delivered)
        past, last = Past(task_log), cursor.delivered + len(events)
        for seq, event in enumerate(events, cursor.delivered + 1):
            write_push = self._dialects[cursor.version].write_push
            payload = write_push(write_event(event), partial(past.task, seq), task.alias or task.id)
            if payload is None:
                continue
            if not self._post(cursor, payload):
                if cursor.failures < len(RETRY_WAITS):
                    cursor.failures += 1
                    self._save(cursor, time.time() + RETRY_WAITS[cursor.failures - 1])
                    return
                log.warning("Gave up on a webhook of task %s, up to event %d", task.id, last)
                break
            cursor.delivered, cursor.failures = seq, 0
            if not self._save(cursor, time.time() + HOLD_SECONDS):
                return
        cursor.delivered, cursor.failures = last, 0
        self._save(cursor, None if task.state in TERMINAL else time.time())

    def _post(self, cursor: Cursor, payload: Json) -> bool:
        webhook = Webhook.model_validate_json(cursor.config)
        headers = {"Content-Type": self._dialects[cursor.version].push_media_type}
        if webhook.token:
            headers["X-A2A-Notification-Token"] = webhook.token
        if (given := webhook.authentication) and given.credentials:
            headers["Authorization"] = f"{given.scheme} {given.credentials}"
        problem: str | None = "its host is no longer in A2A_PUSH_HOSTS"
        if is_allowed(webhook.url, self.settings.push_hosts):
            problem = self._poster.post(webhook.url, headers, write_json(payload))
        if problem:
            host = urlsplit(webhook.url).netloc
            log.warning("A webhook of task %s at %s failed: %s", cursor.task, host, problem)
        return not problem

    def _save(self, cursor: Cursor, due: float | None) -> bool:
        """Returns False if the webhook was deleted, or another process has taken it."""
        sql = """UPDATE webhooks SET delivered = ?, failures = ?, due = ?
            WHERE task = ? AND id = ? AND due = ? RETURNING version, config"""
        values = (cursor.delivered, cursor.failures, due, cursor.task, cursor.id, cursor.due)
        kept = self.store.database.write(lambda execute: execute(sql, *values))
        if kept:
            cursor.due, (cursor.version, cursor.config) = due, kept[0]
        return bool(kept)
