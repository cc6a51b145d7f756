"""What keeps tasks from being stranded: leases, timeouts, the queue, purging and a clean stop.

A running task holds a lease that its process renews. If the process dies, the lease runs out and
any other fails the task. It is not run again, because that could bill or book twice.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..protocol.errors import Fault, ProtocolError
from ..protocol.model import State
from .database import PATIENCE_SECONDS, StoreUnavailable
from .purge import purge
from .run import out_of_time
from .runner import Runner

log = logging.getLogger(__name__)

LOST = "The process that ran this task stopped, and its lease ran out. Send the message again."
PURGED = "The task ended, and was purged before all of it was read (A2A_KEEP_TASKS)."
SHUT_DOWN = "The server shut down before this task finished. Send the message again."


class Upkeep:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.store = runner.store
        self.settings = runner.settings
        self.stopped = threading.Event()
        self._lapsed: set[str] = set()
        self._outage_until = 0.0

    def start(self) -> None:
        # Leases have a thread to themselves, so that a slow broker or purge cannot cost one.
        for chores in (
            [self.renew_leases, self.fail_overdue, self.fail_abandoned],
            [self.runner.take_queued, partial(purge, self.store, self.settings.keep_tasks)],
        ):
            threading.Thread(
                target=self._repeat, args=chores, name="a2a-upkeep", daemon=True
            ).start()
        if self.settings.push_hosts:
            from .push import Pusher  # It brings in requests, which most agents never need.

            Pusher(self.store, self.settings, self.stopped).start()

    def _repeat(self, *chores: Callable[[], None]) -> None:
        while not self.stopped.is_set():
            try:
                for chore in chores:
                    chore()
            except StoreUnavailable as error:
                log.warning("%s", error)
                # Other processes may take this long to get back to the store.
                self._outage_until = time.monotonic() + 2 * PATIENCE_SECONDS
            except Exception:
                log.exception("Upkeep failed, and will try again")
            self.stopped.wait(min(self.settings.lease_seconds / 4, 1))

    def renew_leases(self) -> None:
        now, lease = time.time(), self.settings.lease_seconds
        tasks = [run.task for run in self.runner.runs.copy() if run.task.seq]
        if aging := [task for task in tasks if task.lease_until < now + lease * 0.8]:
            with self.store.database.transaction() as execute:
                for task in aging:
                    execute("UPDATE tasks SET lease_until = ? WHERE id = ?", now + lease, task.id)
            for task in aging:
                task.lease_until = now + lease

    def fail_overdue(self) -> None:
        """Ends a task whose skill is stuck in a blocking call, and gives its slot to another."""
        for run in self.runner.runs.copy():
            if time.monotonic() > run.deadline:
                run.abandon(out_of_time(self.settings))
                self.runner.release(run)

    def fail_abandoned(self) -> None:
        """A store that takes no writes lapses leases too, so a holder first gets its chance."""
        lapsed = self.store.select("state = 'working' AND lease_until < ?", time.time())
        if lapsed:
            self.store.check_writable()
        for task in lapsed:
            if task.id in self._lapsed and time.monotonic() > self._outage_until:
                self.store.append(task, [task.status(State.FAILED, LOST)])
        self._lapsed = {task.id for task in lapsed}

    def check_not_stuck(self, task_id: str) -> None:
        """Raises if whoever follows this task would otherwise wait for ever."""
        if not (found := self.store.select("id = ?", task_id)):
            raise ProtocolError(Fault.TASK_NOT_FOUND, PURGED)
        long_ago = time.time() - max(self.settings.lease_seconds, 5)
        if found[0].state is State.WORKING and found[0].lease_until < long_ago:
            self.store.check_writable()  # It would have been failed, had the store taken writes.

    def stop(self, grace_seconds: float) -> None:
        """Lets running tasks finish for a while, then fails the rest. Queued tasks stay queued."""
        self.runner.closing = True
        give_up_at = time.monotonic() + grace_seconds
        while self.runner.busy and time.monotonic() < give_up_at:
            time.sleep(0.02)
        with suppress(StoreUnavailable):
            for run in self.runner.runs.copy():
                run.abandon(SHUT_DOWN)
        for run in self.runner.runs.copy():
            self.runner.release(run)  # If the store was down, its lease will fail it.
        self.stopped.set()
        self.store.watcher.wake_all()
