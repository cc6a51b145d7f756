"""One deadline for a whole call, and reads that are tried again until it."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from .errors import CallError, TimedOut

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0

log = logging.getLogger(__package__)
Result = TypeVar("Result")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """The seconds that remain. Raises if there are none."""
        if not (left := self._end - time.monotonic()) > 0:
            raise TimedOut(f"The call timed out after {round(self.seconds, 3):g} s.")
        return min(left, threading.TIMEOUT_MAX / 2)

    def wait_out(self, error: CallError, pause: float = 0) -> None:
        """Pauses, for longer if the server asked. Raises the error if that would leave no time."""
        pause = max(pause, error.retry_after)
        if time.monotonic() + pause + FIRST_PAUSE > self._end:
            raise error
        time.sleep(pause)

    def keep_trying(self, read: Callable[[], Result]) -> Result:
        """Only for a request that changes nothing."""
        pause = FIRST_PAUSE
        while True:
            try:
                return read()
            except CallError as error:
                if not error.is_temporary:
                    raise
                if pause == FIRST_PAUSE:
                    log.info("%s Trying again.", error)
                self.wait_out(error, pause)
            pause = min(pause * 2, LONGEST_PAUSE)
