"""One agent's tasks, each kept as a log of events.

`append` is the only way that a task changes, and it has two rules:

1. A task in a final state takes no more events.
2. A writer must have seen the task's latest event. So of two workers that claim a task one wins,
   and a skill that runs on after a cancel or a timeout is shut out.
"""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..protocol.errors import Fault, ProtocolError, quoted
from ..protocol.fields import timestamp
from ..protocol.fold import Fold
from ..protocol.model import (
    EVENT_KINDS,
    EVENT_TYPES,
    FINAL,
    Event,
    State,
    Status,
    StatusUpdate,
    agent_message,
)
from .database import Database, Execute, SQLite
from .group_commit import GroupCommit
from .watcher import Watcher

log = logging.getLogger(__name__)

COLUMNS = (
    "id, owner, context_id, alias, skill, state, seq, metadata, memory, "
    "created_at, lease_until, status_at"
)
IS_FINAL = f"state IN ({', '.join(sorted(repr(state.value) for state in FINAL))})"
CREATE = """INSERT INTO tasks (state, seq, metadata, memory, lease_until, status_at,
        id, agent, owner, context_id, alias, skill, created_at)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
MOVE = f"""UPDATE tasks
    SET state = ?, seq = seq + ?, metadata = ?, memory = ?, lease_until = ?, status_at = ?
    WHERE id = ? AND NOT {IS_FINAL} AND (seq = ? OR ?) RETURNING seq"""
COUNT_TASK = """INSERT INTO totals VALUES (?, ?, 1)
    ON CONFLICT (agent, owner) DO UPDATE SET stored = totals.stored + 1"""
COUNT_OUTCOME = """INSERT INTO outcomes VALUES (?, ?, ?, 1, ?) ON CONFLICT (agent, state, within)
    DO UPDATE SET tasks = outcomes.tasks + 1, seconds = outcomes.seconds + excluded.seconds"""
DURATION_BUCKETS = (0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0, float("inf"))

# More statements for the same transaction, such as storing the webhook that came with a message.
Also = Callable[[Execute], object]


@dataclass
class Record:
    """A task's row, as it was when last read or written."""

    id: str
    owner: str
    context_id: str
    alias: str | None
    skill: str
    state: State = State.SUBMITTED
    seq: int = 0
    metadata: str = "{}"
    memory: str = "{}"
    created_at: float = field(default_factory=time.time)
    lease_until: float = 0.0
    status_at: str = ""

    def status(self, state: State, words: str | None = None) -> StatusUpdate:
        """The event that moves this task to `state`, with the agent's words if it has any."""
        message = agent_message(words, self.id, self.context_id) if words else None
        status = Status(state=state, message=message, timestamp=timestamp())
        return StatusUpdate(task_id=self.id, context_id=self.context_id, status=status)


class Store:
    def __init__(self, database: Database, agent: str, lease_seconds: float) -> None:
        self.database = database
        self.agent = agent
        self.lease_seconds = lease_seconds
        self.watcher = Watcher(database, self.events)
        # SQLite takes one writer at a time. PostgreSQL groups its commits by itself.
        self._commit = GroupCommit(database).write if isinstance(database, SQLite) else self._alone

    def append(
        self,
        task: Record,
        events: Sequence[Event],
        *,
        blind: bool = False,
        also: Sequence[Also] = (),
    ) -> bool:
        """Adds events, and brings `task` up to date. Returns False if a rule forbids it.

        The first events create the task. `blind` waives rule 2, so that a cancel wins any race.
        """
        state, status_at, now = task.state, task.status_at, time.time()
        for event in events:
            if isinstance(event, StatusUpdate):
                state, status_at = event.status.state, event.status.timestamp or status_at
        lease_until, seconds = now + self.lease_seconds, max(now - task.created_at, 0)
        changes = (state.value, len(events), task.metadata, task.memory, lease_until, status_at)
        bodies = [(EVENT_KINDS[type(event)], event.to_json()) for event in events]

        def statements(execute: Execute) -> int | None:
            if not task.seq:
                fixed = (task.id, self.agent, task.owner, task.context_id, task.alias, task.skill)
                execute(CREATE, *changes, *fixed, task.created_at)
                execute(COUNT_TASK, self.agent, task.owner)
                seq = len(events)
            elif moved := execute(MOVE, *changes, task.id, task.seq, blind):
                [(seq,)] = moved
            else:
                return None
            numbered = enumerate(bodies, seq - len(events) + 1)
            values = [value for number, body in numbered for value in (task.id, number, *body)]
            execute(
                f"INSERT INTO events VALUES {', '.join(['(?, ?, ?, ?)'] * len(events))}", *values
            )
            for more in also:
                more(execute)
            if state in FINAL:
                bucket = DURATION_BUCKETS[bisect_left(DURATION_BUCKETS, seconds)]
                execute(COUNT_OUTCOME, self.agent, state.value, bucket, seconds)
            return seq

        seq = self._commit(statements)
        if seq is None:
            return False
        task.state, task.seq, task.status_at, task.lease_until = state, seq, status_at, lease_until
        self.watcher.tell(task.id, seq, events)
        if state in FINAL:
            line = "task=%s agent=%r skill=%s user=%r state=%s seconds=%.3f"
            log.info(line, task.id, self.agent, task.skill, task.owner, state.value, seconds)
        return True

    def _alone(self, statements: Callable[[Execute], int | None]) -> int | None:
        with self.database.transaction() as execute:
            return statements(execute)

    def check_writable(self) -> None:
        """Raises unless a write succeeds. A store that is full or locked still reads."""
        with self.database.transaction() as execute:
            execute("UPDATE store_format SET checked_at = ?", time.time())

    def events(self, task_id: str, after: int = 0, without: Sequence[str] = ()) -> list[Event]:
        """A task's log after an event's number, less the kinds of event in `without`."""
        wanted = "task = ? AND seq > ?" + " AND kind <> ?" * len(without)
        sql = f"SELECT kind, body FROM events WHERE {wanted} ORDER BY seq"
        rows = self.database.query(sql, task_id, after, *without)
        return [EVENT_TYPES[kind].model_validate_json(body) for kind, body in rows]

    def fold(self, task: Record) -> Fold:
        return Fold(task.id, task.context_id, self.events(task.id))

    def select(self, condition: str, *values: object) -> list[Record]:
        """This agent's tasks that meet an SQL condition."""
        sql = f"SELECT {COLUMNS} FROM tasks WHERE agent = ? AND {condition}"
        records = [Record(*row) for row in self.database.query(sql, self.agent, *values)]
        for record in records:
            record.state = State(record.state)
        return records

    def count(self, condition: str, *values: object) -> int:
        sql = f"SELECT count(*) FROM tasks WHERE agent = ? AND {condition}"
        return int(self.database.query(sql, self.agent, *values)[0][0])

    def find(self, owner: str, name: str) -> Record | None:
        """The owner's task with this id or, failing that, the newest with this alias."""
        found = self.select("owner = ? AND id = ?", owner, name) or self.select(
            "owner = ? AND alias = ? ORDER BY id DESC LIMIT 1", owner, name
        )
        return found[0] if found else None

    def require(self, owner: str, name: str) -> Record:
        if task := self.find(owner, name):
            return task
        raise ProtocolError(
            Fault.TASK_NOT_FOUND,
            f"The task {quoted(name)} was not found. Use an id that this agent gave you, "
            "or send a message with no taskId to start a new task.",
        )
