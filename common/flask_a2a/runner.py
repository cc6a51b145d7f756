"""Gives each task a thread, with no more than A2A_MAX_CONCURRENT_TASKS running at once.

A task that gets no slot waits in the store as "submitted", until some process claims it.
"""

from __future__ import annotations

import contextvars
import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from . import notices, queries
from .background import join_briefly
from .database import (
    LONGEST_OUTAGE_SECONDS,
    CommitInDoubt,
    Execute,
    StoreUnavailable,
)
from .errors import Fault, OutcomeUnknown, ProtocolError
from .model import Event, Message, State, StatusUpdate
from .queues import Queue
from .run import Run, RunSetup
from .store import ExtraWrite, TaskRow, wait_out_outage

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, setup: RunSetup, make_queue: Callable[[Runner], Queue]) -> None:
        self.store = setup.store
        self.settings = setup.settings
        self.runs: set[Run] = set()
        self.stuck: set[Run] = set()  # Their tasks have ended, but their skills have not returned.
        self.grace_ends_at = math.inf
        self.stopped = False
        self._setup = setup
        self._threads = SkillThreads()
        self._unfinished: set[Run] = set()  # Every run whose skill has not returned.
        self._slots_taken = 0
        self._slots = threading.Condition()
        self.queue = make_queue(self)

    def submit(
        self, task: TaskRow, message: Message, submitted: StatusUpdate, extra: Sequence[ExtraWrite]
    ) -> None:
        """Stores a message. With a slot free, the same commit claims the task for this process."""
        must_queue = task.is_stored and self.queue.takes_new_tasks
        starts_now = not must_queue and self._take_slot()
        events: list[Event] = [message, submitted]
        if starts_now:
            events.append(task.status(State.WORKING))
        else:
            if len(self.stuck) >= 2 * self.settings.max_concurrent_tasks:
                raise self._too_many_stuck()
            if not task.is_stored:
                raise self._too_busy("never queues a call to this skill")
            extra = [self._check_queue_length, *extra]
        try:
            if not self._append(task, events, extra):
                problem = "The task was answered or canceled just now. Get it to see how it stands."
                raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        except BaseException:
            if starts_now:
                self._free_slot()
            raise
        if starts_now:
            self._start(task, message)
        else:
            self.queue.put(task.id)

    def claim(self, task: TaskRow) -> bool:
        """Tries to start a queued task. Returns whether a slot was free, whoever got the task."""
        if self.in_grace or not self._take_slot():
            return False
        message = None
        try:
            # A queued task's log ends with its message, and then "submitted".
            last_events = self.store.events(task, after=task.seq - 2)
            if last_events and self._append(task, [task.status(State.WORKING)]):
                message = last_events[0]
        finally:
            if isinstance(message, Message):
                self._start(task, message)
            else:
                self._free_slot()
        return True

    def _append(self, task: TaskRow, events: list[Event], extra: Sequence[ExtraWrite] = ()) -> bool:
        """If the commit's reply is lost, finds out whether it took effect."""
        append = partial(self.store.append, task, events, extra=extra)
        with suppress(CommitInDoubt):
            return append()
        try:
            return wait_out_outage(append, until=time.monotonic() + LONGEST_OUTAGE_SECONDS)
        except StoreUnavailable:
            raise OutcomeUnknown("The task store failed during a commit.", task.id) from None

    def _start(self, task: TaskRow, message: Message) -> None:
        run = Run(self._setup, task, message, self._threads.run, when_over=self._finish)
        with self._slots:
            self.runs.add(run)
            self._unfinished.add(run)
        self._threads.run(run.execute)

    def _finish(self, run: Run) -> None:
        with self._slots:
            self._unfinished.remove(run)
            self.stuck.discard(run)
            self._release(run)
        if self.queue.takes_new_tasks:
            self.queue.slot_freed()

    # Slots.

    def _take_slot(self) -> bool:
        limit = self.settings.max_concurrent_tasks
        with self._slots:
            # Up to `limit` stuck threads cost no slot. Each one beyond that does.
            taken = self._slots_taken + max(len(self.stuck) - limit, 0)
            if self.stopped or taken >= limit:
                return False
            self._slots_taken += 1
            return True

    def _free_slot(self) -> None:
        with self._slots:
            self._slots_taken -= 1
            self._slots.notify_all()

    def _release(self, run: Run) -> None:
        if run in self.runs:
            self.runs.remove(run)
            self._free_slot()

    def write_off(self, run: Run) -> None:
        """Frees the slot of a run whose task has ended. Python cannot stop its thread."""
        with self._slots:
            if run not in self.runs:
                return
            self.stuck.add(run)
            self._release(run)
        line = "The skill %s is still running, although its task %s has ended. Stuck threads: %d"
        log.warning(line, run.task.skill, run.task.id, len(self.stuck))

    def wait_for(self, task: TaskRow) -> None:
        """Returns once a task holds no slot here."""
        with self._slots:
            self._slots.wait_for(lambda: all(run.task is not task for run in self.runs))

    def check_health(self) -> None:
        if len(self.stuck) >= self.settings.max_concurrent_tasks:
            raise self._too_many_stuck()
        self.queue.check_health()

    def _too_many_stuck(self) -> ProtocolError:
        return ProtocolError(
            Fault.UNAVAILABLE,
            f"The agent has {len(self.stuck)} stuck threads, whose skills did not return when "
            "their tasks ended. That is its limit (A2A_MAX_CONCURRENT_TASKS). Restart it.",
        )

    def _check_queue_length(self, execute: Execute, task: TaskRow) -> None:
        """Counts within the commit, so that a burst cannot slip past the limit together."""
        if queries.count_in(self.store, State.SUBMITTED, execute) > (
            limit := self.settings.queue_limit
        ):
            raise self._too_busy(f"queues {limit} (A2A_MAX_QUEUED_TASKS)")

    def _too_busy(self, queueing: str) -> ProtocolError:
        return ProtocolError(
            Fault.UNAVAILABLE,
            f"The agent is busy. It runs {self.settings.max_concurrent_tasks} tasks at once "
            f"(A2A_MAX_CONCURRENT_TASKS) and {queueing}. Try again shortly.",
        )

    # Stopping.

    @property
    def in_grace(self) -> bool:
        return self.grace_ends_at < math.inf

    def start_grace(self, seconds: float) -> None:
        """Leaves queued tasks to other processes, and gives running ones this long to finish."""
        self.grace_ends_at = min(self.grace_ends_at, time.monotonic() + seconds)

    def stop(self) -> None:
        """Fails whatever is still running, and lets go of the callers who wait."""
        with suppress(StoreUnavailable):  # Their leases will then fail them.
            for run in self.runs.copy():
                run.fail(notices.SHUT_DOWN)
        with self._slots:
            self.stopped = True
            for run in self.runs.copy():
                self._release(run)
        self.store.wake_watchers()

    def close(self) -> None:
        _wait_while(lambda: self._slots_taken, until=self.grace_ends_at)
        self.stop()
        # The skills that were stopped get a moment for their `finally` blocks.
        _wait_while(lambda: self._unfinished - self.stuck, until=time.monotonic() + 0.3)
        self._threads.close()
        self.queue.close()


