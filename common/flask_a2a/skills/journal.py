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

from ..core.turn import Misuse, Stopped, TurnEnded
from ..core.wire import Json, new_id
from ..durable import journal as table
from ..durable.journal import Entry
from ..durable.turn import DurableTurn

# The kinds of entry. FILES are what a chat's tool gave, which later chats need not read.
STEP, CONFIRM, ASK, CHAT, FILES = "step", "confirm", "ask", "chat", "files"
QUESTION = "question"  # The note in the task's memory.
NO_ORDER = (
    "A thread cannot use confirm, ask or chat while a step runs, since it is not known whether it "
    "is that step's. Call them from the step's function, or use asyncio.to_thread."
)

Question = TypeVar("Question", bound=TurnEnded)


@dataclass
class Scope:
    """The skill, a step or one call of a tool. What is inside is numbered apart from the rest."""

    key: str = ""
    steps_outside: int = 0  # How many were running when a tool was called.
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
        self._default_scope = Scope()  # For a thread that was started without our context.
        self._step_scopes: dict[str, Scope] = {}
        self._askers: WeakKeyDictionary[TurnEnded, str] = WeakKeyDictionary()
        self._awaiting: str | None = None
        self._is_answer_taken = self._is_closed = False
        self._steps_running = self._asks_running = 0
        self._lock = threading.RLock()

    # Keys.

    def enter(self) -> None:
        """For the thread that is about to call the skill."""
        _scope.set(self._default_scope)

    @property
    def _scope(self) -> Scope:
        return _scope.get(self._default_scope)

    def next_key(self, kind: str) -> str:
        with self._lock:
            scope = self._scope
            if not _scope.get(None) and self._steps_running > scope.steps_outside:
                raise Misuse(NO_ORDER)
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
        """A step that raises can be tried again. Its asks and questions are then new ones."""
        with self._lock:
            if self._is_closed:
                raise Stopped
            self._steps_running += 1
        outer, inner = self._scope, self._step_scopes.setdefault(key, Scope(key))
        token = _scope.set(inner)
        try:
            yield
        except BaseException:
            inner.step_names.clear()
            outer.step_names.discard(name)
            raise
        finally:
            _scope.reset(token)
            with self._lock:
                self._steps_running -= 1

    def close(self) -> bool:
        """Lets no more steps start. False while one is running, which an answer would repeat."""
        with self._lock:
            self._is_closed = not self._steps_running
            return self._is_closed

    @contextmanager
    def within_tool(self, key: str) -> Iterator[None]:
        """Tools run one at a time, so any thread that one starts can be in its scope too."""
        outer, self._default_scope = self._default_scope, Scope(key, self._steps_running)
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
        if kind in (STEP, CHAT):  # Files and other agents' replies count when they are passed on.
            self.turn.count_output(len(key) + len(as_json))
        return Entry(len(self._entries), kind, key, as_json.decode())

    # Questions.

    @property
    def answered_key(self) -> str:
        """The key of whatever this turn's message answers. Empty if that is not in the journal."""
        return str(self._kept.get(QUESTION, {}).get("key", ""))

    @property
    def answers_in_a_row(self) -> int:
        """How many of the caller's last messages, this one too, answered something in here."""
        return int(self._kept.get(QUESTION, {}).get("in_a_row", 0))

    def take_answer(self, key: str) -> str | None:
        """If this turn's message is for this key, an id for it that outlasts a restart."""
        if key != self.answered_key:
            return None
        self._is_answer_taken = True
        return str(self._kept[QUESTION]["id"])

    def approval(self, key: str, question: Question) -> Question:
        """The answer is for this key only if this very exception ends the turn."""
        self._askers[question] = key
        return question

    def await_answer(self, key: str) -> None:
        """The next answer is for this key, in whatever words the skill asks, until it takes one."""
        if not (self._awaited_key() or "").startswith(key):  # An ask within a tool comes first.
            self._awaiting = key

    def _awaited_key(self) -> str | None:
        earlier = self._kept.get(QUESTION, {})
        is_still_owed = earlier.get("is_owed") and not self._is_answer_taken
        return self._awaiting or (earlier["key"] if is_still_owed else None)

    def note_question(self, question: TurnEnded) -> None:
        """For a turn that ends with this question."""
        approval = self._askers.get(question)
        if key := approval or self._awaited_key():
            about = {"is_owed": not approval, "in_a_row": self.answers_in_a_row + 1}
            self._kept[QUESTION] = {"key": key, "id": new_id(), **about}
        else:
            self._kept.pop(QUESTION, None)
