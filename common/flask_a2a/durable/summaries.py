"""A long log is also stored added up, so that reading a task costs by its size, not its events.

A summary is the task as it stood after one event, and a reader adds the later events to it. It is
only a short cut. The log stays whole, for streams and webhooks.
"""

import json
from collections.abc import Sequence
from contextlib import suppress

from ..core.log import Log, TaskSoFar
from ..core.model import Task
from ..core.wire import write_json
from .database import Database, StoreUnavailable

LONG_LOG = 100  # Events. A shorter log is read whole.

# Each is a field of the task, with the kind of event that fills it. A list may need only the first.
COLUMNS = {"status": "statusUpdate", "history": "message", "artifacts": "artifactUpdate"}
SAVE = """INSERT INTO summaries SELECT id, ?, ?, ?, ? FROM tasks WHERE id = ? ON CONFLICT (task)
    DO UPDATE SET seq = excluded.seq, status = excluded.status, history = excluded.history,
        artifacts = excluded.artifacts
    WHERE summaries.seq < excluded.seq"""


def load(database: Database, log: Log, without: Sequence[str] = ()) -> TaskSoFar:
    """The log's summary, less what those kinds of event hold. With none, it is empty."""
    so_far = TaskSoFar(log.id, log.context_id)
    columns = [column for column, kind in COLUMNS.items() if kind not in without]
    sql = f"SELECT seq, {', '.join(columns)} FROM summaries WHERE task = ?"
    for seq, *texts in database.query(sql, log.id):
        task = Task(id=log.id, **dict(zip(columns, map(json.loads, texts), strict=True)))
        so_far.seq, so_far.status, so_far.history = seq, task.status, task.history or []
        so_far.artifacts = {each.artifact_id: each for each in task.artifacts or []}
    return so_far


def save(database: Database, task: Task, seq: int) -> None:
    fields = task.to_wire()
    texts = [write_json(fields.get(column)).decode() for column in COLUMNS]
    with suppress(StoreUnavailable):
        database.write(lambda execute: execute(SAVE, seq, *texts, task.id))
