"""Threads that are used again, since starting one costs as much as a quick task does.

Unlike the standard library's pool, these do not keep the process alive for a stuck skill.
"""

import contextvars
import queue
import threading
from collections.abc import Callable

Job = Callable[[], None]


class Threads:
    def __init__(self) -> None:
        self._idle: list[queue.SimpleQueue[Job]] = []

    def run(self, job: Job) -> None:
        try:
            jobs = self._idle.pop()
        except IndexError:
            jobs = queue.SimpleQueue()
            threading.Thread(target=self._work, args=[jobs], name="a2a-skill", daemon=True).start()
        jobs.put(job)

    def _work(self, jobs: queue.SimpleQueue[Job]) -> None:
        while True:
            contextvars.Context().run(jobs.get())  # Each job starts with no variables set.
            self._idle.append(jobs)
