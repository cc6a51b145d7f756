"""Starts and stops agents with their gunicorn worker, which knows nothing of tasks.

gunicorn gives an app no way to reach its server hooks. But its SIGTERM handler is a method of the
master or of the worker, and both of those hold the configuration.
"""

import logging
import os
import signal
import socket
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from flask import Flask, request, request_started

from ...durable.database import StoreUnavailable
from ...system import after_fork
from ...web.mount import Mount

MOUNTS: WeakSet[Mount] = WeakSet()
HOOKED: WeakSet[Any] = WeakSet()
TCP_USER_TIMEOUT = getattr(socket, "TCP_USER_TIMEOUT", None)  # Linux alone has it.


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
    from . import heartbeat, stopping  # Only a gunicorn worker needs these.

    mounts = list(MOUNTS)
    if TCP_USER_TIMEOUT:
        for mount in mounts:
            request_started.connect(_limit_stalls, mount.app)
        logging.getLogger("gunicorn.error").addFilter(_is_no_stalled_reader)
    heartbeat.beat_during_tasks(worker, mounts)
    stop_serving = stopping.prepare(worker, signal.getsignal(signal.SIGTERM))
    # The master kills us at its --graceful-timeout. By then each caller must have been told.
    longest_grace = max(worker.cfg.graceful_timeout - 5, worker.cfg.graceful_timeout / 2)

    def terminated(*_: Any) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # It often comes twice.
        for mount in MOUNTS:
            mount.tasks.start_grace(min(mount.settings.grace_seconds, longest_grace))
        stop_serving()

    signal.signal(signal.SIGTERM, terminated)
    if not worker.alive:  # It was told to stop while it loaded the app.
        return
    # Takes up queued tasks and webhooks, without waiting for a first request.
    for mount in mounts:
        worker.log.info("The tasks of %r are kept in %s", mount.name, mount.settings.store_address)
        with suppress(StoreUnavailable):
            mount.tasks.open()


def _limit_stalls(app: Flask, **_: Any) -> None:
    """Has the kernel drop a caller who stops reading our reply. gunicorn would wait for ever.

    The app's own routes get no limit, although they may come on the same connection.
    """
    mounts = app.extensions.get("flask_a2a", {}).values()
    ours = (each for each in mounts if each.routes.has(request.endpoint))
    seconds = next((each.settings.stalled_reader_seconds for each in ours), 0)
    with suppress(KeyError, OSError, OverflowError, TypeError):  # A Unix socket has no such option.
        connection = request.environ["gunicorn.socket"]
        connection.setsockopt(socket.IPPROTO_TCP, TCP_USER_TIMEOUT, int(seconds * 1000))


def _is_no_stalled_reader(record: logging.LogRecord) -> bool:
    """To drop one is no fault, so it needs no traceback."""
    is_timeout = record.exc_info and isinstance(record.exc_info[1], TimeoutError)
    return not (is_timeout and str(record.msg).startswith("Socket error"))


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
after_fork(_add_hooks)
