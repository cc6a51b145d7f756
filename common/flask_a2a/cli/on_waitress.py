"""waitress, set up for long streams. It is the server on Windows, where gunicorn does not run."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, NoReturn

from waitress.server import create_server

from ..core.threads import Threads
from ..durable.database import StoreUnavailable
from .site import Site
from .stopping import exit_now, fail_running_tasks, stop_as_on_ctrl_c

MAX_CONNECTIONS = 500  # Python on Windows can wait on 512 sockets at once.


def run(site: Site, listener: socket.socket) -> NoReturn:
    server: Any = create_server(
        site.app,
        sockets=[listener],
        connection_limit=MAX_CONNECTIONS,
        threads=0,
        channel_timeout=max(mount.settings.keep_alive_seconds for mount in site.mounts),
        # Without these headers, the guard would take a proxy's callers for local ones.
        clear_untrusted_proxy_headers=False,
    )
    # A stream or a waiting send holds a thread, so they are made as needed. waitress's are fixed.
    threads = Threads()
    server.add_task = lambda connection: threads.run(connection.service)
    # On a thread, so that it still writes to open streams while the tasks are being failed.
    serving = threading.Thread(target=server.run, daemon=True)
    with suppress(KeyboardInterrupt):
        stop_as_on_ctrl_c()
        serving.start()
        for mount in site.mounts:
            with suppress(StoreUnavailable):
                mount.tasks.open()  # Takes up queued tasks, without waiting for a first request.
        while serving.is_alive():
            time.sleep(1)  # On Windows, Ctrl-C cuts a sleep short, but not a join.
    fail_running_tasks(site.mounts)
    exit_now(0 if serving.is_alive() else 1)
