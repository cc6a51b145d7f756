"""PostgreSQL, through psycopg's pool. A connection is held only for a statement or a commit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from ..settings import SettingError
from .database import PATIENCE_SECONDS, Execute, Rows, StoreUnavailable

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
# The second frees the rows of a node that froze or lost power in the middle of a commit.
OPTIONS = f"-c lock_timeout={PATIENCE_SECONDS:.0f}s -c idle_in_transaction_session_timeout=10s"


class PostgreSQL:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # psycopg's message repeats the URL, password and all.
            raise SettingError("A2A_DATABASE_URL is not a valid PostgreSQL URL.") from None
        options = f"{OPTIONS} {given.get('options', '')}"
        self._pool = ConnectionPool(
            kwargs={**DEFAULTS, **given, "options": options, "autocommit": True},
            min_size=1,
            max_size=POOL_SIZE,
            timeout=PATIENCE_SECONDS,
            # Cuts the pool's back-off short, so that it is soon back after a long outage.
            reconnect_timeout=PATIENCE_SECONDS,
            open=True,
        )

    def query(self, sql: str, *values: object) -> Rows:
        with self._connection() as connection:
            return _execute(connection, sql, *values)

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._connection() as connection, connection.transaction():
            yield partial(_execute, connection)

    def may_have_changed(self) -> bool:
        return True

    def tables(self) -> set[str]:
        rows = self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    def set_up(self, statements: list[str]) -> None:
        with self.transaction() as execute:
            execute("SELECT pg_advisory_xact_lock(?)", SET_UP_LOCK)
            # Even "IF NOT EXISTS" locks a table, which could deadlock with a node at work.
            if not execute("SELECT to_regclass('store_format')")[0][0]:
                for statement in statements:
                    execute(statement)

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection[Any]]:
        try:
            with self._pool.connection() as connection:
                yield connection
        except PoolTimeout as error:
            cause = f"PostgreSQL gave no connection in {PATIENCE_SECONDS:g} seconds"
            raise StoreUnavailable(cause) from error
        except psycopg.Error as error:
            # After a restart every pooled connection is dead, not only the one that noticed.
            self._pool.check()
            # The details name hosts and users, so they go to the log alone.
            log.warning("PostgreSQL: %s", error.diag.message_primary or error)
            raise StoreUnavailable(f"PostgreSQL reports {type(error).__name__}") from error


def _execute(connection: psycopg.Connection[Any], sql: str, *values: object) -> Rows:
    cursor = connection.execute(sql.replace("?", "%s"), values or None)
    return cursor.fetchall() if cursor.description else []
