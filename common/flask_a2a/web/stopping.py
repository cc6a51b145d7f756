"""gunicorn waits for its requests when it stops, but knows nothing of our tasks."""

import _thread
import atexit
import concurrent.futures.thread  # noqa: F401 (So that its exit hook runs after ours.)
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def close_with_gunicorn(close: Callable[[], None]) -> None:
    """Has SIGTERM start an agent's grace period, and the process last until it is over."""
    if not os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn"):
        return
    # By the time of `atexit`, Python would refuse a skill any new thread.
    getattr(threading, "_register_atexit", atexit.register)(close)

    if callable(stop_serving := signal.getsignal(signal.SIGTERM)):

        def terminated(*arguments: Any) -> None:
            # Thread.start would wait, which a signal handler under gevent may not do.
            _thread.start_new_thread(close, ())
            stop_serving(*arguments)

        with suppress(ValueError):  # Only the main thread may set a handler.
            signal.signal(signal.SIGTERM, terminated)
