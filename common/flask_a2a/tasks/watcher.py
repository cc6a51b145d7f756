"""Wakes threads that wait on a task: at once for this process's writes, by polling for others'."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .database import Database, StoreUnavailable

POLL_SECONDS = 0.02
IDS_PER_QUERY = 500


class Watch:
    """One thread's interest in the events of a task that come after number `seq`."""

    def __init__(self, seq: int) -> None:
        self.seq = seq
        self.changed = threading.Event()

    def wait(self, seconds: float) -> bool:
        """Returns True when there may be news, or False when the time is up."""
        if woken := self.changed.wait(seconds):
            self.changed.clear()
        return woken


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watches: dict[str, set[Watch]] = {}
        self._lock = threading.Lock()
        self._polling = False

    @contextmanager
    def watch(self, task_id: str, seq: int) -> Iterator[Watch]:
        """Read the task after entering and before waiting, and no event can slip between."""
        watch = Watch(seq)
        with self._lock:
            self._watches.setdefault(task_id, set()).add(watch)
            if not self._polling:
                threading.Thread(target=self._poll, name="a2a-watcher", daemon=True).start()
                self._polling = True
        try:
            yield watch
        finally:
            with self._lock:
                self._watches[task_id].remove(watch)
                if not self._watches[task_id]:
                    del self._watches[task_id]

    def wake(self, task_id: str, seq: int) -> None:
        with self._lock:
            for watch in self._watches.get(task_id, ()):
                if watch.seq < seq:
                    watch.changed.set()

    def wake_all(self) -> None:
        with self._lock:
            for watches in self._watches.values():
                for watch in watches:
                    watch.changed.set()

    def _poll(self) -> None:
        """Runs for as long as anything is watched, so an idle server does not poll."""
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                if not self._watches:
                    self._polling = False
                    return
            with suppress(StoreUnavailable):
                if self._database.may_have_changed():
                    self._wake_changed()

    def _wake_changed(self) -> None:
        with self._lock:
            watched = list(self._watches)
        for start in range(0, len(watched), IDS_PER_QUERY):
            ids = watched[start : start + IDS_PER_QUERY]
            sql = f"SELECT id, seq FROM tasks WHERE id IN ({', '.join('?' * len(ids))})"
            for task_id, seq in self._database.query(sql, *ids):
                self.wake(task_id, seq)
