"""A task's journal: what it has done already, so that a skill can be called again from its top.

Steps, approvals, asks and chats all write here. With task=False it lasts only as long as the turn.
"""

import json
from functools import partial
from typing import Any
from weakref import proxy

from ..core.wire import Json
from ..durable import journal as table
from ..durable.journal import Entry
from ..durable.turn import DurableTurn
from .questions import Questions
from .scopes import Scopes

# The kinds of entry. FILES are what a chat's tool gave, which later chats need not read.
STEP, CONFIRM, ASK, CHAT, FILES = "step", "confirm", "ask", "chat", "files"


class Journal:
    def __init__(self, turn: DurableTurn, kept: Json, is_empty: bool) -> None:
        self.turn: DurableTurn = proxy(turn)  # With no cycle, a turn is freed when it ends.
        self.scopes, self.questions = Scopes(), Questions(kept)
        self.has_model_text = False  # A model has written in this turn, or for a stored step.
        self._is_read = is_empty
        self._known: dict[str, Entry] = {}

    @property
    def _entries(self) -> dict[str, Entry]:
        if not self._is_read:
            for each in self.turn.use_store(partial(table.read, self.turn.store, self.turn.log.id)):
                self._known.setdefault(each.key, each)  # Another thread may be ahead of this one.
            self._is_read = True
        return self._known

    def reload(self) -> None:
        self._is_read = False

    def get(self, key: str) -> Any:
        """A copy of the value, or None."""
        return json.loads(entry.value) if (entry := self._entries.get(key)) else None

    def values(self, kind: str) -> list[Any]:
        """In the order of their writing."""
        entries = self._entries.copy().values()
        return [json.loads(each.value) for each in entries if each.kind == kind]

    def add(self, kind: str, key: str, value: object) -> Any:
        """Commits what was done, even if the task has ended. Gives it as a later turn reads it."""
        turn, entry = self.turn, self._new_entry(kind, key, value)
        if turn.task_id:
            write = partial(table.write, task_id=turn.task_id, entry=entry)
            entry = entry._replace(value=turn.use_store(partial(turn.store.database.write, write)))
        self._entries[key] = entry
        return json.loads(entry.value)

    def replace(self, kind: str, key: str, value: object) -> None:
        """Commits how work stands that is under way. Only the task's holder may say that."""
        self._entries[key] = entry = self._new_entry(kind, key, value)
        self.turn.hold(partial(table.write, task_id=self.turn.log.id, entry=entry, replace=True))

    def _new_entry(self, kind: str, key: str, value: object) -> Entry:
        as_json = json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
        if kind in (STEP, CHAT):  # Files and other agents' replies count when they are passed on.
            self.turn.count_output(len(key) + len(as_json))
        return Entry(len(self._entries), kind, key, as_json.decode())
