"""Brings a task's new events to the threads that wait for them.

What this process writes is handed over at once. What others write is found by polling.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from ..protocol.model import Event
from .database import Database, StoreUnavailable

POLL_SECONDS = 0.02
IDS_PER_QUERY = 500

ReadEvents = Callable[[str, int], list[Event]]


class Watch:
    """One thread's place in a task's log: it has had the events up to number `seq`."""

    def __init__(self, task_id: str, seq: int, read_events: ReadEvents) -> None:
        self.task_id = task_id
        self.seq = seq
        self.newest = seq
        # A Queue costs a stream 4 KB more. A SimpleQueue can miss its timeout before Python 3.13.
        self.news: deque[tuple[int, Sequence[Event]]] = deque()
        self._no_news = threading.Lock()
        self._no_news.acquire()
        self._read_events = read_events

    def put(self, seq: int, events: Sequence[Event]) -> None:
        self.news.append((seq, events))
        with suppress(RuntimeError):  # Released already.
            self._no_news.release()

    def wait(self, seconds: float) -> Sequence[Event] | None:
        """The next events, or None if the time passes with no news."""
        while not self.news:
            if not self._no_news.acquire(timeout=seconds):
                return None
        seq, events = self.news.popleft()
        missing = max(seq - self.seq, 0)
        if missing > len(events):  # Another process wrote some, so the store has them.
            events = self._read_events(self.task_id, self.seq)
        else:
            events = events[len(events) - missing :]
        self.seq += len(events)
        return events


class Watcher:
    def __init__(self, database: Database, read_events: ReadEvents) -> None:
        self._database = database
        self._read_events = read_events
        self._watches: dict[str, set[Watch]] = {}
        self._lock = threading.Lock()
        self._polling = False

    @property
    def watching(self) -> bool:
        return bool(self._watches)

    @contextmanager
    def watch(self, task_id: str, seq: int) -> Iterator[Watch]:
        """Enter this before reading or writing the task, and no event can slip between."""
        watch = Watch(task_id, seq, self._read_events)
        with self._lock:
            self._watches.setdefault(task_id, set()).add(watch)
            must_start, self._polling = not self._polling, True
        if must_start:
            threading.Thread(target=self._poll, name="a2a-watcher", daemon=True).start()
        try:
            yield watch
        finally:
            with self._lock:
                self._watches[task_id].remove(watch)
                if not self._watches[task_id]:
                    del self._watches[task_id]

    def tell(self, task_id: str, seq: int, events: Sequence[Event] = ()) -> None:
        """Says that a task's log now ends at `seq`, with its last events if they are at hand."""
        with self._lock:
            for watch in self._watches.get(task_id, ()):
                if watch.newest < seq:
                    watch.newest = seq
                    watch.put(seq, events)

    def wake_all(self) -> None:
        with self._lock:
            for watches in self._watches.values():
                for watch in watches:
                    watch.put(0, ())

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
                    self._tell_changed()

    def _tell_changed(self) -> None:
        with self._lock:
            watched = list(self._watches)
        for start in range(0, len(watched), IDS_PER_QUERY):
            ids = watched[start : start + IDS_PER_QUERY]
            sql = f"SELECT id, seq FROM tasks WHERE id IN ({', '.join('?' * len(ids))})"
            for task_id, seq in self._database.query(sql, *ids):
                self.tell(task_id, seq)
