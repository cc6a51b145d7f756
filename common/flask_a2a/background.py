"""Jobs that an agent repeats on threads of their own, until it is closed."""

import logging
import threading
import time
from collections.abc import Callable, Iterable

from .database import StoreUnavailable

log = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []

    def repeat(self, pause_seconds: float, *jobs: Callable[[], None]) -> None:
        """Starts one thread, which does these jobs now and again after each pause."""
        thread = threading.Thread(
            target=self._work, args=[pause_seconds, jobs], name="a2a-background", daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _work(self, pause_seconds: float, jobs: Iterable[Callable[[], None]]) -> None:
        while not self._closed.is_set():
            try:
                for job in jobs:
                    job()
            except StoreUnavailable as error:
                log.warning("%s", error)
            except Exception:
                log.exception("A background job failed, and will be tried again")
            self._closed.wait(pause_seconds)

    def close(self) -> None:
        self._closed.set()
        join_briefly(self._threads)


def join_briefly(threads: Iterable[threading.Thread]) -> None:
    """Waits for threads that were told to end, but not for one that is stuck."""
    give_up_at = time.monotonic() + 0.5
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(give_up_at - time.monotonic(), 0))
