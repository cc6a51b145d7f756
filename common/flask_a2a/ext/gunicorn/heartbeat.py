"""Keeps gunicorn's --timeout from cutting short a task that is within A2A_TASK_TIMEOUT.

The master kills a worker whose main loop falls silent. Under gevent a busy skill silences it, and
in the sync worker so does a send that waits.
"""

import _thread
import sys
import time
from collections.abc import Sequence
from typing import Any

from ...web.mount import Mount


def beat_during_tasks(worker: Any, mounts: Sequence[Mount]) -> None:
    start_thread, sleep = _thread.start_new_thread, time.sleep
    if monkey := sys.modules.get("gevent.monkey"):  # A greenlet would be held up too.
        start_thread = monkey.get_original("_thread", "start_new_thread")
        sleep = monkey.get_original("time", "sleep")

    def beat() -> None:
        while True:
            sleep(0.5)
            nodes = [node for mount in mounts if (node := mount.tasks.open_node)]
            if any(turn.seconds_left for node in nodes for turn in node.runner.running.copy()):
                worker.tmp.notify()

    # gunicorn would close this file before the last tasks end, as after --max-requests.
    worker.tmp.close = lambda: None
    start_thread(beat, ())
