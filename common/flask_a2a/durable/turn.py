"""A turn on a stored log. It has limits on its time and its output, and it waits out an outage."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from flask import Flask

from ..core.log import Log, TaskSoFar, new_state
from ..core.model import (
    INTERRUPTED,
    TERMINAL,
    TURN_OVER,
    ArtifactUpdate,
    Event,
    Message,
    State,
    StatusUpdate,
    text_of,
)
from ..core.turn import Misuse, Skill, Stopped, Turn
from ..core.wire import Json, write_json
from ..settings import Settings
from . import notices, summaries
from .appends import Append, ExtraWrite
from .database import Execute, OutcomeUnknown, Result, StoreUnavailable, retry
from .notices import Notice, notice
from .store import SqlLog, Store

BYTES_AROUND_AN_EVENT = 200  # About what it takes, besides its parts.
MAY_GROW_LONG = 10  # From this event on a turn adds its log up, while there are few to read back.
CANNOT_BE_ANSWERED = "cannot_be_answered"  # A note: the caller has no id with which to answer.
RENEW = "UPDATE tasks SET lease_until = ? WHERE id = ? AND seq = ? AND state = 'working'"


@dataclass
class Assignment:
    """What a turn is given. Its log is in memory if its skill has task=False."""

    log: Log
    seq: int
    message: Message
    user: str
    metadata: Json
    notes: Json  # What the layers above must know of the call that brought the message.
    memory: Json


class DurableTurn(Turn):
    def __init__(
        self, given: Assignment, skill: Skill, store: Store, settings: Settings, app: Flask
    ) -> None:
        super().__init__(given.log, given.seq, skill, given.message)
        self.memory, self.metadata, self.user = given.memory, given.metadata, given.user or None
        self.notes, self.store = given.notes, store
        self.deadline = time.monotonic() + settings.task_timeout
        self.error: BaseException | None = None  # What the skill crashed with.
        self._settings, self._app = settings, app
        self._output_bytes = 0
        self._last_writes: Sequence[ExtraWrite] = ()  # For the commit that ends the turn.
        self._so_far: TaskSoFar | None = None

    @property
    def canceled(self) -> bool:
        """Whether the task was canceled or ran out of time, or this turn is otherwise over."""
        is_over = self.outcome is not None or self.store.is_stopped
        return is_over or super().canceled or time.monotonic() >= self.deadline

    @property
    def seconds_left(self) -> float:
        """How long until the task times out. Use it as the timeout of a call that you make."""
        return max(self.deadline - time.monotonic(), 0)

    def sleep(self, seconds: float) -> None:
        try:
            super().sleep(min(seconds, self.seconds_left))
        finally:
            self.check_deadline()

    def _call_skill(self) -> list[Event]:
        with self._app.app_context():
            return super()._call_skill()

    # The ways in which the server itself ends a turn.

    def crash(self, error: BaseException) -> None:
        self.error = error
        super().crash(error)

    def _crash_status(self, error: BaseException) -> StatusUpdate:
        said = super()._crash_status(error).status.message
        words = text_of(said.parts if said else [])
        if self._app.debug and not isinstance(error, Misuse):
            words += " " + "".join(traceback.format_exception_only(error)).strip()
        return notice(self.log, words)

    def fail(self, words: str) -> None:
        """Fails the task from another thread, whatever its skill is doing."""
        is_ours = not self.outcome and self.log.state is State.WORKING
        if is_ours and self.log.append([notice(self.log, words)], after=None):
            self.outcome = State.FAILED

    def shut_down(self) -> None:
        self.fail(notices.SHUT_DOWN)

    def check_deadline(self) -> None:
        if time.monotonic() >= self.deadline:
            self._time_out()

    def _time_out(self) -> NoReturn:
        self.stop(notices.TIMED_OUT.format(self._settings.task_timeout))

    def count_output(self, size: int) -> None:
        self._output_bytes += size
        if self._output_bytes > (limit := self._settings.max_output_bytes):
            self.stop(notices.TOO_MUCH_OUTPUT.format(limit))

    def stop(self, words: str) -> NoReturn:
        """Fails the task from its own thread, and stops the skill."""
        super()._end([notice(self.log, words)], memory=None)
        raise Stopped

    # Writing.

    def _end(self, events: list[Event], memory: Json | None) -> None:
        if CANNOT_BE_ANSWERED in self.notes and self.task_id and new_state(events) in INTERRUPTED:
            self.stop(notices.CANNOT_ASK)
        super()._end(events, memory)

    def _write(self, events: Sequence[Event], memory: Json | None = None) -> None:
        if not isinstance(events[-1], Notice):
            self.count_output(sum(map(_size, events)))
            self.check_deadline()
        super()._write(events, memory)

    def _append(self, events: Sequence[Event], memory: Json | None) -> int:
        log = self.log
        if not isinstance(log, SqlLog):
            return super()._append(events, memory)
        if log.state in TERMINAL:
            return 0
        is_own_end = new_state(events) in TURN_OVER and not isinstance(events[-1], Notice)
        writes = self._last_writes if is_own_end else ()
        append = Append(log, events, self._seq, memory, extra_writes=writes)
        with suppress(StoreUnavailable, OutcomeUnknown):  # Its lease will then fail the task.
            self.store.commit([append], retry_until=self.deadline)
            self._keep_summary(append)
        return append.seq

    def _keep_summary(self, append: Append) -> None:
        """A turn adds up its own events as it writes them, so that even the first get is quick."""
        if append.seq < MAY_GROW_LONG:
            return
        if (so_far := self._so_far) and so_far.seq == append.after:
            for event in append.events:
                so_far.add(event)
            if append.state in TURN_OVER and append.seq >= summaries.LONG_LOG:
                summaries.save(self.store.database, so_far.task(), append.seq)
        elif append.state not in TURN_OVER:
            with suppress(StoreUnavailable):
                self._so_far = self.log.add_up()

    def use_store(self, action: Callable[[], Result]) -> Result:
        """Waits out an outage, rather than lose the work so far."""
        try:
            return retry(action, until=self.deadline)
        except StoreUnavailable:
            self._time_out()

    def hold(self, write: Callable[[Execute], object] = lambda execute: None) -> None:
        """Stops the skill unless this turn still holds its task. If it does, makes the write.

        It renews the lease too, so that no other process is just then taking the task for lost.
        """

        def if_held(execute: Execute) -> bool:
            lease_until = time.time() + self._settings.lease_seconds
            if is_held := bool(execute(RENEW, lease_until, self.log.id, self._seq)):
                write(execute)
            return is_held

        def between_writes() -> bool:
            with self._writing:
                return self.store.database.write(if_held)

        self.check_deadline()
        if self.canceled or (self.task_id and not self.use_store(between_writes)):
            raise Stopped


def _size(event: Event) -> int:
    """About its size in bytes. The store has yet to write it as JSON, and once is enough."""
    said = event.status.message if isinstance(event, StatusUpdate) else None
    holder = event.artifact if isinstance(event, ArtifactUpdate) else said
    size = BYTES_AROUND_AN_EVENT
    for part in holder.parts if holder else ():
        content = part.text or part.raw or part.url or ""
        size += len(write_json(part.data) if part.is_data else content.encode())
    return size + (len(write_json(holder.metadata)) if holder and holder.metadata else 0)
