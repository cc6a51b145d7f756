"""Gives each step, approval, ask and chat its key in the journal.

A key is a path that a later turn will arrive at too, such as `step "pay"/` or, for the first ask
within that step, `step "pay"/ask 0/`.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from ..core.turn import Misuse, Stopped

NO_ORDER = (
    "A thread cannot use confirm, ask or chat while a step runs, since it is not known whether it "
    "is that step's. Call them from the step's function, or use asyncio.to_thread."
)


@dataclass
class Scope:
    """The skill, a step or one call of a tool. What is inside is numbered apart from the rest."""

    key: str = ""
    steps_outside: int = 0  # How many were running when a tool was called.
    counts: dict[str, int] = field(default_factory=dict)
    step_names: set[str] = field(default_factory=set)


_scope: ContextVar[Scope] = ContextVar("scope")


class Scopes:
    def __init__(self) -> None:
        self.asks_overlapped = False  # Asks from several threads come in no fixed order.
        self._default_scope = Scope()  # For a thread that was started without our context.
        self._step_scopes: dict[str, Scope] = {}
        self._steps_running = self._asks_running = 0
        self._is_closed = False
        self._lock = threading.Lock()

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
            number = scope.counts[kind] = scope.counts.get(kind, -1) + 1
            return f"{scope.key}{kind} {number}/"

    def step_key(self, name: str) -> str:
        with self._lock:
            scope = self._scope
            if name in scope.step_names:
                raise Misuse(f"Two steps are named {name!r}. Give each a name of its own.")
            scope.step_names.add(name)
        return f"{scope.key}step {json.dumps(name)}/"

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
