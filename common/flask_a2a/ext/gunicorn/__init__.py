"""Starts and stops agents with their gunicorn worker, which knows nothing of tasks.

gunicorn gives an app no way to reach its server hooks. But its SIGTERM handler is a method of the
master or of the worker, and both of those hold the configuration.
"""

import os
import signal
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from ...durable.database import StoreUnavailable
from ...web.mount import Mount

MOUNTS: WeakSet[Mount] = WeakSet()
HOOKED: WeakSet[Any] = WeakSet()


def install(mount: Mount) -> None:
    MOUNTS.add(mount)
    _add_hooks()


def _add_hooks() -> None:
    process = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    config = getattr(process, "cfg", None)
    if config is None or not type(config).__module__.startswith("gunicorn") or config in HOOKED:
        return
    HOOKED.add(config)
    their_start, their_exit = config.post_worker_init, config.worker_exit

    def post_worker_init(worker: Any) -> None:
        their_start(worker)
        _start(worker)

    def worker_exit(master: Any, worker: Any) -> None:
        _close(worker)
        their_exit(master, worker)

    config.set("post_worker_init", post_worker_init)
    config.set("worker_exit", worker_exit)


def _start(worker: Any) -> None:
    from . import heartbeat, readers, stopping  # Only a gunicorn worker needs these.

    mounts = list(MOUNTS)
    readers.drop_when_stalled(worker, mounts)
    heartbeat.beat_during_tasks(worker, mounts)
    stop_serving = stopping.prepare(worker, signal.getsignal(signal.SIGTERM))

    def terminated(*_: Any) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # It often comes twice.
        for mount in MOUNTS:
            mount.tasks.start_grace()
        stop_serving()

    signal.signal(signal.SIGTERM, terminated)
    if not worker.alive:  # It was told to stop while it loaded the app.
        return
    # Takes up queued tasks and webhooks, without waiting for a first request.
    for mount in mounts:
        with suppress(StoreUnavailable):
            mount.tasks.open()


def _close(worker: Any) -> None:
    if worker.pid != os.getpid():  # The master calls this hook too, for a worker that it lost.
        return
    for listener in worker.sockets:
        listener.close()
    for mount in MOUNTS:
        mount.tasks.start_grace()
    for agent in {mount.a2a for mount in MOUNTS}:
        agent.close()  # Not the mount's, since an author may override this one.


# With --preload, and under `flask-a2a serve`, this is imported before there is a handler.
os.register_at_fork(after_in_child=_add_hooks)
