"""Numbers a turn's asks, so that a later turn of the task finds each one's record again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from weakref import WeakKeyDictionary

from ..skills.turn import Turn


class AskOrder:
    def __init__(self) -> None:
        self.has_overlapped = False  # Asks from several threads come in no fixed order.
        self._scope, self._numbers = "", count()
        self._is_asking = threading.Lock()

    def next_key(self) -> str:
        return f"{self._scope}{next(self._numbers)}"

    @contextmanager
    def asking(self) -> Iterator[None]:
        is_alone = self._is_asking.acquire(blocking=False)
        self.has_overlapped |= not is_alone
        try:
            yield
        finally:
            if is_alone:
                self._is_asking.release()

    @contextmanager
    def apart(self, name: str) -> Iterator[None]:
        """For a step that is taken up again by its name, without the steps before it."""
        outer = self._scope, self._numbers
        self._scope, self._numbers = f"{name}:", count()
        try:
            yield
        finally:
            self._scope, self._numbers = outer


_orders: WeakKeyDictionary[Turn, AskOrder] = WeakKeyDictionary()


def order_of(turn: Turn) -> AskOrder:
    return _orders.setdefault(turn, AskOrder())
