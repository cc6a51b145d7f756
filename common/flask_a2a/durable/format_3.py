"""Brings the rows of an older store to format 3. It is safe to run twice, or on two nodes at once.

A terminal task loses the memory that it no longer needs, and is marked if it ends in a notice. An
artifact's metadata that is no object, which format 1 could hold, is put in one.
"""

import json
from functools import partial
from typing import Any

from .appends import IS_TERMINAL
from .database import BATCH, Database, Execute, repeated
from .memory import when_terminal

# The older formats have no mark, so their notices are known by how they begin.
NOTICES = (
    "The skill crashed. The server's log has the traceback",
    "TypeError: ",
    "The task timed out after ",
    "The task was still queued after ",
    "The output is over the limit of ",
    "This agent no longer has the skill ",
    "The process that ran this task stopped",
    "The server shut down before this task finished",
)
TERMINAL_TASKS = f"""SELECT id, memory, CASE WHEN state = 'failed'
        THEN (SELECT body FROM events WHERE task = tasks.id AND seq = tasks.seq) END
    FROM tasks WHERE id BETWEEN ? AND ? AND {IS_TERMINAL}"""
WITH_METADATA = """SELECT task, seq, body FROM events
    WHERE task BETWEEN ? AND ? AND kind = 'artifactUpdate' AND body LIKE ?"""

Statement = tuple[object, ...]  # Its SQL, and then its values.


def rewrite_rows(database: Database) -> None:
    """A batch at a time, so that the nodes that are still serving get their turn."""
    last = ""
    while ids := database.query(
        "SELECT id FROM tasks WHERE id > ? ORDER BY id LIMIT ?", last, BATCH
    ):
        (first,), (last,) = ids[0], ids[-1]
        statements = _memories(database, first, last) + _artifacts(database, first, last)
        if statements:
            database.write(partial(_execute_all, statements))


def _memories(database: Database, first: str, last: str) -> list[Statement]:
    ids_by_memory: dict[str | None, list[str]] = {}  # Most keep none, and share an UPDATE.
    for task_id, memory, last_status in database.query(TERMINAL_TASKS, first, last):
        if (kept := when_terminal(memory, _is_notice(last_status or "{}"))) != memory:
            ids_by_memory.setdefault(kept, []).append(task_id)
    return [
        (f"UPDATE tasks SET memory = ? WHERE id IN ({repeated('?', ids)})", memory, *ids)
        for memory, ids in ids_by_memory.items()
    ]


def _is_notice(body: str) -> bool:
    match _parsed(body):
        case {"status": {"message": {"parts": [{"text": str(words)}]}}}:
            return words.startswith(NOTICES)
    return False


def _artifacts(database: Database, first: str, last: str) -> list[Statement]:
    statements: list[Statement] = []
    for task_id, seq, body in database.query(WITH_METADATA, first, last, '%"metadata":%'):
        match _parsed(body):
            case {"artifact": {"metadata": dict() | None}}:
                pass
            case {"artifact": {"metadata": value} as artifact} as event:
                artifact["metadata"] = {"value": value}
                sql = "UPDATE events SET body = ? WHERE task = ? AND seq = ?"
                statements.append((sql, json.dumps(event), task_id, seq))
    return statements


def _parsed(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):  # A damaged row must not keep the store from opening.
        return None


def _execute_all(statements: list[Statement], execute: Execute) -> None:
    for statement in statements:
        execute(*statement)
