"""Delivers a task's events to its webhooks: in order, at least once, and across restarts.

Each webhook follows the log with a stored cursor. A process takes a webhook by moving its `due`
time ahead, and keeps it only while that value is the one that it wrote.
"""

import logging
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from ..protocol import jsontext
from ..protocol.dialects import DIALECTS
from ..protocol.fields import Json
from ..protocol.fold import Fold
from ..protocol.model import FINAL, Event, Task
from ..protocol.operations import Webhook
from ..settings import Settings
from .database import StoreUnavailable
from .store import IS_FINAL, Record, Store
from .webhooks import is_allowed

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
TIMEOUTS = (4, 10)  # Seconds to connect, and to be answered.
HOLD_SECONDS = sum(TIMEOUTS) + 1
RETRY_WAITS = (0.5, 1, 2, 4, 8, 16, 32, 64)
MAX_DELIVERIES = 512
MAX_DELIVERIES_TO_ONE_URL = 16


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


class Past:
    """A task as it stood after each event. The log is read only for a version that sends that."""

    def __init__(self, store: Store, task: Record) -> None:
        self._store = store
        self._so_far = Fold(task.id, task.context_id)

    @cached_property
    def _events(self) -> list[Event]:
        return self._store.events(self._so_far.task_id)

    def task(self, seq: int) -> Task:
        for event in self._events[self._so_far.count : seq]:
            self._so_far.add(event)
        return self._so_far.task()


class Pusher:
    def __init__(self, store: Store, settings: Settings, stopped: threading.Event) -> None:
        self.store = store
        self.settings = settings
        self._stopped = stopped
        self._sending_to: dict[tuple[str, str], str] = {}

    def start(self) -> None:
        threading.Thread(target=self._poll, name="a2a-push", daemon=True).start()

    def _poll(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            try:
                with suppress(StoreUnavailable):
                    for cursor in self._behind():
                        self._take(cursor)
            except Exception:
                log.exception("Looking for webhooks to deliver failed, and will be tried again")

    def _behind(self) -> list[Cursor]:
        # CROSS JOIN tells SQLite to start from the few webhooks, and not from the many tasks.
        sql = f"""SELECT task, webhooks.id, version, config, delivered, failures, due
            FROM webhooks CROSS JOIN tasks WHERE tasks.id = task
            AND due <= ? AND agent = ? AND (delivered < seq OR {IS_FINAL}) ORDER BY due"""
        return [
            Cursor(*row) for row in self.store.database.query(sql, time.time(), self.store.agent)
        ]

    def _take(self, cursor: Cursor) -> None:
        """Gives each webhook a thread, but no one receiver enough of them to hold up the rest."""
        url = Webhook.model_validate_json(cursor.config).url.partition("?")[0]
        sending = self._sending_to.copy()
        crowded = list(sending.values()).count(url) >= MAX_DELIVERIES_TO_ONE_URL
        if crowded or len(sending) >= MAX_DELIVERIES or (cursor.task, cursor.id) in sending:
            return
        if self._save(cursor, time.time() + HOLD_SECONDS):
            self._sending_to[cursor.task, cursor.id] = url
            threading.Thread(target=self._deliver, args=[cursor], daemon=True).start()

    def _deliver(self, cursor: Cursor) -> None:
        try:
            with suppress(StoreUnavailable), closing(HTTPAdapter()) as http:
                self._catch_up(cursor, http)
        finally:
            del self._sending_to[cursor.task, cursor.id]

    def _catch_up(self, cursor: Cursor, http: HTTPAdapter) -> None:
        [task] = self.store.select("id = ?", cursor.task)
        events = self.store.events(task.id, after=cursor.delivered)
        past, last = Past(self.store, task), cursor.delivered + len(events)
        for seq, event in enumerate(events, cursor.delivered + 1):
            dialect = DIALECTS[cursor.version]
            payload = dialect.write_push(event, partial(past.task, seq), task.alias or task.id)
            if payload is None:
                continue
            if not self._post(http, cursor, payload):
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
        self._save(cursor, None if task.state in FINAL else time.time())

    def _post(self, http: HTTPAdapter, cursor: Cursor, payload: Json) -> bool:
        webhook = Webhook.model_validate_json(cursor.config)
        headers = {"Content-Type": DIALECTS[cursor.version].push_media_type}
        if webhook.token:
            headers["X-A2A-Notification-Token"] = webhook.token
        if (given := webhook.authentication) and given.credentials:
            headers["Authorization"] = f"{given.scheme} {given.credentials}"
        problem = "its host is no longer in A2A_PUSH_HOSTS"
        if is_allowed(webhook.url, self.settings.push_hosts):
            try:
                request = requests.Request(
                    "POST", webhook.url, headers, data=jsontext.write(payload)
                )
                # Unlike a session, an adapter follows no redirect and lends no .netrc password.
                with http.send(request.prepare(), stream=True, timeout=TIMEOUTS) as reply:
                    if 200 <= reply.status_code < 300:
                        return True
                    problem = f"HTTP {reply.status_code}"
            except (OSError, ValueError) as error:
                problem = type(error).__name__  # Its text holds the URL, which may be a secret.
        host = urlsplit(webhook.url).netloc
        log.warning("A webhook of task %s at %s failed: %s", cursor.task, host, problem)
        return False

    def _save(self, cursor: Cursor, due: float | None) -> bool:
        """Returns False if the webhook was deleted, or another process has taken it."""
        with self.store.database.transaction() as execute:
            kept = execute(
                """UPDATE webhooks SET delivered = ?, failures = ?, due = ?
                WHERE task = ? AND id = ? AND due = ? RETURNING version, config""",
                *(cursor.delivered, cursor.failures, due, cursor.task, cursor.id, cursor.due),
            )
        if kept:
            cursor.due, (cursor.version, cursor.config) = due, kept[0]
        return bool(kept)
