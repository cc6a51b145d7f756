"""A task's journal: what it has done already, so that a skill can be called again from its top.

Steps, approvals, asks and chats all write here. An entry's key is a path that a later turn will
arrive at too, such as `step "pay"/` or, for the first ask within that step, `step "pay"/ask 0/`.

A turn that ends with a question notes the key of whatever asked it. Only that gets the answer.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, proxy

from ..core.turn import Misuse, TurnEnded
from ..core.wire import Json, new_id
from ..durable import journal as table
from ..durable.journal import Entry
from ..durable.turn import DurableTurn

# The kinds of entry. FILES are what a chat's tool gave, which later chats need not read.
STEP, CONFIRM, ASK, CHAT, FILES = "step", "confirm", "ask", "chat", "files"
# Two notes in the task's memory. A request is a message that answered nothing in the journal.
QUESTION, REQUEST = "question", "request"

Question = TypeVar("Question", bound=TurnEnded)


@dataclass
class Scope:
    """The skill, a step or one call of a tool. What is inside is numbered apart from the rest."""

    key: str = ""
    counts: dict[str, int] = field(default_factory=Counter)
    step_names: set[str] = field(default_factory=set)


_scope: ContextVar[Scope] = ContextVar("scope")


class Journal:
    """`kept` is the part of the task's memory that is the package's own."""

    def __init__(self, turn: DurableTurn, kept: Json, is_empty: bool) -> None:
        self.turn: DurableTurn = proxy(turn)  # With no cycle, a turn is freed when it ends.
        self.asks_overlapped = False  # Asks from several threads come in no fixed order.
        self._kept = kept
        self._loaded: dict[str, Entry] | None = {} if is_empty else None
        self._default_scope = Scope()
        self._askers: WeakKeyDictionary[TurnEnded, str] = WeakKeyDictionary()
        self._waiting_ask: str | None = None
        self._is_answer_taken = False
        self._asks_running = 0
        self._lock = threading.RLock()

    # Keys.

    @property
    def _scope(self) -> Scope:
        return _scope.get(self._default_scope)

    def next_key(self, kind: str) -> str:
        with self._lock:
            scope = self._scope
            scope.counts[kind] += 1
            return f"{scope.key}{kind} {scope.counts[kind] - 1}/"

    def step_key(self, name: str) -> str:
        with self._lock:
            scope = self._scope
            if name in scope.step_names:
                raise Misuse(f"Two steps are named {name!r}. Give each a name of its own.")
            scope.step_names.add(name)
        return f"{scope.key}{STEP} {json.dumps(name)}/"

    @contextmanager
    def within_step(self, key: str, name: str) -> Iterator[None]:
        """A step that raises gives its name back, so that it can be tried again."""
        outer, token = self._scope, _scope.set(Scope(key))
        try:
            yield
        except BaseException:
            outer.step_names.discard(name)
            raise
        finally:
            _scope.reset(token)

    @contextmanager
    def within_tool(self, key: str) -> Iterator[None]:
        """Tools run one at a time, so any thread that one starts can be in its scope too."""
        outer, self._default_scope = self._default_scope, Scope(key)
        token = _scope.set(self._default_scope)
        try:
            yield
        finally:
            _scope.reset(token)
            self._default_scope = outer

    @contextmanager
    def asking(self) -> Iterator[None]:
        with self._lock:
            self._asks_running += 1
            self.asks_overlapped |= self._asks_running > 1
        try:
            yield
        finally:
            with self._lock:
                self._asks_running -= 1

    # Entries. With task=False they last only as long as the turn.

    @property
    def _entries(self) -> dict[str, Entry]:
        if self._loaded is None:
            entries = self.turn.use_store(partial(table.read, self.turn.store, self.turn.log.id))
            with self._lock:
                if self._loaded is None:
                    self._loaded = {each.key: each for each in entries}
        return self._loaded

    def reload(self) -> None:
        self._loaded = None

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
        if key not in self._entries:
            self.turn.count_output(len(key) + len(as_json))
        else:
            self.turn.count_output(len(as_json) - len(self._entries[key].value.encode()))
        return Entry(len(self._entries), kind, key, as_json.decode())

    # Questions.

    @property
    def answered_key(self) -> str:
        """The key of whatever this turn's message answers. Empty if that is not in the journal."""
        return str(self._kept.get(QUESTION, {}).get("key", ""))

    def take_answer(self, key: str) -> str | None:
        """If this turn's message is for this key, an id for it that outlasts a restart."""
        if key != self.answered_key:
            return None
        self._is_answer_taken = True
        return str(self._kept[QUESTION]["id"])

    def asked_by(self, key: str, question: Question) -> Question:
        """The answer is for this key only if the skill lets this very exception end its turn."""
        self._askers.setdefault(question, key)
        return question

    def await_answer(self, key: str) -> None:
        """Another agent waits, so the answer is for its ask, in whatever words the skill asks."""
        self._waiting_ask = key

    def note_question(self, question: TurnEnded) -> None:
        """For a turn that ends with this question."""
        earlier = self._kept.pop(QUESTION, {})
        is_still_owed = earlier.get("is_ask") and not self._is_answer_taken
        ask = self._waiting_ask or (earlier["key"] if is_still_owed else None)
        asker = self._askers.get(question, "")
        if ask and ask.startswith(asker):
            self._kept[QUESTION] = {"key": ask, "id": new_id(), "is_ask": True}
        elif asker:
            self._kept[QUESTION] = {"key": asker, "id": new_id()}
        else:
            self._kept.pop(REQUEST, None)

    def request(self, this_message: str) -> str:
        """A name for the message that set the skill to work, which later answers do not change."""
        return str(self._kept.setdefault(REQUEST, this_message))
