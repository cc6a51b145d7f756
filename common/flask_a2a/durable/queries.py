"""The SQL that looks across tasks: searches, counts, the queue, leases, memories and purging."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import partial

from ..core.log import Log
from ..core.model import INTERRUPTED, TERMINAL, State
from ..core.wire import Json, timestamp
from .database import BATCH, Execute, Rows, repeated
from .memory import read_memory
from .store import Store, TaskRow

# A task outlives its end by this much, for its callers on other processes to hear of it.
PURGE_DELAY = timedelta(seconds=1)
EARLIER = "owner = ? AND context_id = ? AND id < ?"  # Ids sort by time.


@dataclass
class Search:
    owner: str
    context_id: str | None = None
    state: State | None = None
    changed_since: str | None = None


@dataclass
class Context:
    id: str
    tasks: int
    changed_at: str
    first_task: str
    current_task: str  # The newest that is running, or else the newest.


def earlier_in_context(store: Store, owner: str, log: Log) -> list[TaskRow]:
    found = store.select(EARLIER, owner, log.context_id, log.id)
    return sorted(found, key=lambda each: each.id)


def waiting_before(store: Store, owner: str, context_id: str, task_id: str) -> TaskRow | None:
    """The task just before this one in its context, if that is waiting for an answer."""
    found = store.select(f"{EARLIER} ORDER BY id DESC LIMIT 1", owner, context_id, task_id)
    return found[0] if found and found[0].state in INTERRUPTED else None


def newest(
    store: Store, search: Search, limit: int = 2**31, before: Sequence[str] | None = None
) -> list[TaskRow]:
    """By the time of their status. `before` is the time and the id of the last one seen."""
    condition, values = _as_sql(search)
    if before:
        condition, values = f"{condition} AND (status_at, id) < (?, ?)", [*values, *before]
    return store.select(f"{condition} ORDER BY status_at DESC, id DESC LIMIT ?", *values, limit)


def count(store: Store, search: Search) -> int:
    condition, values = _as_sql(search)
    stored = "SELECT coalesce(sum(stored), 0) FROM totals WHERE agent = ? AND owner = ?"
    if search == Search(search.owner):
        sql = stored
    elif search == Search(search.owner, state=State.COMPLETED):
        # Most tasks are completed, so it is quicker to count the others.
        others = ", ".join(repr(state.value) for state in State if state is not State.COMPLETED)
        sql = f"""SELECT ({stored}) - count(*) FROM tasks
            WHERE agent = ? AND owner = ? AND state IN ({others})"""
        values = [search.owner, store.agent, search.owner]
    else:
        sql = f"SELECT count(*) FROM tasks WHERE agent = ? AND {condition}"
    return int(store.database.query(sql, store.agent, *values)[0][0])


def contexts(store: Store, owner: str, limit: int, skip: int) -> tuple[int, list[Context]]:
    """The number of a user's contexts (0 past the last page), and a page of them, newest first."""
    sql = """SELECT count(*) OVER (), context_id, count(*), max(status_at), min(id),
            coalesce(max(CASE WHEN state IN ('submitted', 'working') THEN id END), max(id))
        FROM tasks WHERE agent = ? AND owner = ? GROUP BY context_id
        ORDER BY max(status_at) DESC, context_id DESC LIMIT ? OFFSET ?"""
    rows = store.database.query(sql, store.agent, owner, limit, skip)
    return rows[0][0] if rows else 0, [Context(*row[1:]) for row in rows]


def count_in(store: Store, state: State, execute: Execute | None = None) -> int:
    sql = "SELECT count(*) FROM tasks WHERE agent = ? AND state = ?"
    return int((execute or store.database.query)(sql, store.agent, state.value)[0][0])


def outcomes(store: Store) -> Rows:
    """For each terminal state and duration bucket: how many tasks, and their seconds in all."""
    sql = "SELECT state, within, tasks, seconds FROM outcomes WHERE agent = ?"
    return store.database.query(sql, store.agent)


def _as_sql(search: Search) -> tuple[str, list[str]]:
    # A context has few tasks. The || keeps the database from choosing the index by state instead.
    in_state = "state || '' = ?" if search.context_id else "state = ?"
    narrowing = {
        "context_id = ?": search.context_id,
        in_state: search.state and search.state.value,
        "status_at >= ?": search.changed_since,
    }
    used = {"owner = ?": search.owner} | {sql: value for sql, value in narrowing.items() if value}
    return " AND ".join(used), list(used.values())


# The queue and the leases.


def oldest_queued(store: Store) -> TaskRow | None:
    return next(iter(store.select("state = 'submitted' ORDER BY status_at LIMIT 1")), None)


def queued_before(store: Store, moment: str) -> list[TaskRow]:
    return store.select("state = 'submitted' AND status_at < ? LIMIT ?", moment, BATCH)


def lapsed(store: Store, state: State, before: float) -> list[TaskRow]:
    return store.select("state = ? AND lease_until < ? LIMIT ?", state.value, before, BATCH)


