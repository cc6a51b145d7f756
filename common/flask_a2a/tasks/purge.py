"""Deletes an agent's oldest finished tasks, a batch at a time so that requests get their turn."""

import time
from collections import Counter
from datetime import datetime, timedelta, timezone

from ..protocol.fields import timestamp
from ..protocol.model import FINAL
from .database import Execute
from .store import Store

BATCH = 500
STORED = "SELECT coalesce(sum(stored), 0) FROM totals WHERE agent = ?"
UNFINISHED = """SELECT count(*) FROM tasks
    WHERE agent = ? AND state IN ('submitted', 'working', 'input-required', 'auth-required')"""
# A task stays until its webhooks, and its callers on other processes, have heard how it ended.
SETTLING = timedelta(seconds=1)
OLDEST = """SELECT status_at, id, owner FROM tasks WHERE agent = ? AND state = ? AND status_at < ?
    AND NOT EXISTS (SELECT 1 FROM webhooks WHERE task = tasks.id AND due IS NOT NULL)
    ORDER BY status_at LIMIT ?"""


def purge(store: Store, keep: int) -> None:
    while keep and store.database.query(STORED, store.agent)[0][0] > keep:
        with store.database.transaction() as execute:
            deleted = _delete_batch(execute, store.agent, keep)
        if deleted < BATCH:
            return
        time.sleep(0.01)


def _delete_batch(execute: Execute, agent: str, keep: int) -> int:
    # Locks the totals, so that two processes do not each delete the same surplus.
    execute("UPDATE totals SET stored = stored WHERE agent = ?", agent)
    [(finished,)] = execute(f"SELECT ({STORED}) - ({UNFINISHED})", agent, agent)
    surplus = max(min(int(finished) - keep, BATCH), 0)
    before = timestamp(datetime.now(timezone.utc) - SETTLING)
    oldest = [row for end in FINAL for row in execute(OLDEST, agent, end.value, before, surplus)]
    doomed = sorted(oldest)[:surplus]
    if ids := [task_id for _, task_id, _ in doomed]:
        for table, key in (("events", "task"), ("webhooks", "task"), ("tasks", "id")):
            execute(f"DELETE FROM {table} WHERE {key} IN ({', '.join('?' * len(ids))})", *ids)
    for owner, count in Counter(owner for _, _, owner in doomed).items():
        sql = "UPDATE totals SET stored = stored - ? WHERE agent = ? AND owner = ?"
        execute(sql, count, agent, owner)
    return len(doomed)
