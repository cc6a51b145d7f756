"""The threads of an agent. None of them keeps the process alive, and all end when it is closed."""

import contextvars
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable

from ..core.errors import ProtocolError

logger = logging.getLogger(__name__)

Job = Callable[[], None]


class Background:
    """Jobs that are repeated, each group on a thread of its own."""

    def __init__(self) -> None:
        self._closed = threading.Event()
        self._threads: dict[threading.Thread, threading.Event] = {}

    def repeat(
        self,
        seconds: float,
        *jobs: Job,
        name: str = "background",
        when: threading.Event | None = None,
    ) -> None:
        """Does these jobs now, and again at this interval. With `when`, only while that is set."""
        if when is None:
            (when := threading.Event()).set()
        arguments = seconds, jobs, when
        thread = threading.Thread(
            target=self._work, args=arguments, name=f"a2a-{name}", daemon=True
        )
        thread.start()
        self._threads[thread] = when

    def _work(self, seconds: float, jobs: Iterable[Job], when: threading.Event) -> None:
        while not self._closed.is_set() and when.wait() and not self._closed.is_set():
            began = time.monotonic()
            try:
                for job in jobs:
                    job()
            except ProtocolError as error:  # The store is unavailable.
                logger.warning("%s", error)
            except Exception:
                logger.exception("A background job failed, and will be tried again")
            self._closed.wait(max(began + seconds - time.monotonic(), seconds / 2))

    def close(self) -> None:
        self._closed.set()
        for when in self._threads.values():
            when.set()
        _join_briefly(self._threads)


class ThreadPool:
    """Threads that are used again, since starting one costs as much as a quick task does."""

    def __init__(self) -> None:
        self._all: dict[threading.Thread, queue.SimpleQueue[Job | None]] = {}
        self._idle: list[queue.SimpleQueue[Job | None]] = []
        self._is_closed = False

    def run(self, job: Job) -> None:
        try:
            jobs = self._idle.pop()
        except IndexError:
            jobs = queue.SimpleQueue()  # Not imported by name, since gevent replaces it.
            thread = threading.Thread(target=self._work, args=[jobs], name="a2a-skill", daemon=True)
            thread.start()
            self._all[thread] = jobs
        jobs.put(job)

    def _work(self, jobs: "queue.SimpleQueue[Job | None]") -> None:
        while job := jobs.get():
            contextvars.Context().run(job)  # Each job starts with no variables set.
            del job  # An idle thread must not keep a message's files.
            if self._is_closed:
                return
            self._idle.append(jobs)

    def close(self) -> None:
        self._is_closed, self._idle = True, []
        threads = self._all.copy()
        for jobs in threads.values():
            jobs.put(None)
        _join_briefly(threads)


def _join_briefly(threads: Iterable[threading.Thread]) -> None:
    """Waits for threads that were told to end, but not for one that is stuck."""
    give_up_at = time.monotonic() + 0.5
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(give_up_at - time.monotonic(), 0))
