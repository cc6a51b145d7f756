"""The part of a turn that an `async def` skill spends on the event loop, holding no thread.

The store blocks, so the loop never touches it. What the skill gives goes into an outbox, and a
borrowed thread writes that. When the skill is done, its Run ends the turn in the usual way.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from .async_loop import callable_from_the_loop, is_on_the_loop, shared_loop
from .errors import Misuse
from .model import Event, State
from .skill import Stopped, Turn
from .store import Store
from .watcher import Watch

if TYPE_CHECKING:
    from .output import Output
    from .run import Run

MOST_BORROWED_THREADS = 16  # For each store, however many tasks want to write at once.
BLOCKS_THE_LOOP = (
    "turn.sleep(), Model and ask() wait, which would hold up every async skill. Use `await "
    "asyncio.sleep(…)`, or make the call in a function and `await asyncio.to_thread(function)`."
)

_borrowed: WeakKeyDictionary[Store, asyncio.Semaphore] = WeakKeyDictionary()
_running: set[asyncio.Task[None]] = set()  # asyncio itself keeps only weak references.


class AsyncTurn:
    def __init__(self, run: Run, turn: Turn, output: Output) -> None:
        self._run = run
        self._turn = turn
        self._output = output
        self._loop = shared_loop()
        self._start_on_thread = callable_from_the_loop(run.start_on_thread)
        self._outbox: asyncio.Queue[Event | None] = asyncio.Queue()
        self._skill: asyncio.Task[list[Event]] | None = None
        self._stopped_by: BaseException | None = None

    def start(self, result: Any) -> None:
        """Takes what calling the skill gave: a coroutine, or an async generator."""
        # These read the store on first use, which a skill could not do from the loop.
        _ = self._turn.history, self._turn.context_memory, self._turn.waiting_memory
        self._turn._waiting = self

        def begin() -> None:
            _running.add(task := self._loop.create_task(self._take_turn(result)))
            task.add_done_callback(_running.discard)

        self._loop.call_soon_threadsafe(begin, context=contextvars.copy_context())

    async def _take_turn(self, result: Any) -> None:
        run = self._run
        self._skill = asyncio.create_task(self._call_skill(result))
        writer = asyncio.create_task(self._write_outbox())
        with run.store.watch_with(Alarm(run, self._check_if_ended)):
            await asyncio.wait([self._skill])
        await self._outbox.join()
        writer.cancel()
        await self._on_thread(partial(run.run_to_outcome, self._turn, self._outcome))

    async def _call_skill(self, result: Any) -> list[Event]:
        with self._run.app.app_context():
            if not inspect.isasyncgen(result):
                return [self._output.whole(await result)]
            buffer = self._run.open_buffer(self._output)
            try:
                async with aclosing(result) as values:
                    async for value in values:
                        await self._outbox.join()  # Any progress comes first.
                        if not buffer.hold(value):
                            self._outbox.put_nowait(self._output.yielded(value))
                            await self._outbox.join()
            except Exception:
                with suppress(Misuse):
                    for event in self._output.end_of_stream():
                        self._outbox.put_nowait(event)
                raise
            return self._output.end_of_stream()

    def _outcome(self) -> list[Event]:
        """The events still to write. Or it raises what ended the skill, as a plain call would."""
        assert self._skill
        if self._stopped_by:
            _ = self._skill.cancelled() or self._skill.exception()  # Or asyncio would log it.
            raise self._stopped_by
        return self._skill.result()

    async def _write_outbox(self) -> None:
        """None in the outbox asks for a look at whether the task has ended elsewhere."""
        while True:
            item = await self._outbox.get()
            if not self._stopped_by:
                job = partial(self._run.write, item) if item else partial(self._run.sleep, 0)
                if error := await self._on_thread(job):
                    self._stop(error)
            self._outbox.task_done()

    def _stop(self, cause: BaseException) -> None:
        assert self._skill
        self._stopped_by = cause
        self._skill.cancel()

    async def _on_thread(self, job: Callable[[], None]) -> BaseException | None:
        """Does a job that blocks, and gives what it raised."""
        done: asyncio.Future[BaseException | None] = self._loop.create_future()

        def work() -> None:
            try:
                job()
            except BaseException as error:
                self._loop.call_soon_threadsafe(done.set_result, error)
            else:
                self._loop.call_soon_threadsafe(done.set_result, None)

        async with _borrowed.setdefault(self._run.store, asyncio.Semaphore(MOST_BORROWED_THREADS)):
            self._start_on_thread(partial(contextvars.copy_context().run, work))
            return await done

    def _check_if_ended(self) -> None:
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, None)

    # What Turn passes on.

    def progress(self, words: str) -> None:
        event = self._run.task.status(State.WORKING, words)
        if is_on_the_loop():
            self._outbox.put_nowait(event)
        elif self._stopped_by:
            raise Stopped
        else:
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, event)

    def sleep(self, seconds: float) -> None:
        if is_on_the_loop():
            raise Misuse(BLOCKS_THE_LOOP)
        self._run.sleep(seconds)

    def is_over(self) -> bool:
        return self._stopped_by is not None


class Alarm(Watch):
    """Calls a function, where a Watch would wake a thread, if someone else writes to a task."""

    def __init__(self, run: Run, ring: Callable[[], None]) -> None:
        super().__init__(run.task.id, run.task.seq, read_events=lambda after: [])
        self._task = run.task
        self._ring = ring

    def tell(self, newest: int, last_events: Sequence[Event]) -> None:
        if newest > self._task.seq or self._task.state is not State.WORKING:
            self._ring()
