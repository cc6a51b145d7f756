"""Finds what other processes have appended to the logs that this one is waiting on."""

import threading

from ..core.model import State
from .appends import RowLog
from .database import BATCH, Database, StoreUnavailable, repeated

POLL_SECONDS = 0.02


class Poller:
    def __init__(self, database: Database) -> None:
        self.has_work = threading.Event()  # An idle server does not poll.
        self._database = database
        self._watched: dict[RowLog, int] = {}  # With how many watch each.
        self._unchecked: set[RowLog] = set()  # These may have grown before they were watched.
        self._lock = threading.Lock()

    def watch(self, log: RowLog) -> None:
        with self._lock:
            self._watched[log] = self._watched.get(log, 0) + 1
            self._unchecked.add(log)
            if not self.has_work.is_set():
                self.has_work.set()

    def unwatch(self, log: RowLog) -> None:
        with self._lock:
            self._watched[log] -= 1
            if not self._watched[log]:
                del self._watched[log]
                self._unchecked.discard(log)

    def watched(self) -> list[RowLog]:
        with self._lock:
            return list(self._watched)

    def poll(self) -> None:
        with self._lock:
            if not self._watched:
                self.has_work.clear()
                return
        try:
            others_have_written = self._database.may_have_changed()
            with self._lock:
                logs = list(self._watched if others_have_written else self._unchecked)
                self._unchecked.clear()
            for start in range(0, len(logs), BATCH):
                self._catch_up({log.id: log for log in logs[start : start + BATCH]})
        except StoreUnavailable:
            with self._lock:
                self._unchecked.update(self._watched)

    def _catch_up(self, logs: dict[str, RowLog]) -> None:
        sql = f"SELECT id, seq, state FROM tasks WHERE id IN ({repeated('?', list(logs))})"
        for task_id, seq, state in self._database.query(sql, *logs):
            if seq > logs[task_id].seq:
                logs[task_id].advance(seq, State(state))
