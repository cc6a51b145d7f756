"""What keeps a task from being stranded: leases and time limits, checked about once a second.

A running task holds a lease that its process renews. If the process dies, the lease runs out and
any other fails the task. It is not run again, because that could bill or book twice.
"""

import math
import time
from datetime import datetime, timedelta, timezone

from . import notices, queries
from .database import PATIENCE_SECONDS, StoreUnavailable
from .model import State
from .run import Run
from .runner import Runner
from .settings import Settings
from .store import Store
from .wire import timestamp

LONGEST_GAP_SECONDS = 2.5  # Between two checks, when the store is well.
RECONNECT_SECONDS = 3 * PATIENCE_SECONDS


class Recovery:
    def __init__(self, store: Store, runner: Runner, settings: Settings) -> None:
        self._store = store
        self._runner = runner
        self._settings = settings
        self._lapsed_last_time: set[str] = set()
        self._ended_last_time: set[Run] = set()
        self._next_check_due = math.inf
        self._spare_leases_until = 0.0

    def check(self) -> None:
        if time.monotonic() > self._runner.grace_ends_at and not self._runner.stopped:
            self._runner.stop()
        try:
            # This times an outage for those who wait, and goes on until it has seen the end.
            if self._store.is_watched or self._store.seconds_down:
                self._store.check_writable()
            self._renew_leases()
            self._fail_overdue()
            self._write_off_stuck()
            self._fail_abandoned()
            self._fail_never_started()
        except StoreUnavailable:
            self._next_check_due = 0  # So the next check knows that it follows an outage.
            raise

    def _renew_leases(self) -> None:
        now, lease = time.time(), self._settings.lease_seconds
        running = [run.task for run in self._runner.runs.copy() if run.task.is_stored]
        if aging := [task for task in running if task.lease_until < now + lease * 0.8]:
            queries.extend_leases(self._store, aging, until=now + lease)

    def _fail_overdue(self) -> None:
        """Ends a task whose skill is in a blocking call, and so cannot notice its deadline."""
        for run in self._runner.runs.copy():
            if time.monotonic() > run.deadline:
                run.fail(notices.TIMED_OUT.format(self._settings.task_timeout))

    def _write_off_stuck(self) -> None:
        """A skill gets until the next check to notice that its task has ended."""
        runs = self._runner.runs.copy()
        working = self._store.still_working([run.task for run in runs])
        ended = {run for run in runs if run.task.id not in working}
        for run in ended & self._ended_last_time:
            self._runner.write_off(run)
        self._ended_last_time = ended

    def _fail_abandoned(self) -> None:
        """Fails a task whose lease had run out at two checks in a row.

        In an outage a live process cannot renew either, so after one it gets time to reconnect.
        """
        now = time.time()
        if lapsed := queries.lapsed(self._store, State.WORKING, before=now):
            self._store.check_writable()
        # This check came after an error or a long wait. Others may be slower to reconnect.
        if time.monotonic() > self._next_check_due:
            self._spare_leases_until = time.monotonic() + RECONNECT_SECONDS
        self._next_check_due = time.monotonic() + LONGEST_GAP_SECONDS
        for task in lapsed:
            if task.id in self._lapsed_last_time and time.monotonic() > self._spare_leases_until:
                lost = task.status(State.FAILED, notices.LOST)
                self._store.append(task, [lost], if_lease_before=now)
        self._lapsed_last_time = {task.id for task in lapsed}

    def _fail_never_started(self) -> None:
        if limit := self._settings.queue_timeout:
            long_ago = timestamp(datetime.now(timezone.utc) - timedelta(seconds=limit))
            reason = notices.NEVER_STARTED.format(limit)
            for task in queries.queued_before(self._store, long_ago):
                self._store.append(task, [task.status(State.FAILED, reason)])
