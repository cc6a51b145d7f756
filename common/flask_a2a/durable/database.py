"""What the store needs of a database. SQLite and PostgreSQL take the same SQL."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from ..core.errors import Fault, ProtocolError

# How long a statement waits for a busy or absent database before the caller is told.
BUSY_SECONDS = 3.0
# How long a caller whose task is stored is kept waiting for the database to come back.
LONGEST_OUTAGE_SECONDS = 18
BATCH = 500  # The most rows that one statement names, or that one step of a long job takes.

Rows = list[Any]
# Takes SQL with `?` for each value, and then the values. A write with no RETURNING gives an empty
# row for each row that it changed.
Execute = Callable[..., Rows]
Result = TypeVar("Result")


class StoreUnavailable(ProtocolError):
    def __init__(self, cause: object) -> None:
        super().__init__(Fault.UNAVAILABLE, f"The task store is unavailable: {cause}. Try again.")


class CommitInDoubt(StoreUnavailable):
    """The connection broke during a commit, which may or may not have taken effect."""


class OutcomeUnknown(ProtocolError):
    """The server cannot see a task to its end. Sending the message again could run it twice."""

    def __init__(self, cause: str, task_id: str) -> None:
        advice = f"Get the task {task_id} rather than send again."
        super().__init__(Fault.OUTCOME_UNKNOWN, f"{cause} {advice}")
        self.info["metadata"] = {"taskId": task_id}


class Database(Protocol):
    def query(self, sql: str, *values: object) -> Rows:
        """Runs one statement that only reads."""

    def write(self, statements: Callable[[Execute], Result]) -> Result:
        """Calls a function in a transaction. All of its statements take effect, or none does."""

    def may_have_changed(self) -> bool:
        """False only if no other process has written since the last call."""

    def tables(self) -> set[str]: ...

    def set_up(self, statements: list[str]) -> None:
        """Creates the tables, safely even if another process is doing the same."""

    def close(self) -> None: ...


def retry(action: Callable[[], Result], until: float) -> Result:
    """Tries again for as long as the store is unavailable, up to a time on the monotonic clock."""
    while True:
        try:
            return action()
        except StoreUnavailable:
            if time.monotonic() > until:
                raise
            time.sleep(0.2)


def repeated(sql: str, items: Sequence[object]) -> str:
    return ", ".join([sql] * len(items))
