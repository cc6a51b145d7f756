"""Lets the writes of several threads share one commit, which is most of what a write costs.

Each thread still waits until its own write is committed, so nothing is promised early.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .database import Database, Execute, StoreUnavailable

Result = TypeVar("Result")


@dataclass
class Write:
    statements: Callable[[Execute], Any]
    taken: bool = False
    result: Any = None
    error: BaseException | None = None


class GroupCommit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[Write] = deque()
        self._lock = threading.Lock()

    def write(self, statements: Callable[[Execute], Result]) -> Result:
        """Whoever gets the lock next commits for all who are waiting."""
        mine = Write(statements)
        self._waiting.append(mine)
        if "gevent" in sys.modules:
            time.sleep(0)  # Threads join of their own accord. Greenlets must be given a turn.
        with self._lock:
            if not mine.taken:
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        if mine.error:
            raise mine.error
        result: Result = mine.result
        return result

    def _commit(self, group: list[Write]) -> None:
        try:
            with self._database.transaction() as execute:
                for write in group:
                    write.result = write.statements(execute)
        except BaseException as error:
            for write in group:
                if len(group) == 1 or isinstance(error, StoreUnavailable):
                    write.error = error
                else:
                    self._commit([write])  # One write's refusal must not sink the others.
        for write in group:
            write.taken = True
