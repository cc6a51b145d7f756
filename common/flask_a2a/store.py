"""One agent's tasks, each kept as a numbered log of events.

An append is the only way that a task changes, and it has two rules:

1. A task in a terminal state takes no more events. So a skill that runs on after a cancel or a
   timeout is shut out.
2. A writer must have seen the task's latest event. So of two workers that claim a task, one wins.
"""

import logging
import math
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from pydantic import ValidationError

from . import summaries
from .database import CommitInDoubt, Database, Execute, Result, Rows, StoreUnavailable
from .errors import Fault, ProtocolError, quoted
from .model import (
    EVENT_KINDS,
    EVENT_TYPES,
    TERMINAL,
    Event,
    Part,
    State,
    Status,
    StatusUpdate,
    TaskSoFar,
    agent_message,
)
from .salvage import salvage
from .watcher import Watch, Watcher
from .wire import Json, timestamp

log = logging.getLogger(__name__)

IS_TERMINAL = f"state IN ({', '.join(sorted(repr(state.value) for state in TERMINAL))})"
CREATE = """INSERT INTO tasks (seq, lease_until, state, status_at, metadata, call_notes, memory,
        id, agent, owner, context_id, alias, skill, created_at)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING seq"""
# The two rules: not terminal, and the seq that the writer saw (or `force`).
IF_ALLOWED = f"WHERE id = ? AND NOT {IS_TERMINAL} AND (seq = ? OR ?) AND lease_until < ?"
UPDATE = f"""UPDATE tasks SET seq = seq + ?, lease_until = ?, state = ?, status_at = ?,
    metadata = ?, call_notes = ?, memory = ? {IF_ALLOWED} RETURNING seq"""
# For events that hold no status, so that a chunk does not cost by the size of the task's memory.
ADVANCE = f"UPDATE tasks SET seq = seq + ?, lease_until = ? {IF_ALLOWED} RETURNING seq"
COUNT_TASK = """INSERT INTO totals VALUES (?, ?, 1)
    ON CONFLICT (agent, owner) DO UPDATE SET stored = totals.stored + 1"""
COUNT_OUTCOME = """INSERT INTO outcomes VALUES (?, ?, ?, 1, ?) ON CONFLICT (agent, state, within)
    DO UPDATE SET tasks = outcomes.tasks + 1, seconds = outcomes.seconds + excluded.seconds"""
DURATION_BUCKETS = (0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0, math.inf)
BATCH = 500  # The most rows that one statement names, or that one step of a long job takes.


@dataclass
class TaskRow:
    """A task's row, as it was when last read or written. `seq` numbers its latest event."""

    id: str
    owner: str
    context_id: str
    alias: str | None  # The caller's own name for the task, in versions that let it give one.
    skill: str
    state: State = State.SUBMITTED
    seq: int = 0
    metadata: str = "{}"
    call_notes: str = "{}"  # What a turn must know of the call that brought its message.
    memory: str = "{}"
    created_at: float = field(default_factory=time.time)
    lease_until: float = 0.0
    status_at: str = ""

    # These are not columns. A call to a skill with task=False keeps its log here alone.
    is_stored: bool = True
    unstored_events: list[Event] = field(default_factory=list)
    last_commit_in_doubt: bool = False
    so_far: TaskSoFar | None = None  # Only while a run is writing a long log.

    def status(
        self, state: State, words: str | None = None, data: Json | None = None
    ) -> StatusUpdate:
        """The event that moves this task to `state`, with the agent's words if it has any."""
        message = agent_message(words or "", self.id, self.context_id) if words or data else None
        if message and data:
            message.parts.append(Part(data=data))
        status = Status(state=state, message=message, timestamp=timestamp())
        return StatusUpdate(task_id=self.id, context_id=self.context_id, status=status)


# More statements for an append's transaction, such as storing the webhook that came with a message.
ExtraWrite = Callable[[Execute, TaskRow], object]


@dataclass
class Append:
    """Events to add to one task's log. The first events create the task.

    `force` waives rule 2, for a cancel, a timeout or a shutdown. `if_lease_before` is a third rule,
    for failing a task unless its lease was just renewed.
    """

    task: TaskRow
    events: Sequence[Event]
    extra: Sequence[ExtraWrite] = ()
    force: bool = False
    if_lease_before: float = math.inf
    seq: int = 0  # The last event's number once it is stored. It stays 0 if a rule forbids that.

    def __post_init__(self) -> None:
        self.state, self.status_at, self.has_status = self.task.state, self.task.status_at, False
        for event in self.events:
            if isinstance(event, StatusUpdate):
                self.state, self.has_status = event.status.state, True
                self.status_at = event.status.timestamp or self.status_at
        self.bodies = [(EVENT_KINDS[type(event)], event.to_json()) for event in self.events]
        self.task_seconds = max(time.time() - self.task.created_at, 0)


