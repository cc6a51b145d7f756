"""gunicorn, set up for long streams and for stopping without stranding a task."""

import logging
import math
import os
import resource
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gunicorn.app.base import BaseApplication

from ..agent import Agent
from ..tasks.database import StoreUnavailable
from ..web.stopping import close_with_gunicorn

SPARE_THREADS = 100


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self,
        app: Callable[..., Any],
        agents: list[Agent],
        listener: socket.socket,
        workers: int,
        gevent: bool,
    ) -> None:
        self._app = app
        self._agents = agents
        settings = [agent.settings for agent in agents]
        # A stream or a waiting send holds a thread. Threads are made only as they are needed.
        threads = SPARE_THREADS + sum(
            each.max_streams + each.max_concurrent_tasks + each.queue_limit for each in settings
        )
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "gevent" if gevent else "gthread",
            "threads": 1 if gevent else threads,
            "worker_connections": threads + 1000,
            "graceful_timeout": math.ceil(max(each.grace_seconds for each in settings)) + 5,
            "forwarded_allow_ips": "",  # A2A_TRUST_PROXY alone decides that.
            "control_socket_disable": True,
            "loglevel": "warning",
            "post_worker_init": self._worker_started,
            "worker_int": self._interrupted,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)
        # Each connection is an open file, and the usual limit is about a thousand.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))

    def load(self) -> Callable[..., Any]:
        return self._app

    def _worker_started(self, worker: Any) -> None:
        logging.getLogger("gunicorn.error").addFilter(_without_the_request)
        for agent in self._agents:
            close_with_gunicorn(agent.close)
            # Takes up what a crash left behind, without waiting for a first request.
            with suppress(StoreUnavailable):
                agent.service  # noqa: B018

    def _interrupted(self, worker: Any) -> None:
        """Ctrl-C: fails the running tasks with a reason, and leaves without waiting for threads."""
        closings = [threading.Thread(target=each.close, args=[0]) for each in self._agents]
        for closing in closings:
            closing.start()
        for closing in closings:
            closing.join(1)
        time.sleep(0.1)  # For open streams to pass that on.
        logging.shutdown()
        os._exit(0)


def _without_the_request(record: logging.LogRecord) -> bool:
    """gunicorn quotes a header that it cannot parse, which may be a mistyped Authorization."""
    if str(record.msg).startswith("Invalid request from"):
        record.msg = str(record.msg).partition(": ")[0]
    return True
