"""The journal's table: what each task has done so far. skills/journal.py says how it is used.

A row is apart from the task's log, so no caller is sent it, and a terminal task can still take one.
It is deleted with its task.
"""

import hashlib
import json
from typing import Any, NamedTuple

from ..core.log import Log
from .database import Execute
from .queries import EARLIER
from .store import Store

# Unless the task has been purged meanwhile.
INSERT = """INSERT INTO journal SELECT id, ?, ?, ?, ?, ? FROM tasks WHERE id = ?
    ON CONFLICT (task, digest) DO UPDATE SET value = {}.value RETURNING value"""


class Entry(NamedTuple):
    number: int  # Entries are read in this order.
    kind: str
    key: str
    value: str  # As JSON.


def read(store: Store, task_id: str) -> list[Entry]:
    sql = "SELECT number, kind, key, value FROM journal WHERE task = ? ORDER BY number"
    return [Entry(*row) for row in store.database.query(sql, task_id)]


def earlier_in_context(store: Store, owner: str, log: Log, kind: str) -> dict[str, list[Any]]:
    """The values of one kind that each earlier task of the context wrote, by the task's id."""
    sql = f"""SELECT task, value FROM tasks JOIN journal ON task = id
        WHERE agent = ? AND {EARLIER} AND kind = ? ORDER BY number"""
    by_task: dict[str, list[Any]] = {}
    rows = store.database.query(sql, store.agent, owner, log.context_id, log.id, kind)
    for task_id, value in rows:
        by_task.setdefault(task_id, []).append(json.loads(value))
    return by_task


def write(execute: Execute, task_id: str, entry: Entry, replace: bool = False) -> str:
    """Gives the value that the key now has. Without `replace`, that is the first it was given."""
    digest = hashlib.sha256(entry.key.encode()).hexdigest()  # An index takes no long key.
    rows = execute(INSERT.format("excluded" if replace else "journal"), digest, *entry, task_id)
    return str(rows[0][0]) if rows else entry.value


def move(execute: Execute, from_task: str, to_task: str, but_kind: str) -> None:
    sql = "UPDATE journal SET task = ? WHERE task = ? AND kind <> ?"
    execute(sql, to_task, from_task, but_kind)
