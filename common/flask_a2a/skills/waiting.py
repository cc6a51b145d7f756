"""The task before this one in its context, if that still waits for an answer in the same skill.

Some clients answer with only the contextId, which starts a new task.
"""

from copy import deepcopy

from ..core.log import Log
from ..core.model import State
from ..core.wire import Json
from ..durable import journal, notices, queries
from ..durable.appends import Append
from ..durable.database import Execute
from ..durable.memory import OURS
from ..durable.store import Store
from .journal import CHAT
from .questions import QUESTION


class WaitingTask:
    """Both dicts are empty if there is no such task."""

    def __init__(self, store: Store, owner: str, log: Log) -> None:
        self._store, self._new_id = store, log.id
        row = queries.waiting_before(store, owner, log.context_id, log.id)
        self._row = row if row and row.skill_id == log.skill_id else None
        self.memory: Json = queries.task_memory(store, self._row.id) if self._row else {}
        self.kept: Json = self.memory.pop(OURS, {})

    def hand_over(self) -> Json:
        """Gives what it kept, for this turn to go on from. Empty if it no longer waits.

        Any journal moves to this task, and that one is canceled, or both could do the same work.
        """
        store, row, kept = self._store, self._row, deepcopy(self.kept)
        if not row:
            return kept
        # A chat is not taken up, since the next one is told of it as a part of the conversation.
        is_asked_by_a_tool = f"{CHAT} {row.id}." in kept.get(QUESTION, {}).get("key", "")
        if is_asked_by_a_tool:
            del kept[QUESTION]
        if not (QUESTION in kept or journal.read(store, row.id)):
            return kept

        def move(execute: Execute, append: Append) -> None:
            journal.move(execute, row.id, self._new_id, but_kind=CHAT)
            queries.save_task_memory(execute, self._new_id, {OURS: kept})  # In case it is resumed.

        log = store.log_of(row)
        ending = notices.notice(log, notices.CARRIED_ON.format(self._new_id), State.CANCELED)
        store.commit([append := Append(log, [ending], row.seq, extra_writes=[move])])
        return kept if append.seq else {}