def _wait_while(condition: Callable[[], object], until: float) -> None:
    while condition() and time.monotonic() < until:
        time.sleep(0.01)


Job = Callable[[], None]


class SkillThreads:
    """Threads that are used again, since starting one costs as much as a quick task does.

    Unlike the standard library's pool, these do not keep the process alive for a stuck skill.
    """

    def __init__(self) -> None:
        self._all: dict[threading.Thread, queue.SimpleQueue[Job | None]] = {}
        self._is_closed = False
        self._idle: list[queue.SimpleQueue[Job | None]] = []

    def run(self, job: Job) -> None:
        try:
            jobs = self._idle.pop()
        except IndexError:
            jobs = queue.SimpleQueue()  # Not imported by name, since gevent replaces it.
            thread = threading.Thread(target=self._work, args=[jobs], name="a2a-skill", daemon=True)
            thread.start()
            self._all[thread] = jobs
        jobs.put(job)

    def _work(self, jobs: queue.SimpleQueue[Job | None]) -> None:
        while job := jobs.get():
            contextvars.Context().run(job)  # Each job starts with no variables set.
            del job  # An idle thread must not keep a message's files.
            if self._is_closed:
                return
            self._idle.append(jobs)

    def close(self) -> None:
        self._is_closed, self._idle = True, []
        threads = self._all.copy()
        for jobs in threads.values():
            jobs.put(None)
        join_briefly(threads)
