"""One agent's logs, in a database that other processes may share.

A process has one SqlLog for each task that it is using, so its own appends wake that task's
followers at once, as in the core. The poller tells them of the appends of other processes.
"""

import logging
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn
from weakref import WeakValueDictionary

from pydantic import ValidationError

from ..core.errors import Fault, ProtocolError
from ..core.log import QUIET_SECONDS, Stream, TaskSoFar
from ..core.model import (
    INTERRUPTED,
    ArtifactUpdate,
    Event,
    Message,
    State,
    StatusUpdate,
    Task,
    agent_message,
)
from ..core.wire import Json, new_id
from . import notices, summaries
from .appends import Append, Appender, RowLog
from .database import BATCH, LONGEST_OUTAGE_SECONDS, Database, OutcomeUnknown, StoreUnavailable
from .poller import Poller

logger = logging.getLogger(__name__)

EVENT_TYPES: dict[str, type[Event]] = {
    shape.kind: shape for shape in (Task, Message, StatusUpdate, ArtifactUpdate)
}
SHUTTING_DOWN = "The server is shutting down."
PURGED = "The task ended, and was purged before all of it was read (A2A_KEEP_TASKS)."


class TaskRow(NamedTuple):
    """A task's row, as it was when it was read. `seq` numbers its latest event."""

    state: State
    id: str
    owner: str
    context_id: str
    alias: str | None
    skill_id: str
    seq: int
    created_at: float
    status_at: str


class Store:
    def __init__(self, database: Database, agent: str, lease_seconds: float) -> None:
        self.database, self.agent = database, agent
        self.commit = Appender(database, agent, lease_seconds).commit
        self.poller = Poller(database)
        self.is_in_grace = self.is_stopped = False  # Followers learn of a shutdown from these.
        self._in_use: WeakValueDictionary[str, SqlLog] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._down_since: float | None = None

    def new_log(self, owner: str, context_id: str, skill_id: str, alias: str | None) -> "SqlLog":
        """Nothing is stored until its first append."""
        log = SqlLog(self, new_id(), context_id, skill_id, owner)
        log.alias = alias
        with self._lock:
            self._in_use[log.id] = log
        return log

    def log_of(self, row: TaskRow) -> "SqlLog":
        with self._lock:
            if not (log := self._in_use.get(row.id)):
                log = SqlLog(self, row.id, row.context_id, row.skill_id, row.owner)
                log.alias, log.created_at = row.alias, row.created_at
                self._in_use[row.id] = log
        log.advance(row.seq, row.state)
        return log

    def get(self, task_id: str) -> TaskRow | None:
        return next(iter(self.select("id = ?", task_id)), None)

    def find(self, owner: str, name: str) -> TaskRow | None:
        """The owner's task with this id or, failing that, the newest with this alias."""
        by_alias = "owner = ? AND alias = ? ORDER BY id DESC LIMIT 1"
        rows = self.select("owner = ? AND id = ?", owner, name) or self.select(
            by_alias, owner, name
        )
        return next(iter(rows), None)

    def select(self, condition: str, *values: object) -> list[TaskRow]:
        """This agent's tasks that meet an SQL condition."""
        sql = f"""SELECT state, id, owner, context_id, alias, skill, seq, created_at, status_at
            FROM tasks WHERE agent = ? AND {condition}"""
        rows = self.database.query(sql, self.agent, *values)
        return [TaskRow(State(state), *others) for state, *others in rows]

    def check_writable(self) -> None:
        """Raises unless a write succeeds. A store that is full or locked still reads."""
        self._down_since = self._down_since or time.monotonic()
        sql = "UPDATE store_format SET checked_at = ?"
        self.database.write(lambda execute: execute(sql, time.time()))
        self._down_since = None

    @property
    def seconds_down(self) -> float:
        """For how long `check_writable` has gone without a success."""
        since = self._down_since
        return time.monotonic() - since if since else 0

    def stop_followers(self) -> None:
        self.is_stopped = True
        for log in self.poller.watched():
            with log.changed:
                log.changed.notify_all()


class SqlLog(RowLog):
    def __init__(self, store: Store, id: str, context_id: str, skill_id: str, owner: str) -> None:
        super().__init__(id, context_id, skill_id, owner)
        self.store = store

    def append(self, events: Sequence[Event], after: int | None, memory: Json | None = None) -> int:
        self.store.commit([append := Append(self, events, after, memory)])
        return append.seq

    def read(self, after: int = 0, without: Sequence[str] = (), limit: int = 2**31) -> list[Event]:
        """The stored events after this one, less the kinds of event in `without`."""
        wanted = "task = ? AND seq > ?" + " AND kind <> ?" * len(without)
        sql = f"SELECT kind, body FROM events WHERE {wanted} ORDER BY seq LIMIT ?"
        rows = self.store.database.query(sql, self.id, after, *without, limit)
        return [self._read_event(kind, body) for kind, body in rows]

    def _read_event(self, kind: str, body: str) -> Event:
        try:
            return EVENT_TYPES[kind].model_validate_json(body)
        except (ValidationError, KeyError):  # One damaged row must not spoil a whole list.
            logger.warning("An event of task %s cannot be read as it was stored", self.id)
            return agent_message(notices.UNREADABLE, self.id, self.context_id)

    def add_up(self, without: Sequence[str] = ()) -> TaskSoFar:
        """What the kinds of event in `without` hold may be left out."""
        if self.seq < summaries.LONG_LOG:
            return TaskSoFar(self.id, self.context_id, self.read(0, without) if self.seq else ())
        so_far = summaries.load(self.store.database, self, without)
        if self.seq - so_far.seq >= summaries.LONG_LOG:
            return self._summarize(summaries.load(self.store.database, self) if without else so_far)
        for event in self.read(so_far.seq, without):
            so_far.add(event)
        return so_far

    def _summarize(self, so_far: TaskSoFar) -> TaskSoFar:
        """A reader who has to go far beyond the summary leaves a newer one for the next."""
        last = self.seq
        while so_far.seq < last and (events := self.read(so_far.seq, limit=BATCH)):
            for event in events:
                so_far.add(event)
        # A read must not wait for a write, since the store may be locked.
        arguments = self.store.database, so_far.task(), so_far.seq
        threading.Thread(target=summaries.save, args=arguments, daemon=True).start()
        return so_far

    def follow(self, after: int, until: Collection[State]) -> Stream:
        self.store.poller.watch(self)
        try:
            yield from super().follow(after, until)
        finally:
            self.store.poller.unwatch(self)

    def _wait(self, after: int) -> Sequence[Event]:
        store = self.store
        with self.changed:
            self.changed.wait_for(lambda: self.seq > after or store.is_stopped, QUIET_SECONDS)
            if events := self._at_hand(after):
                return events
        try:
            if self.seq > after:
                return self.read(after, limit=BATCH) or _purged()
        except StoreUnavailable:
            time.sleep(0 if store.is_stopped else 0.5)
        self._check_for_hope()
        return ()

    def _check_for_hope(self) -> None:
        """Raises if a follower who has heard nothing might otherwise wait for ever."""
        store = self.store
        if store.is_stopped or (store.is_in_grace and self.state in INTERRUPTED):
            raise OutcomeUnknown(SHUTTING_DOWN, self.id)
        if store.seconds_down > LONGEST_OUTAGE_SECONDS:
            raise OutcomeUnknown("The task store is unavailable.", self.id)
        with suppress(StoreUnavailable):
            if not store.seconds_down and not store.get(self.id):
                _purged()


def _purged() -> NoReturn:
    raise ProtocolError(Fault.TASK_NOT_FOUND, PURGED)
