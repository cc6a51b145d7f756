"""One turn of a skill: call the function, and write what it does to the task's log.

The log is also how a skill is stopped. Once its task has ended elsewhere, by a cancel or a timeout,
the store refuses its next write. That raises Stopped in `turn.progress`, or closes a generator.
"""

import json
import logging
import threading
import time
import traceback
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Generator,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

from flask import Flask

from . import notices, queries
from .chunks import ChunkBuffer, ChunkWriter
from .context_memory import ContextMemory
from .conversation import conversation
from .database import Result, StoreUnavailable
from .errors import Misuse, UnreadableFile
from .kept import KEPT, LASTING, as_stored
from .model import TURN_OVER, Event, Message, State
from .output import Output
from .settings import Settings
from .skill import Failed, Skill, Stopped, Turn, TurnEnded
from .store import ExtraWrite, Store, TaskRow, wait_out_outage
from .wire import Json

log = logging.getLogger(__name__)


@dataclass
class RunSetup:
    """What all the runs of one agent share."""

    store: Store
    chunk_writer: ChunkWriter
    settings: Settings
    app: Flask
    skills: Mapping[str, Skill]
    around_turn: Sequence[Callable[[TaskRow], AbstractContextManager[object]]]
    on_crash: Sequence[Callable[[str, BaseException], None]]
    after_turn: Sequence[Callable[[TaskRow, Json], None]]  # For a turn that has kept something.


class HandedToLoop(Exception):
    """The skill is async, and goes on without this thread. It calls `run_to_outcome` at its end."""


