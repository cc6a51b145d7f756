"""What keeps a task from being stranded: leases and time limits, checked about once a second.

A running task holds a lease that its process renews. If the process dies, the lease runs out and
any other fails the task. To run it again could bill or book twice, so only resume=True does that.
"""

import math
import time
from datetime import datetime, timedelta, timezone

from ..core.model import State
from ..core.wire import timestamp
from . import notices, queries, signals
from .appends import Append
from .database import BUSY_SECONDS, StoreUnavailable
from .resuming import after_interruption
from .runner import Runner
from .store import SqlLog
from .turn import DurableTurn

LONGEST_GAP_SECONDS = 2.5  # Between two checks, when the store is well.
RECONNECT_SECONDS = 3 * BUSY_SECONDS


class Recovery:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._store, self._settings = runner, runner.store, runner.settings
        self._lapsed_last_time: set[str] = set()
        self._ended_last_time: set[DurableTurn] = set()
        self._next_check_due = math.inf
        self._spare_leases_until = 0.0

    def check(self) -> None:
        if time.monotonic() > self._runner.grace_ends_at and not self._store.is_stopped:
            self._runner.stop()
        try:
            # This times an outage for those who wait, and goes on until it has seen the end.
            if self._store.poller.has_work.is_set() or self._store.seconds_down:
                self._store.check_writable()
            self._renew_leases()
            self._fail_overdue()
            self._abandon_stuck()
            self._end_lost_turns()
            self._fail_never_started()
        except StoreUnavailable:
            self._next_check_due = 0  # So the next check knows that it follows an outage.
            raise

    def _renew_leases(self) -> None:
        now, lease = time.time(), self._settings.lease_seconds
        logs = [turn.log for turn in self._runner.running.copy() if isinstance(turn.log, SqlLog)]
        if aging := [log for log in logs if log.lease_until < now + lease * 0.8]:
            queries.extend_leases(
                self._store, [log.id for log in aging], State.WORKING, now + lease
            )
            for log in aging:
                log.lease_until = now + lease

    def _fail_overdue(self) -> None:
        """Ends a task whose skill is in a blocking call, and so cannot notice its deadline."""
        for turn in self._runner.running.copy():
            if time.monotonic() > turn.deadline:
                turn.fail(notices.TIMED_OUT.format(self._settings.task_timeout))

    def _abandon_stuck(self) -> None:
        """A skill gets until the next check to notice that its task has ended."""
        ended = {turn for turn in self._runner.running.copy() if turn.canceled}
        for turn in ended & self._ended_last_time:
            self._runner.abandon(turn)
        self._ended_last_time = ended

    def _end_lost_turns(self) -> None:
        """Fails, or queues again, a task whose lease had run out at two checks in a row.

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
                _, notes, _ = queries.for_the_turn(self._store, task.id)
                append = after_interruption(self._store.log_of(task), task.seq, notes, notices.LOST)
                append.if_lease_before = now
                self._commit(append)
        self._lapsed_last_time = {task.id for task in lapsed}

    def _fail_never_started(self) -> None:
        if limit := self._settings.queue_timeout:
            long_ago = timestamp(datetime.now(timezone.utc) - timedelta(seconds=limit))
            reason = notices.NEVER_STARTED.format(limit)
            for task in queries.queued_before(self._store, long_ago):
                log = self._store.log_of(task)
                self._commit(Append(log, [notices.notice(log, reason)], task.seq))

    def _commit(self, append: Append) -> None:
        self._store.commit([append])
        if append.seq and append.state is State.SUBMITTED:
            self._runner.on_queued_again(append.log.id)
        elif append.seq:
            signals.task_failed.send(self._runner.sender, task_id=append.log.id)
