"""SQLite: one connection for each agent in a process, used by one thread at a time.

A commit is most of what a write costs, so threads that write at the same moment share one. Each
still waits until its own write is committed, and nothing is promised early.
"""

import os
import sqlite3
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..settings import SettingError
from .database import BUSY_SECONDS, Execute, Result, Rows, StoreUnavailable

OLDEST_VERSION = (3, 35)  # The first with RETURNING.
# How SQLite's errors begin when the trouble is with the file. Any other is a mistake in our SQL.
OUTAGES = (
    "database is locked",
    "locking protocol",
    "database or disk is full",
    "disk I/O error",
    "database disk image is malformed",
    "file is not a database",
    "unable to open database",
    "attempt to write a readonly database",
    "Cannot operate on a closed database",
)


@dataclass
class PendingWrite:
    statements: Callable[[Execute], Any]
    is_done: bool = False
    result: Any = None
    error: BaseException | None = None


class SQLite:
    def __init__(self, url: str) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise SettingError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.35 or "
                "later. Use a newer Python, or name a PostgreSQL database in A2A_DATABASE_URL."
            )
        self._path = path = url.removeprefix("sqlite:///")
        self._lock = threading.Lock()
        self._committing = threading.Lock()
        self._pending: deque[PendingWrite] = deque()
        self._data_version = 0
        try:
            # Tasks hold what users said, so only the owner may read the file.
            if not os.path.exists(path):
                os.close(os.open(path, os.O_CREAT, 0o600))
            self._file = os.stat(path)
            self._connection = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise SettingError(f"A2A_DATABASE_URL: cannot open {path}: {error}.") from None
        # A commit is on the disk before anyone hears of it, so it outlasts a power cut.
        self.query("PRAGMA synchronous = FULL")
        self.query("PRAGMA fullfsync = ON")  # On macOS, a plain sync stops at the drive's cache.
        self.query("PRAGMA foreign_keys = ON")

    def query(self, sql: str, *values: object) -> Rows:
        rows = self._acquire(sql, values)
        self._lock.release()
        return rows

    def write(self, statements: Callable[[Execute], Result]) -> Result:
        """Whoever gets the lock next commits for all who are waiting."""
        mine = PendingWrite(statements)
        self._pending.append(mine)
        if "gevent" in sys.modules:
            time.sleep(0)  # Threads join of their own accord. Greenlets must be given a turn.
        with self._committing:
            if not mine.is_done:
                self._commit([self._pending.popleft() for _ in range(len(self._pending))])
        try:
            if mine.error:
                raise mine.error
        finally:
            mine.error = None  # Its traceback holds `mine`, and that cycle would keep the message.
        result: Result = mine.result
        return result

    def _commit(self, group: list[PendingWrite]) -> None:
        try:
            self._in_one_transaction(group)
        except BaseException as error:
            for write in group:
                if len(group) == 1 or isinstance(error, StoreUnavailable):
                    write.error = error
                else:
                    self._commit([write])  # One write's refusal must not sink the others.
        for write in group:
            write.is_done = True

    def _in_one_transaction(self, group: list[PendingWrite]) -> None:
        self._check_file()
        self._acquire("BEGIN IMMEDIATE", ())
        try:
            with self._connection:
                for write in group:
                    write.result = write.statements(self._execute)
        except sqlite3.DatabaseError as error:
            if _is_outage(error):
                raise StoreUnavailable(error) from error
            raise
        finally:
            self._lock.release()

    def _check_file(self) -> None:
        """SQLite would go on writing to a deleted file, and all of that would be lost."""
        try:
            is_same = os.path.samestat(self._file, os.stat(self._path))
        except OSError:
            is_same = False
        if not is_same:
            raise StoreUnavailable("its SQLite file was deleted or replaced, so restart the agent")

    def may_have_changed(self) -> bool:
        before = self._data_version
        self._data_version = int(self.query("PRAGMA data_version")[0][0])
        return before != self._data_version

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master")}

    def set_up(self, statements: list[str]) -> None:
        self.query("PRAGMA journal_mode = WAL")
        self.write(lambda execute: [execute(statement) for statement in statements])

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _execute(self, sql: str, *values: object) -> Rows:
        cursor = self._connection.execute(sql, values)
        return cursor.fetchall() if cursor.description else [()] * cursor.rowcount

    def _acquire(self, sql: str, values: tuple[object, ...]) -> Rows:
        """Runs a first statement, and returns holding the lock.

        The waiting for another process is done here and not in SQLite, which would keep
        every other thread of this process waiting too, readers included.
        """
        give_up_at, pause = time.monotonic() + BUSY_SECONDS, 0.0005
        while True:
            self._lock.acquire()
            try:
                return self._execute(sql, *values)
            except BaseException as error:
                self._lock.release()
                if not _is_outage(error):
                    raise
                if "locked" not in str(error) or time.monotonic() > give_up_at:
                    raise StoreUnavailable(error) from error
            time.sleep(pause)
            pause = min(pause * 2, 0.01)


def _is_outage(error: BaseException) -> bool:
    return isinstance(error, sqlite3.DatabaseError) and str(error).startswith(OUTAGES)