class Store:
    def __init__(self, database: Database, agent: str, lease_seconds: float) -> None:
        self.database = database
        self.agent = agent
        self._lease_seconds = lease_seconds
        self._watcher = Watcher(self._latest_seqs, database.may_have_changed)
        self._unstored_lock = threading.Lock()
        self._down_since: float | None = None

    # Writing the log.

    def append(
        self,
        task: TaskRow,
        events: Sequence[Event],
        *,
        extra: Sequence[ExtraWrite] = (),
        force: bool = False,
        if_lease_before: float = math.inf,
    ) -> bool:
        """Adds events to one task. Returns False if a rule forbids it."""
        append = Append(task, events, extra, force, if_lease_before)
        if task.is_stored:
            self.append_together([append])
        else:
            self._append_unstored(append)
        return append.seq > 0

    def append_together(self, appends: Sequence[Append]) -> None:
        """Makes one commit, and then brings each task's row and its followers up to date."""
        lease_until = time.time() + self._lease_seconds
        # Whoever locks several tasks does so in this order, or PostgreSQL could deadlock.
        appends = sorted(appends, key=lambda each: each.task.id)
        try:
            seqs = self.database.write(
                lambda execute: [self._write(execute, each, lease_until) for each in appends]
            )
        except CommitInDoubt:
            for append in appends:
                append.task.last_commit_in_doubt = True
            raise
        for append, seq in zip(appends, seqs, strict=True):
            append.seq, append.task.last_commit_in_doubt = seq, False
            if seq:
                self._announce(append, lease_until)

    def _write(self, execute: Execute, append: Append, lease_until: float) -> int:
        task, state, bodies = append.task, append.state, append.bodies
        progress = (len(bodies), lease_until)
        standing = (state.value, append.status_at, task.metadata, task.call_notes, task.memory)
        rules = (task.id, task.seq, append.force, append.if_lease_before)
        if not task.seq:
            fixed = (task.id, self.agent, task.owner, task.context_id, task.alias, task.skill)
            changed = execute(CREATE, *progress, *standing, *fixed, task.created_at)
        elif append.has_status:
            changed = execute(UPDATE, *progress, *standing, *rules)
        else:
            changed = execute(ADVANCE, *progress, *rules)
        if not changed:
            return self._seq_if_committed(execute, task, bodies)
        seq: int = changed[0][0]
        numbered = enumerate(bodies, seq - len(bodies) + 1)
        values = [value for number, body in numbered for value in (task.id, number, *body)]
        execute(f"INSERT INTO events VALUES {repeated('(?, ?, ?, ?)', bodies)}", *values)
        if not task.seq:
            execute(COUNT_TASK, self.agent, task.owner)
        for write in append.extra:
            write(execute, task)
        if state in TERMINAL:
            bucket = DURATION_BUCKETS[bisect_left(DURATION_BUCKETS, append.task_seconds)]
            execute(COUNT_OUTCOME, self.agent, state.value, bucket, append.task_seconds)
        return seq

    def _announce(self, append: Append, lease_until: float) -> None:
        task = append.task
        task.state, task.status_at = append.state, append.status_at
        task.seq, task.lease_until = append.seq, lease_until
        self._watcher.tell(task.id, append.seq, append.events)
        if append.seq >= summaries.MAY_GROW_LONG:
            summaries.keep_up(self, append)
        if append.state in TERMINAL:
            line = "task=%s agent=%r skill=%s user=%r state=%s seconds=%.3f"
            who = (task.id, self.agent, task.skill, task.owner)
            log.info(line, *who, append.state.value, append.task_seconds)

    def _seq_if_committed(self, execute: Execute, task: TaskRow, bodies: Rows) -> int:
        """A retry looks stale if the commit before it took effect, and only its reply was lost."""
        if not task.last_commit_in_doubt:
            return 0
        sql = "SELECT kind, body FROM events WHERE task = ? AND seq > ? ORDER BY seq LIMIT ?"
        is_there = execute(sql, task.id, task.seq, len(bodies)) == bodies
        return task.seq + len(bodies) if is_there else 0

    def _append_unstored(self, append: Append) -> None:
        task = append.task
        with self._unstored_lock:
            if task.state not in TERMINAL:
                task.unstored_events += append.events
                task.state = append.state
                task.seq = append.seq = len(task.unstored_events)
                self._watcher.tell(task.id, task.seq, append.events)

    # Reading the log.

    def events(
        self, task: TaskRow, after: int = 0, without: Sequence[str] = (), limit: int = 2**31
    ) -> list[Event]:
        """A task's log after an event's number, less the kinds of event in `without`."""
        if not task.is_stored:
            return task.unstored_events[after:]
        wanted = "task = ? AND seq > ?" + " AND kind <> ?" * len(without)
        sql = f"SELECT kind, body FROM events WHERE {wanted} ORDER BY seq LIMIT ?"
        rows = self.database.query(sql, task.id, after, *without, limit)
        return [_read_event(task, kind, body) for kind, body in rows]

    def add_up(self, task: TaskRow, unneeded: Sequence[str] = ()) -> TaskSoFar:
        """The task as it stands. What `unneeded` kinds of event hold may be left out."""
        if task.seq >= summaries.LONG_LOG and task.is_stored:
            return summaries.add_up(self, task, unneeded)
        return TaskSoFar(task.id, task.context_id, self.events(task, without=unneeded))

    def watch(self, task: TaskRow, after: int) -> AbstractContextManager[Watch]:
        """Follows a task's log from an event's number on, whichever process writes it."""
        return self.watch_with(Watch(task.id, after, partial(self.events, task, limit=BATCH)))

    def watch_with(self, watch: Watch) -> AbstractContextManager[Watch]:
        return self._watcher.watch(watch)

    @property
    def is_watched(self) -> bool:
        return self._watcher.is_watching

    def wake_watchers(self) -> None:
        self._watcher.wake_all()

    def _latest_seqs(self, ids: Sequence[str]) -> Iterator[tuple[str, int]]:
        return ((task_id, seq) for task_id, _, seq in self._progress(ids))

    # Finding tasks.

    def get(self, task_id: str) -> TaskRow | None:
        return _first(self.select("id = ?", task_id))

    def find(self, owner: str, name: str) -> TaskRow | None:
        """The owner's task with this id or, failing that, the newest with this alias."""
        return _first(
            self.select("owner = ? AND id = ?", owner, name)
            or self.select("owner = ? AND alias = ? ORDER BY id DESC LIMIT 1", owner, name)
        )

    def require(self, owner: str, name: str) -> TaskRow:
        if task := self.find(owner, name):
            return task
        raise ProtocolError(
            Fault.TASK_NOT_FOUND,
            f"The task {quoted(name)} was not found. Use an id that this agent gave you, "
            "or send a message with no taskId to start a new task.",
        )

    def select(self, condition: str, *values: object) -> list[TaskRow]:
        """This agent's tasks that meet an SQL condition. It is for queries.py."""
        sql = f"""SELECT id, owner, context_id, alias, skill, state, seq, metadata, call_notes,
            memory, created_at, lease_until, status_at FROM tasks WHERE agent = ? AND {condition}"""
        rows = [TaskRow(*row) for row in self.database.query(sql, self.agent, *values)]
        for row in rows:
            row.state = State(row.state)
        return rows

    def still_working(self, tasks: Sequence[TaskRow]) -> set[str]:
        """The ids of those that have not been ended, by this process or another."""
        stored = self._progress([task.id for task in tasks if task.is_stored])
        states = {task.id: task.state for task in tasks if not task.is_stored}
        states |= {task_id: state for task_id, state, _ in stored}
        return {task_id for task_id, state in states.items() if state == State.WORKING}

    def _progress(self, ids: Sequence[str]) -> Iterator[tuple[str, State, int]]:
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            sql = f"SELECT id, state, seq FROM tasks WHERE id IN ({repeated('?', batch)})"
            yield from self.database.query(sql, *batch)

    # Looking after the store itself.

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

    def close(self) -> None:
        self._watcher.close()
        self.database.close()


def wait_out_outage(action: Callable[[], Result], until: float) -> Result:
    """Tries again for as long as the store is unavailable, up to a time on the monotonic clock."""
    while True:
        try:
            return action()
        except StoreUnavailable:
            if time.monotonic() > until:
                raise
            time.sleep(0.2)


def _read_event(task: TaskRow, kind: str, body: str) -> Event:
    try:
        return EVENT_TYPES[kind].model_validate_json(body)
    except (ValidationError, KeyError):
        log.warning("An event of task %s cannot be read as it was stored", task.id)
        return salvage(body, task.id, task.context_id)


def repeated(sql: str, items: Sequence[object]) -> str:
    return ", ".join([sql] * len(items))


def _first(rows: list[TaskRow]) -> TaskRow | None:
    return rows[0] if rows else None
