"""An `async def` skill is a plain one that waits for the shared event loop.

The store blocks, so the loop never writes to it. What the skill yields, and its progress, go into
an inbox. The turn's own thread takes them from there, and ends the turn in the usual way.
"""

import asyncio
import contextvars
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing
from typing import Any, cast

from flask import current_app

from ..core.turn import Stopped
from ..durable.turn import DurableTurn
from .async_loop import Result, callable_from_the_loop, shared_loop

MAX_CHUNKS_AHEAD = 32  # To wait for the thread at every chunk would double the cost of a stream.


class AsyncCall:
    """`result` is what calling the skill gave: a coroutine, or an async generator."""

    def __init__(
        self, turn: DurableTurn, result: Awaitable[Any] | AsyncGenerator[Any, None]
    ) -> None:
        self._turn, self._result = turn, result
        self._loop = shared_loop()
        self._app_context = current_app.app_context()  # Its teardown then runs on the loop.
        self._wake_thread = callable_from_the_loop(self._notify)
        self._start_beside = callable_from_the_loop(lambda job: job())
        # Each item is a job for the thread, or else a value and what its yield awaits, if anything.
        self._inbox: deque[Callable[[], None] | tuple[object, asyncio.Future[None] | None]]
        self._inbox = deque()
        self._task: asyncio.Task[Any] | None = None

    # On the turn's thread.

    def returned(self) -> object:
        try:
            next(self.values())
        except StopIteration as end:
            return end.value
        raise AssertionError("A coroutine yields no values.")

    def values(self) -> Generator[object, None, object]:
        """What the skill yields. Then it returns or raises as the skill did."""
        self._loop.call_soon_threadsafe(self._start, context=contextvars.copy_context())
        try:
            while self._wait_for_inbox():
                if callable(item := self._inbox.popleft()):
                    item()
                else:
                    yield item[0]
                    if item[1]:
                        self._loop.call_soon_threadsafe(_resume, item[1])
        except BaseException:
            self._loop.call_soon_threadsafe(self._cancel)
            with self._turn.log.changed:
                self._turn.log.changed.wait_for(self._is_done)
            raise
        assert self._task
        return self._task.result()

    def _wait_for_inbox(self) -> bool:
        """False if the skill has ended, and the inbox is empty."""
        turn = self._turn

        def has_news() -> bool:
            return bool(self._inbox) or self._is_done() or turn.canceled

        with turn.log.changed:
            while not has_news():
                turn.log.changed.wait(turn.seconds_left)
        if turn.canceled:
            turn.check_deadline()
            raise Stopped
        return bool(self._inbox)

    def _is_done(self) -> bool:
        return bool(self._task and self._task.done())

    def _notify(self) -> None:
        with self._turn.log.changed:
            self._turn.log.changed.notify_all()

    # On the loop.

    def post(self, job: Callable[[], None]) -> None:
        """Has the thread do a job, after what was posted before. Any thread may call this."""
        self._inbox.append(job)
        self._wake_thread()

    def beside_the_turn(self, action: Callable[[], Result]) -> Result:
        """Calls it on the turn's real thread under gevent, whose locks hang if two share them."""
        outcome: list[tuple[Any, BaseException | None]] = []

        def job() -> None:
            try:
                outcome.append((action(), None))
            except BaseException as error:
                outcome.append((None, error))

        self._start_beside(job)
        while not outcome:
            time.sleep(0.001)
        result, error = outcome.pop()
        if error:
            raise error
        return cast(Result, result)

    def _start(self) -> None:
        self._task = self._loop.create_task(self._run())
        self._task.add_done_callback(self._finish)

    def _finish(self, task: "asyncio.Task[Any]") -> None:
        if not task.cancelled():
            task.exception()  # Or asyncio would log that of a skill which was stopped.
        self._wake_thread()

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def _run(self) -> object:
        with self._app_context:
            if isinstance(self._result, Awaitable):
                return await self._result
            async with aclosing(self._result) as values:
                async for value in values:
                    may_go_on = isinstance(value, str) and len(self._inbox) < MAX_CHUNKS_AHEAD
                    written = None if may_go_on else self._loop.create_future()
                    self._inbox.append((value, written))
                    self._wake_thread()
                    await (written or asyncio.sleep(0))  # The other skills get their turn.
            return None


def _resume(written: "asyncio.Future[None]") -> None:
    if not written.done():
        written.set_result(None)
