"""Brings the rows of an older store to format 3. It is safe to run twice, or on two nodes at once.

What format 2 kept in a task's memory for asks and chats moves to the journal. A terminal task loses
the rest of its memory, and is marked if it ends in a notice. An artifact's metadata that is no
object, which format 1 could hold, is put in one.
"""

import json
from functools import partial
from typing import Any

from . import journal
from .appends import IS_TERMINAL
from .database import BATCH, Database, Execute, Rows, repeated
from .format_3_journal import OLD_KEYS, convert
from .memory import OURS, when_terminal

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
TASKS = f"""SELECT id, memory, {IS_TERMINAL}, CASE WHEN state = 'failed'
        THEN (SELECT body FROM events WHERE task = tasks.id AND seq = tasks.seq) END
    FROM tasks WHERE id BETWEEN ? AND ?"""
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
        tasks = database.query(TASKS, first, last)
        for task_id, memory, *_ in tasks:
            _move_to_journal(database, task_id, memory)
        statements = _spent_memories(tasks) + _artifacts(database, first, last)
        if statements:
            database.write(partial(_execute_all, statements))


def _move_to_journal(database: Database, task_id: str, stored: str) -> None:
    memory = _parsed(stored) if f'"{OURS}"' in stored else None
    if not isinstance(memory, dict):
        return
    if not isinstance(ours := memory.get(OURS), dict) or not ours.keys() & OLD_KEYS:
        return
    kept, entries = convert(task_id, ours, messages=partial(_messages, database, task_id))

    def move(execute: Execute) -> None:
        # Unless another node has done so, and perhaps gone on with the task.
        sql = "UPDATE tasks SET memory = ? WHERE id = ? AND memory = ?"
        if execute(sql, json.dumps(memory | {OURS: kept}), task_id, stored):
            for entry in entries:
                journal.write(execute, task_id, entry)

    database.write(move)


def _messages(database: Database, task_id: str) -> list[Any]:
    """The caller's, in the task's context up to and with this task."""
    sql = """SELECT body FROM tasks AS this JOIN tasks AS other USING (agent, owner, context_id)
        JOIN events ON task = other.id
        WHERE this.id = ? AND other.id <= this.id AND kind = 'message' ORDER BY task, events.seq"""
    return [_parsed(body) or {} for (body,) in database.query(sql, task_id)]


def _spent_memories(tasks: Rows) -> list[Statement]:
    ids_by_memory: dict[str, list[str]] = {}  # Most keep none, and share an UPDATE.
    for task_id, memory, is_terminal, last_status in tasks:
        kept = json.dumps(when_terminal(_is_notice(last_status or "{}")))
        if is_terminal and kept != memory:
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
