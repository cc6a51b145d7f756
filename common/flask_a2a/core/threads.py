"""Threads that are used again, since starting one costs as much as a quick task does.

Unlike the standard library's pool, these do not keep the process alive for a skill that is stuck.
"""

import contextvars
import os
import queue
import threading
from collections.abc import Callable

Job = Callable[[], None]


class Threads:
    def __init__(self) -> None:
        self._idle: list[queue.SimpleQueue[Job | None]] = []  # Each idle thread's inbox.
        self._pid, self._is_closed = os.getpid(), False

    def run(self, job: Job) -> None:
        if self._pid != os.getpid():  # Threads do not survive a fork.
            self._pid, self._idle = os.getpid(), []
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._work, args=[inbox], name="a2a-skill", daemon=True).start()
        inbox.put(job)

    def _work(self, inbox: "queue.SimpleQueue[Job | None]") -> None:
        while job := inbox.get():
            contextvars.Context().run(job)  # Each job starts with no variables set.
            del job  # An idle thread must not keep a message.
            self._idle.append(inbox)
            if self._is_closed:
                return

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().put(None)
