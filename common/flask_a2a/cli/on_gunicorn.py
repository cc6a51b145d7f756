"""gunicorn, set up for long streams and for stopping without stranding a task."""

import _thread
import ctypes
import importlib
import logging
import math
import os
import platform
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click
from gunicorn.app.base import BaseApplication
from gunicorn.reloader import reloader_engines

from ..settings import Settings
from ..web.mount import Mount
from .grpc import BridgeProcess
from .loading import LoadError
from .master import GUNICORNS_STOP_SIGNALS, Master, SharedNumber
from .reloading import Reloader, apology
from .site import Site
from .stopping import exit_now, fail_running_tasks

SPARE_THREADS = 100
SPARE_CONNECTIONS = 1000
RELOAD_GRACE_SECONDS = 2
IDLE_GRACE_SECONDS = 25
M_MMAP_THRESHOLD = -3  # The number of that option, in glibc's malloc.h.
LARGE_BLOCK_BYTES = 2 * 2**20

Loader = Callable[[bool], Site]  # It is told whether this is the first load.


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self,
        load: Loader,
        listener: socket.socket,
        workers: int,
        gevent: bool,
        bridge: BridgeProcess | None,
        reload: bool,
    ) -> None:
        self._load = load
        self._gevent = gevent
        self._mounts: list[Mount] = []
        self._load_error: BaseException | None = None
        self._announced = SharedNumber()
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "gevent" if gevent else "gthread",
            "forwarded_allow_ips": "",  # A2A_TRUST_PROXY alone decides that.
            "control_socket_disable": True,
            "loglevel": "warning",
            "reload": reload,
            "reload_engine": "poll",
            "post_worker_init": self._worker_started,
            "worker_int": self._interrupted_or_changed,
        }
        reloader_engines["poll"] = Reloader
        super().__init__()
        self._master = Master(self, bridge)

    def run(self) -> None:
        importlib.import_module("..ext.gunicorn", __package__)  # It joins each worker at the fork.
        logging.getLogger("gunicorn.error").addFilter(_is_worth_logging)
        self._master.run()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., Any]:
        handlers = {number: signal.getsignal(number) for number in GUNICORNS_STOP_SIGNALS}
        try:
            site = self._load(not self._announced.get())
        except click.ClickException as error:
            error.show()
            was_serving = self._master.seconds_to_stop.get()
            if not (self.cfg.reload and (was_serving or isinstance(error, LoadError))):
                exit_now(Master.APP_LOAD_ERROR if was_serving else error.exit_code)
            click.echo("Waiting for a change to the code.", err=True)
            self._load_error, site = error.__cause__, Site(apology(), [])
        for number, handler in handlers.items():  # The app may have put its own in their place.
            signal.signal(number, handler)
        if site.mounts:
            self._announced.set(True)
        self._mounts = site.mounts
        return site.app

    def _worker_started(self, worker: Any) -> None:
        if self._load_error:
            worker.reloader.watch_files_of(self._load_error)
        settings = [mount.settings for mount in self._mounts] or [Settings.model_validate({})]
        # A stream or a waiting send holds a thread. Threads are made only as they are needed.
        threads = SPARE_THREADS + sum(
            each.max_streams + each.max_concurrent_tasks + each.queue_limit for each in settings
        )
        worker.worker_connections = threads + SPARE_CONNECTIONS
        if not self._gevent:
            self.cfg.set("threads", threads)
            worker.tpool, worker.max_keepalived = worker.get_thread_pool(), SPARE_CONNECTIONS
            # Ctrl-C reaches a worker twice, as SIGINT and as the master's SIGQUIT. gunicorn's own
            # handler takes the thread pool's lock, and would then wait for itself. Ours takes none.
            for number in (signal.SIGINT, signal.SIGQUIT):
                signal.signal(
                    number, lambda *_: _thread.start_new_thread(self._interrupted, (worker,))
                )
        self.cfg.set("keepalive", max(each.keep_alive_seconds for each in settings))
        self.cfg.set("graceful_timeout", math.ceil(max(s.grace_seconds for s in settings)) + 5)
        self._master.seconds_to_stop.set(self.cfg.graceful_timeout)
        threading.Thread(target=self._end_an_idle_grace, args=[worker], daemon=True).start()

    def _end_an_idle_grace(self, worker: Any) -> None:
        """A stalled upload, or the caller of a queued task, must not hold up a restart for long."""
        idle_seconds = 0
        while idle_seconds < IDLE_GRACE_SECONDS:
            time.sleep(1)
            nodes = [node for mount in self._mounts if (node := mount.tasks.open_node)]
            is_needed = worker.alive or any(node.runner.has_work for node in nodes)
            idle_seconds = 0 if is_needed else idle_seconds + 1
        self._interrupted(worker)

    def _interrupted_or_changed(self, worker: Any) -> None:
        if threading.current_thread() is not worker.reloader:
            return self._interrupted(worker)
        click.echo("The code has changed. Restarting.", err=True)
        for mount in self._mounts:
            mount.tasks.start_grace(RELOAD_GRACE_SECONDS)

    def _interrupted(self, worker: Any) -> None:
        """Ctrl-C: fails the running tasks with a reason, and leaves without waiting for threads."""
        fail_running_tasks(self._mounts)
        exit_now(0)


def allow_many_connections() -> None:
    """Each connection is an open file, and the usual limit is about a thousand."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _is_worth_logging(record: logging.LogRecord) -> bool:
    # gunicorn quotes a header that it cannot parse, which may be a mistyped Authorization.
    if str(record.msg).startswith("Invalid request from"):
        record.msg = str(record.msg).partition(": ")[0]
    return not str(record.msg).startswith("Reloader is on")


def give_large_blocks_back() -> None:
    """Left alone, glibc keeps what a large file took, and does so for each thread that had one."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
