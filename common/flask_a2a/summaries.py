"""A long log is also stored added up, so that reading a task costs by its size, not its events.

A summary is the task as it stood after one event, and a reader adds the later events to it. It is
only a short cut. The log stays whole, for streams and webhooks.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .database import StoreUnavailable
from .model import TURN_OVER, State, Task, TaskSoFar
from .wire import write_json

if TYPE_CHECKING:
    from .store import Append, Store, TaskRow

LONG_LOG = 100  # Events. A shorter log is read whole.
MAY_GROW_LONG = 10  # From here on a run adds its events up, while there are few to read back.
EVENTS_AT_A_TIME = 1000

# Each is a field of the task, with the kind of event that fills it. A list may need only the first.
COLUMNS = {"status": "statusUpdate", "history": "message", "artifacts": "artifactUpdate"}
SAVE = """INSERT INTO summaries SELECT id, ?, ?, ?, ? FROM tasks WHERE id = ? ON CONFLICT (task)
    DO UPDATE SET seq = excluded.seq, status = excluded.status, history = excluded.history,
        artifacts = excluded.artifacts
    WHERE summaries.seq < excluded.seq"""


def add_up(store: Store, task: TaskRow, unneeded: Sequence[str] = ()) -> TaskSoFar:
    so_far = _load(store, task, unneeded)
    if task.seq - so_far.count >= LONG_LOG:
        return _renew(store, task, _load(store, task) if unneeded else so_far)
    for event in store.events(task, after=so_far.count, without=unneeded):
        so_far.add(event)
    return so_far


def _renew(store: Store, task: TaskRow, so_far: TaskSoFar) -> TaskSoFar:
    """A reader who has to go far beyond the summary leaves a newer one for the next."""
    while True:
        events = store.events(task, after=so_far.count, limit=EVENTS_AT_A_TIME)
        for event in events:
            so_far.add(event)
        if len(events) < EVENTS_AT_A_TIME or so_far.count > task.seq:
            break
    # A read must not wait for a write, since the store may be locked.
    threading.Thread(target=_save, args=[store, so_far.task(), so_far.count], daemon=True).start()
    return so_far


def keep_up(store: Store, append: Append) -> None:
    """A run adds up its own events as it writes them, so that even the first reader is spared."""
    task, so_far = append.task, append.task.so_far
    if so_far and so_far.count + len(append.events) == append.seq:
        for event in append.events:
            so_far.add(event)
        if append.state in TURN_OVER and append.seq >= LONG_LOG:
            _save(store, so_far.task(), append.seq)
    elif append.state is State.WORKING:  # So the writer is a run, and has more to write.
        with suppress(StoreUnavailable):
            task.so_far = add_up(store, task)


def _load(store: Store, task: TaskRow, unneeded: Sequence[str] = ()) -> TaskSoFar:
    so_far = TaskSoFar(task.id, task.context_id)
    columns = [column for column, kind in COLUMNS.items() if kind not in unneeded]
    sql = f"SELECT seq, {', '.join(columns)} FROM summaries WHERE task = ?"
    for seq, *texts in store.database.query(sql, task.id):
        fields = dict(zip(columns, map(json.loads, texts), strict=True))
        so_far.add(Task(id=task.id, **fields))
        so_far.count = seq
    return so_far


def _save(store: Store, task: Task, seq: int) -> None:
    fields = task.to_wire()
    texts = [write_json(fields.get(column)).decode() for column in COLUMNS]
    with suppress(StoreUnavailable):
        store.database.write(lambda execute: execute(SAVE, seq, *texts, task.id))
