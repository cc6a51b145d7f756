"""Keeps connections open from one request to the next.

A send cannot be repeated, so it must not go out on a connection that the other end is about to
close. One that has been idle for long is therefore dropped, and never tried.
"""

import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import requests

# More than the pause between two polls, and less than the 2 s after which gunicorn hangs up.
MAX_IDLE_SECONDS = 1.5
MAX_IDLE_SESSIONS = 10


class IdleSession(NamedTuple):
    session: requests.Session
    since: float
    process: int

    @property
    def is_fresh(self) -> bool:
        # After a fork, the parent holds the same socket.
        return self.process == os.getpid() and 0 <= time.time() - self.since < MAX_IDLE_SECONDS


class Connections:
    """Lends each session to one request at a time. Their sockets close when this is dropped."""

    def __init__(self) -> None:
        self._idle: dict[str, deque[IdleSession]] = defaultdict(deque)

    @contextmanager
    def borrow(self, origin: str) -> Iterator[requests.Session]:
        idle = self._idle[origin]
        session = _take_fresh(idle) or requests.Session()
        try:
            yield session
        finally:
            session.cookies.clear()
            if len(idle) < MAX_IDLE_SESSIONS:
                # The wall clock, because it also runs while a laptop sleeps.
                idle.append(IdleSession(session, time.time(), os.getpid()))
            else:
                session.close()


def _take_fresh(idle: deque[IdleSession]) -> requests.Session | None:
    with suppress(IndexError):  # Taking is atomic, where looking first would not be.
        while not (oldest := idle.popleft()).is_fresh:
            oldest.session.close()
        return oldest.session
    return None
