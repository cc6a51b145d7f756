"""PostgreSQL, through psycopg's pool. A connection is held only for a statement or a commit.

Nothing is left on a connection between transactions, neither a setting nor a prepared statement,
because a pooler such as PgBouncer may lend each transaction a different one.
"""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..settings import SettingError, missing_extra
from .database import BUSY_SECONDS, CommitInDoubt, Execute, Result, Rows, StoreUnavailable

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.errors import InsufficientPrivilege
    from psycopg_pool import ConnectionPool, PoolTimeout
except ImportError:
    raise missing_extra("postgres", "A2A_DATABASE_URL") from None

log = logging.getLogger(__name__)

POOL_SIZE = 8
SET_UP_LOCK = 0xA2A
DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": 5,
    # Without these two, a server that vanished would hold a request for hours.
    "keepalives_idle": 5,
    "tcp_user_timeout": 15_000,
}
TIMEOUTS = {
    "lock_timeout": BUSY_SECONDS,
    # Frees the rows of a node that froze or lost power in the middle of a commit.
    "idle_in_transaction_session_timeout": 10,
}
LONGEST_SILENCE_SECONDS = 10
POOL_CHECK_SECONDS = 0.5  # The pool checks its connections one by one, while a caller waits.


class NoAnswer(psycopg.OperationalError):
    """The server is frozen, or a pooler is waiting for it. TCP's own timeouts notice neither."""


class TimedConnection(psycopg.Connection[Any]):
    """Gives up on a server that says nothing. psycopg itself would wait for ever."""

    longest_silence = POOL_CHECK_SECONDS

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        # psycopg resumes a statement when its socket is ready, and ten times a second besides.
        heard_at = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if is_ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.longest_silence:
                    self.pgconn.finish()
                    raise NoAnswer(f"no answer in {self.longest_silence:g} seconds")
                wanted = steps.send(is_ready)
        except StopIteration as end:
            return end.value


class PostgreSQL:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # psycopg's message repeats the URL, password and all.
            raise SettingError("A2A_DATABASE_URL is not a valid PostgreSQL URL.") from None
        self._set_timeouts = "".join(
            f"SET LOCAL {name} = '{seconds:g}s'; "
            for name, seconds in TIMEOUTS.items()
            if name not in str(given.get("options"))
        )
        self._pool = ConnectionPool(
            connection_class=TimedConnection,
            kwargs={**DEFAULTS, **given, "autocommit": True, "prepare_threshold": None},
            min_size=1,
            max_size=POOL_SIZE,
            timeout=BUSY_SECONDS,
            # Cuts the pool's back-off short, so that it is soon back after a long outage.
            reconnect_timeout=BUSY_SECONDS,
            open=True,
        )

    def query(self, sql: str, *values: object) -> Rows:
        with self._connection() as connection:
            # Statements that are sent as one text are one transaction, and one round trip.
            cursor = psycopg.ClientCursor(connection)
            cursor.execute(self._set_timeouts + sql.replace("?", "%s"), values or None)
            while cursor.nextset():
                pass
            return cursor.fetchall()

    def write(self, statements: Callable[[Execute], Result]) -> Result:
        is_committing = False
        try:
            with self.transaction() as execute:
                result = statements(execute)
                is_committing = True
        except StoreUnavailable as error:
            if is_committing:
                raise CommitInDoubt("PostgreSQL did not confirm a commit") from error
            raise
        return result

    @contextmanager
    def transaction(self, longest_silence: float = LONGEST_SILENCE_SECONDS) -> Iterator[Execute]:
        """After an exception, the pool rolls back when it takes the connection."""
        with self._connection(longest_silence) as connection:
            connection.execute(f"BEGIN; {self._set_timeouts}")
            yield partial(_execute, connection)
            connection.commit()

    def may_have_changed(self) -> bool:
        return True

    def tables(self) -> set[str]:
        rows = self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    def set_up(self, statements: list[str]) -> None:
        with self.transaction(longest_silence=math.inf) as execute:
            execute("SELECT pg_advisory_xact_lock(?)", SET_UP_LOCK)
            # Even "IF NOT EXISTS" locks a table, which could deadlock with a node at work.
            if not execute("SELECT to_regclass('store_format')")[0][0]:
                for statement in statements:
                    execute(statement)

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _connection(
        self, longest_silence: float = LONGEST_SILENCE_SECONDS
    ) -> Iterator[TimedConnection]:
        try:
            with self._pool.connection() as connection:
                connection.longest_silence = longest_silence
                try:
                    yield connection
                finally:
                    connection.longest_silence = POOL_CHECK_SECONDS
        except PoolTimeout as error:
            cause = f"PostgreSQL gave no connection in {BUSY_SECONDS:g} seconds"
            raise StoreUnavailable(cause) from error
        except psycopg.Error as error:
            if _is_our_mistake(error):
                raise
            # After a restart every pooled connection is dead, not only the one that noticed.
            self._pool.check()
            # The details name hosts and users, so they go to the log alone.
            log.warning("PostgreSQL: %s", error.diag.message_primary or error)
            raise StoreUnavailable(f"PostgreSQL reports {type(error).__name__}") from error


def _is_our_mistake(error: psycopg.Error) -> bool:
    """Trying again would not help. A right that the user lacks can be granted, so that may."""
    in_the_sql = psycopg.ProgrammingError | psycopg.DataError | psycopg.IntegrityError
    return isinstance(error, in_the_sql) and not isinstance(error, InsufficientPrivilege)


def _execute(connection: TimedConnection, sql: str, *values: object) -> Rows:
    cursor = connection.execute(sql.replace("?", "%s"), values or None)
    return cursor.fetchall() if cursor.description else [()] * cursor.rowcount