class Run:
    def __init__(
        self,
        setup: RunSetup,
        task: TaskRow,
        message: Message,
        start_on_thread: Callable[[Callable[[], None]], None],
        when_over: Callable[["Run"], None],
    ) -> None:
        self.store, self.app, self._settings = setup.store, setup.app, setup.settings
        self.task = task
        self.deadline = time.monotonic() + self._settings.task_timeout
        self.start_on_thread = start_on_thread
        self._setup = setup
        self._message = message
        self._when_over = when_over
        self._context_memory: ContextMemory | None = None
        self._output_bytes = 0
        # This is not a `with` block, since an async turn ends on another thread.
        self._around = ExitStack()
        self.saving = threading.Lock()  # A skill may report progress from threads of its own.
        self.buffer: ChunkBuffer | None = None  # Only while a generator's turn lasts.

    def execute(self) -> None:
        task, memory = self.task, json.loads(self.task.memory)
        for around in self._setup.around_turn:
            self._around.enter_context(around(task))
        kept = memory.pop(KEPT, {}) if isinstance(memory, dict) else {}
        turn = Turn(
            self._message, json.loads(task.metadata), memory, kept, task.owner or None, self
        )
        self.run_to_outcome(turn, partial(self._call_skill, turn))

    def _call_skill(self, turn: Turn) -> list[Event]:
        """Writes what the skill yields as it comes, and returns the events still to write."""
        if not (skill := self._setup.skills.get(self.task.skill)):  # Queued before an upgrade.
            raise Failed(notices.NO_SUCH_SKILL.format(self.task.skill))
        output = Output(self.task, turn, skill)
        with self.app.app_context():
            result = skill.function(turn)
            if isinstance(result, Iterator):
                return self._stream(result, output)
            if not isinstance(result, Awaitable | AsyncGenerator):
                return [output.whole(result)]
        from .async_turn import AsyncTurn  # It loads asyncio.

        AsyncTurn(self, turn, output).start(result)
        raise HandedToLoop

    def _stream(self, result: Iterator[object], output: Output) -> list[Event]:
        buffer = self.open_buffer(output)
        # Closing the generator runs the skill's `finally` blocks when it is stopped early.
        with closing(_yields_then_return(result)) as values:
            try:
                for value in values:
                    if not buffer.hold(value):
                        self.write(output.yielded(value))
            except Exception:
                with suppress(Stopped, Misuse):
                    self._save(output.end_of_stream())
                raise
        return output.end_of_stream()

    def open_buffer(self, output: Output) -> ChunkBuffer:
        self.buffer = ChunkBuffer(self, output, self._setup.chunk_writer)
        return self.buffer

    def run_to_outcome(self, turn: Turn, work: Callable[[], list[Event]]) -> None:
        """Does the skill's work, and writes the status that follows from how it ends."""
        try:
            self._write_outcome(turn, work)
        except HandedToLoop:
            return
        except Stopped:
            pass
        except BaseException as error:  # Even sys.exit() must not leave the task working.
            with suppress(Stopped):
                self._save([self.task.status(State.FAILED, self._report_crash(error))])
        for tell in self._setup.after_turn if turn._kept else ():
            tell(self.task, turn._kept)
        self.buffer = None
        self._around.close()
        self._when_over(self)

    def _write_outcome(self, turn: Turn, work: Callable[[], list[Event]]) -> None:
        """A returned value, the status that follows it and what is remembered are one commit."""
        task = self.task
        try:
            last_events = [*work(), task.status(State.COMPLETED)]
            self._check_limits(last_events)
            if LASTING in turn._kept:
                task.memory = as_stored({}, {LASTING: turn._kept[LASTING]})
        except UnreadableFile as error:
            last_events = [task.status(State.REJECTED, str(error))]
        except TurnEnded as ending:
            task.memory = as_stored(turn.memory, turn._kept)
            last_events = [task.status(ending.state, str(ending), ending.data)]
        shared = self._context_memory
        self._save(last_events, shared.changes() if shared else ())

    def _report_crash(self, error: BaseException) -> str:
        """Logs the traceback, and gives the words for the caller."""
        line = "The skill %s crashed. Reference: %s"
        log.error(line, self.task.skill, self.task.id, exc_info=error)
        for tell in self._setup.on_crash:
            tell(self.task.id, error)
        if isinstance(error, Misuse):
            return notices.MISUSED.format(error)
        words = notices.CRASHED.format(self.task.id)
        # Any other exception's text may hold secrets, so only an author who debugs is shown it.
        text = "".join(traceback.format_exception_only(error)).strip() if self.app.debug else ""
        return f"{words} {text}".strip()

    def write(self, event: Event) -> None:
        self._check_limits([event])
        self._save([event])

    def _check_limits(self, events: list[Event]) -> None:
        self.count_output(sum(len(event.to_json().encode()) for event in events))
        self._check_deadline()

    def count_output(self, size: int) -> None:
        self._output_bytes += size
        if self._output_bytes > (limit := self._settings.max_output_bytes):
            raise Failed(notices.TOO_MUCH_OUTPUT.format(limit))

    def _save(self, events: list[Event], extra: Sequence[ExtraWrite] = ()) -> None:
        """Appends to the log, and waits out a store that is down rather than lose the work."""
        with self.saving:
            if self.task.state in TURN_OVER:
                raise Stopped
            buffer = self.buffer
            held = buffer.events() if buffer else []
            append = partial(self.store.append, self.task, held + events, extra=extra)
            if (held or events) and not self.patiently(append):
                raise Stopped
            if buffer:
                buffer.after_write(len(held))

    def patiently(self, use_store: Callable[[], Result]) -> Result:
        try:
            return wait_out_outage(use_store, until=self.deadline)
        except StoreUnavailable:
            raise Stopped from None

    def _check_deadline(self) -> None:
        if time.monotonic() >= self.deadline:
            reason = notices.TIMED_OUT.format(self._settings.task_timeout)
            self._save([self.task.status(State.FAILED, reason)])
            raise Stopped

    def fail(self, reason: str) -> None:
        """Fails the task from another thread, whatever its skill is doing."""
        if self.task.state is State.WORKING:
            self.store.append(self.task, [self.task.status(State.FAILED, reason)], force=True)

    # What Turn passes on.

    def history(self) -> list[Message]:
        return self.patiently(partial(conversation, self.store, self.task))

    def context_memory(self) -> ContextMemory:
        read = partial(ContextMemory, self.store, self.task)
        self._context_memory = self._context_memory or self.patiently(read)
        return self._context_memory

    def waiting_task(self) -> TaskRow | None:
        """The task before this one in its context, if it waits in the same skill."""
        earlier = self.patiently(partial(queries.waiting_before, self.store, self.task))
        return earlier if earlier and earlier.skill == self.task.skill else None

    def progress(self, words: str) -> None:
        self.write(self.task.status(State.WORKING, words))

    def sleep(self, seconds: float) -> None:
        wake_at = min(time.monotonic() + seconds, self.deadline)
        with self.store.watch(self.task, after=self.task.seq) as watch:
            while not self._has_ended():
                if (left := wake_at - time.monotonic()) <= 0:
                    self._check_deadline()
                    return
                with suppress(StoreUnavailable):
                    watch.wait(left)
        raise Stopped

    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline or self._has_ended()

    def _has_ended(self) -> bool:
        try:
            return self.task.state in TURN_OVER or not self.store.still_working([self.task])
        except StoreUnavailable:
            return False


def _yields_then_return(values: Iterator[object]) -> Generator[object, None, None]:
    returned = yield from cast("Generator[object, None, object]", values)
    if returned is not None:
        yield returned
