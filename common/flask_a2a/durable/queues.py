"""How a task that waits in the store reaches a process that can run it."""

import threading
from contextlib import suppress

from . import queries
from .database import OutcomeUnknown, StoreUnavailable
from .runner import Runner


class Queue:
    """What a node tells its queue. celery.py has the other kind."""

    takes_new_tasks: bool  # Even though a slot is free: older tasks wait, or a broker decides.

    def put(self, task_id: str) -> None:
        """Hears of a task that was stored as "submitted". It must not raise."""

    def tend(self) -> None:
        """Sees to the tasks that are still waiting. It is called about once a second."""

    def slot_freed(self) -> None:
        """Hears that a skill has returned in this process."""

    def check_health(self) -> None:
        """Raises if queued tasks cannot reach anyone."""

    def close(self) -> None:
        """Lets go of any connection."""


class LocalQueue(Queue):
    """This process takes the oldest queued task whenever it has a slot."""

    def __init__(self, runner: Runner) -> None:
        self.takes_new_tasks = False
        self._runner = runner
        self._taking = threading.Lock()

    def put(self, task_id: str) -> None:
        self._take_oldest()

    def tend(self) -> None:
        while self._take_oldest():
            pass

    def slot_freed(self) -> None:
        if self.takes_new_tasks:
            self.tend()

    def _take_oldest(self) -> bool:
        # One thread at a time, or all that finish together would race for the same task.
        with self._taking, suppress(StoreUnavailable, OutcomeUnknown):
            oldest = queries.oldest_queued(self._runner.store)
            self.takes_new_tasks = oldest is not None
            return oldest is not None and self._runner.claim(oldest)
        return False
