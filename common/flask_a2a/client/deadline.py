"""One deadline for a whole call."""

import math
import threading
import time

from .errors import CallError, TimedOut

SHORTEST_TRY = 0.05


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._end = time.monotonic() + self.seconds

    def left(self) -> float:
        """The seconds that remain. Raises if there are none."""
        if not (left := self._end - time.monotonic()) > 0:
            raise TimedOut(f"The call timed out after {round(self.seconds, 3):g} s.")
        return min(left, threading.TIMEOUT_MAX / 2)

    def pause_after(self, error: CallError, seconds: float = 0) -> None:
        """Pauses, for longer if the server asked. Raises the error if that would leave no time."""
        seconds = max(seconds, error.retry_after)
        if time.monotonic() + seconds + SHORTEST_TRY > self._end:
            raise error
        time.sleep(seconds)
