"""The one event loop that all of a process's async skills share. It starts on first use."""

import _thread
import asyncio
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ..system import after_fork

Job = Callable[[], None]
Result = TypeVar("Result")

# For asyncio.to_thread. Its own pool has so few that skills which ask each other would deadlock.
MAX_THREADS = 10_000

_started: list[tuple[asyncio.AbstractEventLoop, int]] = []  # The loop, and its thread.
_starting = threading.Lock()
after_fork(_started.clear)


def shared_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if not _started:
            _start_real_thread(_run_for_ever)
            while not _started:
                time.sleep(0.001)
    loop, _ = _started[0]
    return loop


def _run_for_ever() -> None:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    _started.append((loop, threading.get_ident()))
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # One skill must not end all the others.
            loop.run_forever()


def is_on_the_loop() -> bool:
    """asyncio cannot tell: under gevent, `to_thread` runs its greenlets on the loop's thread."""
    return any(thread == threading.get_ident() for _, thread in _started)


def _is_gevent_patched() -> bool:
    monkey = sys.modules.get("gevent.monkey")
    return bool(monkey and monkey.is_module_patched("threading"))


def _start_real_thread(job: Job) -> None:
    """gevent's threads share one real thread, where a loop would make `asyncio.run` raise."""
    if _is_gevent_patched():
        from gevent import monkey

        monkey.get_original("_thread", "start_new_thread")(job, ())
    else:
        _thread.start_new_thread(job, ())


def callable_from_the_loop(job: Callable[..., None]) -> Callable[..., None]:
    """Under gevent, a job that wakes a greenlet has to run on the real thread that calls this."""
    if not _is_gevent_patched():
        return job
    import gevent

    return partial(gevent.get_hub().loop.run_callback_threadsafe, gevent.spawn, job)


def wait_on_the_loop(awaitable: Awaitable[Result], sleep: Callable[[float], None]) -> Result:
    """From a thread: runs it on the loop. If `sleep` raises, as a turn's does, it is cancelled."""

    async def run() -> Result:
        return await awaitable

    future = asyncio.run_coroutine_threadsafe(run(), shared_loop())
    try:
        pause = 0.001
        while not future.done():
            sleep(pause)
            pause = min(pause * 2, 0.1)
    except BaseException:
        if future.cancel():  # Otherwise it has just finished, and what it did must not be lost.
            raise
    return future.result()