def extend_leases(store: Store, ids: Sequence[str], state: State, until: float) -> None:
    sql = "UPDATE tasks SET lease_until = ? WHERE id = ? AND state = ?"
    in_order = sorted(ids)  # As in appends.py.
    store.database.write(lambda execute: [execute(sql, until, id, state.value) for id in in_order])


def latest_message(store: Store, task_id: str) -> int:
    """The number of the event that holds it, or 0 if the task is gone."""
    sql = "SELECT seq FROM events WHERE task = ? AND kind = 'message' ORDER BY seq DESC LIMIT 1"
    return next((int(seq) for (seq,) in store.database.query(sql, task_id)), 0)


def for_the_turn(store: Store, task_id: str) -> tuple[Json, Json, Json]:
    """The metadata and the notes that came with a task's latest message, and its memory."""
    sql = "SELECT metadata, call_notes, memory FROM tasks WHERE id = ?"
    [(metadata, notes, memory)] = store.database.query(sql, task_id) or [("{}", "{}", "{}")]
    return json.loads(metadata), json.loads(notes), read_memory(memory)


# Memories: a task's, and a context's.

THE_CONTEXT = "agent = ? AND owner = ? AND context_id = ?"


def task_memory(store: Store, task_id: str) -> Json:
    rows = store.database.query("SELECT memory FROM tasks WHERE id = ?", task_id)
    return read_memory(rows[0][0]) if rows else {}


def save_task_memory(execute: Execute, task_id: str, memory: Json) -> None:
    execute("UPDATE tasks SET memory = ? WHERE id = ?", json.dumps(memory), task_id)


def context_memory(store: Store, owner: str, context_id: str) -> str:
    sql = f"SELECT memory FROM contexts WHERE {THE_CONTEXT}"
    rows = store.database.query(sql, store.agent, owner, context_id)
    return str(rows[0][0]) if rows else "{}"


def change_context_memory(
    store: Store, execute: Execute, owner: str, context_id: str, change: Callable[[str], str]
) -> None:
    context = store.agent, owner, context_id
    # The first statement locks the row, so that no other writer comes between the two.
    sql = """INSERT INTO contexts VALUES (?, ?, ?, '{}') ON CONFLICT (agent, owner, context_id)
        DO UPDATE SET memory = contexts.memory RETURNING memory"""
    [(stored,)] = execute(sql, *context)
    execute(f"UPDATE contexts SET memory = ? WHERE {THE_CONTEXT}", change(stored), *context)


# Purging.


def purge(store: Store, keep: int) -> None:
    """Deletes the oldest finished tasks of each user who has more than `keep` of them.

    It goes a batch at a time, so that requests get their turn.
    """
    sql = "SELECT owner FROM totals WHERE agent = ? AND stored > ?"
    for (owner,) in store.database.query(sql, store.agent, keep) if keep else ():
        while _surplus(store, store.database.query, owner, keep) > 0:
            if store.database.write(partial(_purge_batch, store, owner, keep)) < BATCH:
                break
            time.sleep(0.01)


def _surplus(store: Store, execute: Execute, owner: str, keep: int) -> int:
    unfinished = ", ".join(repr(state.value) for state in State if state not in TERMINAL)
    sql = f"""SELECT (SELECT stored FROM totals WHERE agent = ? AND owner = ?) - count(*)
        FROM tasks WHERE agent = ? AND owner = ? AND state IN ({unfinished})"""
    return int(execute(sql, store.agent, owner, store.agent, owner)[0][0]) - keep


def _purge_batch(store: Store, owner: str, keep: int, execute: Execute) -> int:
    user = store.agent, owner
    lower_total = "UPDATE totals SET stored = stored - ? WHERE agent = ? AND owner = ?"
    execute(lower_total, 0, *user)  # A lock, so that two processes do not each delete the surplus.
    surplus = max(min(_surplus(store, execute, owner, keep), BATCH), 0)
    before = timestamp(datetime.now(timezone.utc) - PURGE_DELAY)
    sql = """SELECT status_at, id, context_id FROM tasks
        WHERE agent = ? AND owner = ? AND state = ? AND status_at < ?
        AND NOT EXISTS (SELECT 1 FROM webhooks WHERE task = tasks.id AND due IS NOT NULL)
        ORDER BY status_at LIMIT ?"""
    by_state = [execute(sql, *user, state.value, before, surplus) for state in TERMINAL]
    oldest = sorted(row for rows in by_state for row in rows)[:surplus]
    if ids := [task_id for _, task_id, _ in oldest]:
        for table, key in (("events", "task"), ("webhooks", "task"), ("tasks", "id")):
            execute(f"DELETE FROM {table} WHERE {key} IN ({repeated('?', ids)})", *ids)
        execute(lower_total, len(ids), *user)
    sql = f"""DELETE FROM contexts WHERE {THE_CONTEXT}
        AND NOT EXISTS (SELECT 1 FROM tasks WHERE {THE_CONTEXT})"""
    for context_id in {context_id for *_, context_id in oldest}:
        execute(sql, *user, context_id, *user, context_id)
    return len(oldest)
