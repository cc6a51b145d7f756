"""A connection to SQLite or PostgreSQL. Both take the same SQL, with `?` for a value."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from ..protocol.errors import Fault, ProtocolError
from ..settings import SettingError, missing_extra

# How long a statement waits for a busy or absent database before the caller is told.
PATIENCE_SECONDS = 3.0

Rows = list[Any]
Execute = Callable[..., Rows]


class StoreUnavailable(ProtocolError):
    def __init__(self, cause: object) -> None:
        super().__init__(Fault.UNAVAILABLE, f"The task store is unavailable: {cause}. Try again.")


class Database(Protocol):
    def query(self, sql: str, *values: object) -> Rows:
        """Runs one statement that only reads."""

    def transaction(self) -> AbstractContextManager[Execute]:
        """Gives a function that runs statements. They all take effect, or none does."""

    def may_have_changed(self) -> bool:
        """False only if no other process has written since the last call."""

    def tables(self) -> set[str]: ...

    def set_up(self, statements: list[str]) -> None:
        """Creates the tables, safely even if another process is doing the same."""

    def close(self) -> None: ...


def connect(url: str) -> Database:
    if url.startswith("sqlite:///"):
        return SQLite(url.removeprefix("sqlite:///"))
    try:
        from .postgres import PostgreSQL
    except ImportError:
        raise missing_extra("postgres", "A2A_DATABASE_URL") from None
    return PostgreSQL(url)


class SQLite:
    """One connection for the whole process, used by one thread at a time."""

    def __init__(self, path: str) -> None:
        self._lock = threading.Lock()
        self._data_version = 0
        try:
            # Tasks hold what users said, so only the owner may read the file.
            if not os.path.exists(path):
                os.close(os.open(path, os.O_CREAT, 0o600))
            self._connection = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise SettingError(f"A2A_DATABASE_URL: cannot open {path}: {error}.") from None
        # Survives a crash of the process. A power cut may lose the last commits.
        self.query("PRAGMA synchronous = NORMAL")

    def query(self, sql: str, *values: object) -> Rows:
        rows = self._acquire(sql, values)
        self._lock.release()
        return rows

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        self._acquire("BEGIN IMMEDIATE", ())
        try:
            with self._connection:
                yield self._execute
        except sqlite3.DatabaseError as error:
            raise StoreUnavailable(error) from error
        finally:
            self._lock.release()

    def may_have_changed(self) -> bool:
        before = self._data_version
        self._data_version = int(self.query("PRAGMA data_version")[0][0])
        return before != self._data_version

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master")}

    def set_up(self, statements: list[str]) -> None:
        self.query("PRAGMA journal_mode = WAL")
        with self.transaction() as execute:
            for statement in statements:
                execute(statement)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _execute(self, sql: str, *values: object) -> Rows:
        return self._connection.execute(sql, values).fetchall()

    def _acquire(self, sql: str, values: tuple[object, ...]) -> Rows:
        """Runs a first statement, and returns holding the lock.

        The waiting for another process is done here and not in SQLite, which would keep
        every other thread of this process waiting too, readers included.
        """
        give_up_at, pause = time.monotonic() + PATIENCE_SECONDS, 0.0005
        while True:
            self._lock.acquire()
            try:
                return self._execute(sql, *values)
            except BaseException as error:
                self._lock.release()
                if not isinstance(error, sqlite3.DatabaseError):
                    raise
                if "locked" not in str(error) or time.monotonic() > give_up_at:
                    raise StoreUnavailable(error) from error
            time.sleep(pause)
            pause = min(pause * 2, 0.01)
