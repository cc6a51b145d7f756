"""Jobs that an agent repeats on threads of their own, until it is closed."""

import logging
import threading
import time
from collections.abc import Iterable

from ..core.errors import ProtocolError
from ..core.threads import Job

logger = logging.getLogger(__name__)


class Background:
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
        give_up_at = time.monotonic() + 0.5  # One may be stuck on the store.
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(give_up_at - time.monotonic(), 0))
