"""An append, as SQL. The log's two rules are a WHERE clause, so they hold across processes.

One transaction updates the task's row and adds its events. Several appends may share it.
"""

import json
import logging
import math
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ..core.log import Log, new_state
from ..core.model import TERMINAL, Event, State, StatusUpdate
from ..core.wire import Json
from .database import (
    LONGEST_OUTAGE_SECONDS,
    CommitInDoubt,
    Database,
    Execute,
    OutcomeUnknown,
    Rows,
    StoreUnavailable,
    repeated,
    retry,
)
from .memory import when_terminal
from .notices import Notice

logger = logging.getLogger(__name__)

IS_TERMINAL = f"state IN ({', '.join(sorted(repr(state.value) for state in TERMINAL))})"
CREATE = """INSERT INTO tasks (seq, lease_until, state, status_at, metadata, call_notes, memory,
        id, agent, owner, context_id, alias, skill, created_at)
    VALUES (?, ?, ?, ?, ?, ?, '{}', ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
IF_ALLOWED = f"WHERE id = ? AND NOT {IS_TERMINAL} AND seq = coalesce(?, seq) AND lease_until < ?"
UPDATE = f"""UPDATE tasks SET seq = seq + ?, lease_until = ?, state = ?, status_at = ?,
    metadata = coalesce(?, metadata), call_notes = coalesce(?, call_notes),
    memory = coalesce(?, memory) {IF_ALLOWED}"""
# For events that hold no status, so that a chunk does not touch the indexes.
ADVANCE = f"UPDATE tasks SET seq = seq + ?, lease_until = ? {IF_ALLOWED}"
COUNT_TASK = """INSERT INTO totals VALUES (?, ?, 1)
    ON CONFLICT (agent, owner) DO UPDATE SET stored = totals.stored + 1"""
COUNT_OUTCOME = """INSERT INTO outcomes VALUES (?, ?, ?, 1, ?) ON CONFLICT (agent, state, within)
    DO UPDATE SET tasks = outcomes.tasks + 1, seconds = outcomes.seconds + excluded.seconds"""
DURATION_BUCKETS = (0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0, math.inf)


class RowLog(Log):
    """A log that is a row of `tasks`. Its events are in the database, and the latest here too."""

    def __init__(self, id: str, context_id: str, skill_id: str, owner: str) -> None:
        super().__init__(id, context_id, skill_id)
        self.owner = owner
        self.alias: str | None = None  # The caller's own name for the task, in A2A 0.1.
        self.created_at = time.time()
        self.lease_until = 0.0
        # The last two appends of this process, so that a follower who keeps up reads no row.
        self._earlier_events: Sequence[Event] = ()
        self._last_events: Sequence[Event] = ()

    def advance(self, seq: int, state: State | None, events: Sequence[Event] = ()) -> None:
        """Notes that the stored log now ends at `seq`, with these events if they are at hand."""
        with self.changed:
            if seq > self.seq:
                self._earlier_events = self._last_events if seq == self.seq + len(events) else ()
                self._last_events = events
                self.seq, self.state = seq, state or self.state
                self.changed.notify_all()

    def _at_hand(self, after: int) -> Sequence[Event]:
        """The events after this one if they are all here, and otherwise none. Hold `changed`."""
        recent, wanted = [*self._earlier_events, *self._last_events], self.seq - after
        return recent[-wanted:] if 0 < wanted <= len(recent) else ()


# More statements for an append's transaction, such as those for a message's webhook.
ExtraWrite = Callable[[Execute, "Append"], object]


@dataclass
class Append:
    """Events to add to a log, after the event numbered `after`. After 0, they create the task."""

    log: RowLog
    events: Sequence[Event]
    after: int | None
    memory: Json | None = None  # Each of these three is stored if it is given.
    metadata: Json | None = None
    notes: Json | None = None
    extra_writes: Sequence[ExtraWrite] = ()
    if_lease_before: float = math.inf  # A third rule, to spare a task whose lease was renewed.

    def __post_init__(self) -> None:
        self.seq = 0  # The last event's number once it is stored. It stays 0 if a rule forbids it.
        self.is_in_doubt = False
        self.state = new_state(self.events)
        if self.state in TERMINAL:
            self.memory = when_terminal(ends_in_notice=isinstance(self.events[-1], Notice))
        self.task_seconds = max(time.time() - self.log.created_at, 0)
        self.bodies = [
            (event.kind, event.model_dump_json(by_alias=True, exclude_defaults=True))
            for event in self.events
        ]


@dataclass
class Appender:
    database: Database
    agent: str
    lease_seconds: float

    def commit(self, appends: Sequence[Append], retry_until: float = 0) -> None:
        """Stores appends in one transaction, and then wakes their followers.

        In an outage it tries again until a time on the monotonic clock. If a commit's reply is
        lost, it tries for longer, since nobody else can find out whether that took effect.
        """
        try:
            return self._commit(appends)
        except CommitInDoubt:
            retry_until = max(retry_until, time.monotonic() + LONGEST_OUTAGE_SECONDS)
        except StoreUnavailable:
            if time.monotonic() > retry_until:
                raise
        try:
            retry(partial(self._commit, appends), retry_until)
        except StoreUnavailable:
            if not appends[0].is_in_doubt:
                raise
            cause = "The task store failed during a commit."
            raise OutcomeUnknown(cause, appends[0].log.id) from None

    def _commit(self, appends: Sequence[Append]) -> None:
        lease_until = time.time() + self.lease_seconds
        # Whoever locks several tasks does so in this order, or PostgreSQL could deadlock.
        appends = sorted(appends, key=lambda each: each.log.id)
        try:
            seqs = self.database.write(
                lambda execute: [self._write(execute, each, lease_until) for each in appends]
            )
        except CommitInDoubt:
            for append in appends:
                append.is_in_doubt = True
            raise
        for append, seq in zip(appends, seqs, strict=True):
            log, append.seq = append.log, seq
            if seq:
                log.lease_until = lease_until
                log.advance(seq, append.state, append.events)
            if seq and append.state in TERMINAL:
                line = "task=%s agent=%r skill=%s user=%r state=%s seconds=%.3f"
                who = (log.id, self.agent, log.skill_id, log.owner)
                logger.info(line, *who, append.state, append.task_seconds)

    def _write(self, execute: Execute, append: Append, lease_until: float) -> int:
        log, bodies, after = append.log, append.bodies, append.after
        if not self._write_row(execute, append, lease_until):
            return _seq_if_committed(execute, append)
        if after is None:
            after = execute("SELECT seq FROM tasks WHERE id = ?", log.id)[0][0] - len(bodies)
        values = [
            each for seq, body in enumerate(bodies, after + 1) for each in (log.id, seq, *body)
        ]
        execute(f"INSERT INTO events VALUES {repeated('(?, ?, ?, ?)', bodies)}", *values)
        if after == 0:
            execute(COUNT_TASK, self.agent, log.owner)
        for write in append.extra_writes:
            write(execute, append)
        if append.state in TERMINAL:
            self._count_outcome(execute, append)
        return after + len(bodies)

    def _write_row(self, execute: Execute, append: Append, lease_until: float) -> Rows:
        """Changes no row if a rule forbids the append."""
        log, last = append.log, append.events[-1]
        progress = (len(append.events), lease_until)
        rules = (log.id, append.after, append.if_lease_before)
        if not isinstance(last, StatusUpdate):
            return execute(ADVANCE, *progress, *rules)
        status = (last.status.state.value, last.status.timestamp)
        metadata, notes, memory = map(_as_text, (append.metadata, append.notes, append.memory))
        if append.after != 0:
            return execute(UPDATE, *progress, *status, metadata, notes, memory, *rules)
        about_the_call = (metadata or "{}", notes or "{}")
        fixed = (log.id, self.agent, log.owner, log.context_id, log.alias, log.skill_id)
        return execute(CREATE, *progress, *status, *about_the_call, *fixed, log.created_at)

    def _count_outcome(self, execute: Execute, append: Append) -> None:
        seconds = append.task_seconds
        bucket = DURATION_BUCKETS[bisect_left(DURATION_BUCKETS, seconds)]
        execute(COUNT_OUTCOME, self.agent, str(append.state), bucket, seconds)


def _seq_if_committed(execute: Execute, append: Append) -> int:
    """A retry looks stale if the commit before it took effect, and only its reply was lost."""
    if not append.is_in_doubt or append.after is None:
        return 0
    sql = "SELECT kind, body FROM events WHERE task = ? AND seq > ? ORDER BY seq LIMIT ?"
    is_there = execute(sql, append.log.id, append.after, len(append.bodies)) == append.bodies
    return append.after + len(append.bodies) if is_there else 0


def _as_text(value: Json | None) -> str | None:
    return None if value is None else json.dumps(value) if value else "{}"
