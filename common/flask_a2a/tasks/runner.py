"""Runs skills on threads, no more than A2A_MAX_CONCURRENT_TASKS at once.

The queue is the store itself: a task waits there as "submitted" until some process claims it.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress

from ..protocol.errors import Fault, ProtocolError
from ..protocol.model import Event, Message, State
from ..settings import Settings
from .database import Execute, StoreUnavailable
from .direct import DirectRun
from .run import Run
from .skill import Skill
from .store import Also, Record, Store
from .threads import Threads


class Runner:
    runs_tasks_here = True

    def __init__(
        self,
        store: Store,
        settings: Settings,
        skills: Mapping[str, Skill],
        skill_context: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self.store = store
        self.settings = settings
        self.skills = skills
        self.closing = False
        self.runs: set[Run] = set()
        self._skill_context = skill_context
        self._threads = Threads()
        self._lock = threading.Lock()
        self._taking = threading.Lock()
        self._slots_taken = 0
        self._backlog = False

    def submit(
        self, skill: Skill, task: Record, message: Message, submitted: Event, also: list[Also]
    ) -> None:
        """Stores a message. With a slot free, the same commit claims the task for this process."""
        starts_now = self.runs_tasks_here and self.reserve()
        events = [message, submitted, *([task.status(State.WORKING)] if starts_now else [])]
        checks = [] if starts_now else [self._check_queue]
        try:
            if not self.store.append(task, events, also=[*checks, *also]):
                problem = "The task was answered or canceled just now. Get it to see how it stands."
                raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        except BaseException:
            if starts_now:
                self.release()
            raise
        if starts_now:
            self.start(Run(self.store, self.settings, skill, task, message))
        else:
            self.queued(task)

    def answer_directly(self, skill: Skill, task: Record, message: Message) -> Message:
        if not self.reserve(queued=True):
            raise self._too_busy("never queues a call to this skill")
        run = DirectRun(self.store, self.settings, skill, task, message)
        self.start(run)
        return run.answer()

    def _check_queue(self, execute: Execute) -> None:
        """Counts within the commit, so that a burst cannot slip past the limit together."""
        sql = "SELECT count(*) FROM tasks WHERE agent = ? AND state = 'submitted'"
        if execute(sql, self.store.agent)[0][0] > (limit := self.settings.queue_limit):
            raise self._too_busy(f"queues {limit} (A2A_MAX_QUEUED_TASKS)")

    def _too_busy(self, queueing: str) -> ProtocolError:
        return ProtocolError(
            Fault.UNAVAILABLE,
            f"The agent is busy. It runs {self.settings.max_concurrent_tasks} tasks at once "
            f"(A2A_MAX_CONCURRENT_TASKS) and {queueing}. Try again shortly.",
        )

    @property
    def busy(self) -> bool:
        return self._slots_taken > 0

    def reserve(self, queued: bool = False) -> bool:
        """Takes a slot, to be given to `start` or `release`. New work does not jump the queue."""
        with self._lock:
            full = self._slots_taken >= self.settings.max_concurrent_tasks
            if self.closing or full or (self._backlog and not queued):
                return False
            self._slots_taken += 1
            return True

    def release(self, run: Run | None = None) -> None:
        """Frees a slot. That of a run is freed once, by its end or by its timeout."""
        with self._lock:
            if run is None or run in self.runs:
                self._slots_taken -= 1
            self.runs.discard(run)

    def start(self, run: Run) -> None:
        with self._lock:
            self.runs.add(run)
        self._threads.run(lambda: self._execute(run))

    def _execute(self, run: Run) -> None:
        try:
            with self._skill_context():
                run.execute()
        finally:
            self.release(run)
        if self._backlog:
            self.take_queued()

    def queued(self, task: Record) -> None:
        """Hears of a task that had to be stored as "submitted"."""
        self._take_oldest()

    def take_queued(self) -> None:
        """Starts the tasks that have waited longest, while there are slots."""
        while self._take_oldest():
            pass

    def _take_oldest(self) -> bool:
        # One thread at a time, or all that finish together would race for the same task.
        with self._taking, suppress(StoreUnavailable):
            oldest = self.store.select("state = 'submitted' ORDER BY status_at LIMIT 1")
            self._backlog = bool(oldest)
            if oldest and self.reserve(queued=True):
                self.claim(oldest[0])
                return True
        return False

    def claim(self, task: Record) -> Run | None:
        """Starts a queued task in a reserved slot, unless another process gets there first."""
        run = None
        try:
            if skill := self.skills.get(task.skill):
                events = self.store.events(task.id, after=task.seq - 2)
                asked = [event for event in events if isinstance(event, Message)]
                if asked and self.store.append(task, [task.status(State.WORKING)]):
                    run = Run(self.store, self.settings, skill, task, asked[0])
            else:
                gone = f"This agent no longer has the skill {task.skill!r}."
                self.store.append(task, [task.status(State.FAILED, gone)])
        finally:
            if run:
                self.start(run)
            else:
                self.release()
        return run
