"""Brings a task's new events to the threads that wait for them.

What this process writes is handed over at once. What others write is found by polling.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from .background import join_briefly
from .database import StoreUnavailable
from .errors import Fault, ProtocolError
from .model import Event

POLL_SECONDS = 0.02
MOST_HANDED_OVER = 16  # A reader that is further behind reads the store, and costs no memory.


class Watch:
    """One thread's place in a task's log: it has had the events up to number `seq`."""

    def __init__(self, task_id: str, seq: int, read_events: Callable[[int], list[Event]]) -> None:
        self.task_id = task_id
        self._seq = self._newest = seq
        self._read_events = read_events
        self._handed_over: deque[tuple[int, Sequence[Event]]] = deque(maxlen=MOST_HANDED_OVER)
        # Held while there is no news. An Event costs a stream 4 KB more, and a SimpleQueue can
        # miss its timeout before Python 3.13.
        self._quiet = threading.Lock()
        self._quiet.acquire()

    @property
    def has_news(self) -> bool:
        return self._newest > self._seq

    def tell(self, newest: int, last_events: Sequence[Event]) -> None:
        if newest > self._seq and last_events:
            self._handed_over.append((newest, last_events))
        if newest > self._newest:
            self._newest = newest
            self.wake()

    def wake(self) -> None:
        with suppress(RuntimeError):  # Released already.
            self._quiet.release()

    def wait(self, seconds: float) -> Sequence[Event] | None:
        """The next events, or None if the time passes. It may be woken early with no events."""
        if not self.has_news and not self._quiet.acquire(timeout=seconds):
            return None
        events = self._next_events() if self.has_news else []
        self._seq += len(events)
        return events

    def _next_events(self) -> Sequence[Event]:
        while self._handed_over:
            newest, events = self._handed_over.popleft()
            if 0 < (missing := newest - self._seq) <= len(events):
                return events[-missing:]
        if events := self._read_events(self._seq):
            return events
        raise purged()


class Watcher:
    def __init__(
        self,
        latest_seqs: Callable[[Sequence[str]], Iterable[tuple[str, int]]],
        may_have_changed: Callable[[], bool],
    ) -> None:
        self._latest_seqs = latest_seqs
        self._may_have_changed = may_have_changed
        self._watches: dict[str, set[Watch]] = {}
        self._unchecked: set[str] = set()  # Tasks whose logs may have grown without our knowing.
        self._lock = threading.Lock()
        self._poller: threading.Thread | None = None

    @property
    def is_watching(self) -> bool:
        return bool(self._watches)

    @contextmanager
    def watch(self, watch: Watch) -> Iterator[Watch]:
        task_id = watch.task_id
        with self._lock:
            self._watches.setdefault(task_id, set()).add(watch)
            self._unchecked.add(task_id)
            if not self._poller:
                self._poller = threading.Thread(target=self._poll, name="a2a-watcher", daemon=True)
                self._poller.start()
        try:
            yield watch
        finally:
            with self._lock:
                self._watches[task_id].remove(watch)
                if not self._watches[task_id]:
                    del self._watches[task_id]
                    self._unchecked.discard(task_id)

    def tell(self, task_id: str, seq: int, last_events: Sequence[Event] = ()) -> None:
        """Says that a task's log now ends at `seq`, with its last events if they are at hand."""
        with self._lock:
            for watch in self._watches.get(task_id, ()):
                watch.tell(seq, last_events)

    def wake_all(self) -> None:
        with self._lock:
            for watches in self._watches.values():
                for watch in watches:
                    watch.wake()

    def _poll(self) -> None:
        """Runs for as long as anything is watched, so an idle server does not poll."""
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                if not self._watches:
                    self._poller = None
                    return
            with suppress(StoreUnavailable):
                self._look_for_news()

    def _look_for_news(self) -> None:
        others_have_written = self._may_have_changed()
        with self._lock:
            ids = list(self._watches if others_have_written else self._unchecked)
            self._unchecked.clear()
        try:
            for task_id, seq in self._latest_seqs(ids):
                self.tell(task_id, seq)
        except StoreUnavailable:
            with self._lock:
                self._unchecked.update(self._watches)

    def close(self) -> None:
        if poller := self._poller:
            join_briefly([poller])


def purged() -> ProtocolError:
    problem = "The task ended, and was purged before all of it was read (A2A_KEEP_TASKS)."
    return ProtocolError(Fault.TASK_NOT_FOUND, problem)
