"""Gives each turn a slot and a thread. There are A2A_MAX_CONCURRENT_TASKS slots in a process.

A task that gets no slot waits in the store as "submitted", until some process claims it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..core.errors import Fault, ProtocolError
from ..core.model import Message, State
from ..core.threads import Threads
from ..settings import Settings
from . import queries, signals
from .database import OutcomeUnknown, StoreUnavailable
from .store import SqlLog, Store, TaskRow
from .turn import Assignment, DurableTurn

logger = logging.getLogger(__name__)


class Runner:
    """`sender` is for the signals."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        new_turn: Callable[[Assignment], DurableTurn],
        sender: object,
    ) -> None:
        self.store, self.settings = store, settings
        self.running: set[DurableTurn] = set()  # Each of these holds a slot.
        self.stuck: set[DurableTurn] = set()  # Their tasks have ended, but their skills go on.
        self.grace_ends_at = math.inf
        self.on_slot_freed: Callable[[], None] = lambda: None
        self.on_queued_again: Callable[[str], None] = lambda task_id: None
        self._new_turn, self.sender = new_turn, sender
        self._threads = Threads()
        self._unfinished: set[DurableTurn] = set()  # Every turn whose skill has not returned.
        self._slots_taken = 0
        self._slots = threading.Condition()

    def start(self, claim: Callable[[], Assignment | None]) -> bool:
        """With a slot free, calls `claim` to mark a task as working, and runs the turn it gives.

        Returns whether a slot was free.
        """
        if not self._take_slot():
            return False
        turn = None
        try:
            if assignment := claim():
                turn = self._new_turn(assignment)
        finally:
            if turn:
                self._spawn(turn)
            else:
                with self._slots:
                    self._slots_taken -= 1
        return True

    def claim(self, row: TaskRow) -> bool:
        """Tries to start a queued task. Returns whether a slot was free, whoever got the task."""
        return not self.in_grace and self.start(partial(self._claim_queued, row))

    def _claim_queued(self, row: TaskRow) -> Assignment | None:
        log = self.store.log_of(row)
        before_message = queries.latest_message(self.store, row.id) - 1
        message = next(iter(log.read(after=before_message, limit=1)), None)
        stored = queries.for_the_turn(self.store, row.id)  # By rule 2, it holds if we get the task.
        seq = log.append([log.status_event(State.WORKING)], after=row.seq)
        if not seq or not isinstance(message, Message):
            return None
        return Assignment(log, seq, message, row.owner, *stored)

    def _spawn(self, turn: DurableTurn) -> None:
        with self._slots:
            self.running.add(turn)
            self._unfinished.add(turn)
        if isinstance(turn.log, SqlLog):
            self.store.poller.watch(turn.log)  # So that it hears of a cancel from anywhere.
        try:
            self._threads.run(partial(self._run, turn))
        except RuntimeError as error:  # The system has no thread to give.
            try:
                turn.crash(error)
            finally:
                self._finish(turn)

    def _run(self, turn: DurableTurn) -> None:
        try:
            signals.turn_started.send(self.sender, turn=turn)
            turn.run()
            signals.turn_ended.send(self.sender, turn=turn)
        except Exception:
            logger.exception("The end of task %s could not be stored", turn.log.id)
        finally:
            self._finish(turn)
        self.on_slot_freed()

    def _finish(self, turn: DurableTurn) -> None:
        if isinstance(turn.log, SqlLog):
            self.store.poller.unwatch(turn.log)
        with self._slots:
            self._unfinished.remove(turn)
            self.stuck.discard(turn)
            self._release(turn)

    # Slots.

    def _take_slot(self) -> bool:
        limit = self.settings.max_concurrent_tasks
        with self._slots:
            # Up to `limit` stuck threads cost no slot. Each one beyond that does.
            taken = self._slots_taken + max(len(self.stuck) - limit, 0)
            if self.store.is_stopped or taken >= limit:
                return False
            self._slots_taken += 1
            return True

    def _release(self, turn: DurableTurn) -> None:
        """Frees a turn's slot, if it still has one. Hold `_slots`."""
        if turn in self.running:
            self.running.remove(turn)
            self._slots_taken -= 1
            self._slots.notify_all()

    def abandon(self, turn: DurableTurn) -> None:
        """Frees the slot of a turn whose task has ended. Python cannot stop its thread."""
        with self._slots:
            if turn not in self.running:
                return
            self.stuck.add(turn)
            self._release(turn)
        line = "The skill %s is still running, although its task %s has ended. Stuck threads: %d"
        logger.warning(line, turn.log.skill_id, turn.log.id, len(self.stuck))

    def wait_for(self, task_id: str) -> None:
        """Returns once a task holds no slot here."""
        with self._slots:
            self._slots.wait_for(lambda: all(turn.log.id != task_id for turn in self.running))

    def refuse_if_stuck(self, most: int) -> None:
        if len(self.stuck) >= most:
            raise ProtocolError(
                Fault.UNAVAILABLE,
                f"The agent has {len(self.stuck)} stuck threads, whose skills did not return when "
                "their tasks ended. That is its limit (A2A_MAX_CONCURRENT_TASKS). Restart it.",
            )

    # Stopping.

    @property
    def in_grace(self) -> bool:
        return self.store.is_in_grace

    @property
    def has_work(self) -> bool:
        """Whether a task runs here, or runs elsewhere for a caller who waits here."""
        followed = self.store.poller.watched()
        return bool(self.running) or any(log.state is State.WORKING for log in followed)

    def start_grace(self, seconds: float) -> None:
        """Leaves queued tasks to other processes, and gives running ones this long to finish."""
        self.grace_ends_at = min(self.grace_ends_at, time.monotonic() + seconds)
        self.store.is_in_grace = True

    def stop(self) -> None:
        """Fails or queues again whatever is still running, and lets go of the callers who wait."""
        # Those in memory come first, since an outage ends this loop. Leases fail the rest.
        turns = sorted(self.running.copy(), key=lambda turn: isinstance(turn.log, SqlLog))
        with suppress(StoreUnavailable, OutcomeUnknown):
            for turn in turns:
                turn.shut_down()
        with self._slots:
            self.store.stop_followers()
            for turn in self.running.copy():
                self._release(turn)
        for turn in turns:
            if turn.outcome is State.SUBMITTED:
                self.on_queued_again(turn.log.id)

    def close(self) -> None:
        _wait_while(lambda: self._slots_taken, until=self.grace_ends_at)
        self.stop()
        # The skills that were stopped get a moment for their `finally` blocks.
        _wait_while(lambda: self._unfinished - self.stuck, until=time.monotonic() + 0.3)
        self._threads.close()


def _wait_while(condition: Callable[[], object], until: float) -> None:
    while condition() and time.monotonic() < until:
        time.sleep(0.01)
