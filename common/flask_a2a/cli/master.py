"""gunicorn's master process, for an app that only its workers load."""

import mmap
import os
import signal
import sys
import time
from typing import Any

from gunicorn.arbiter import Arbiter

from .grpc import BridgeProcess

SECONDS_AFTER_CTRL_C = 3
GUNICORNS_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGQUIT}


class SharedNumber:
    """A whole number that the master and its workers all see. It starts as 0."""

    def __init__(self) -> None:
        self._memory = memoryview(mmap.mmap(-1, 8)).cast("q")

    def get(self) -> int:
        return self._memory[0]

    def set(self, value: int) -> None:
        self._memory[0] = value


class Master(Arbiter):  # type: ignore[misc]
    def __init__(self, server: Any, bridge: BridgeProcess | None) -> None:
        self._bridge = bridge
        # The agents' settings decide this, so a worker sets it once it has loaded the agents.
        self.seconds_to_stop = SharedNumber()
        super().__init__(server)

    def signal(self, number: int, frame: object) -> None:
        """A worker that is starting can miss a Ctrl-C, and gunicorn would wait out the grace."""
        if number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(signal.SIGALRM, lambda *_: self.kill_workers(signal.SIGKILL))
            signal.alarm(SECONDS_AFTER_CTRL_C)
        super().signal(number, frame)

    def manage_workers(self) -> None:
        """gunicorn calls this at the start, and then about once a second."""
        if not self.worker_age:
            self._wait_until_loaded(self.spawn_worker())
            self.wakeup()  # The main loop heeds any signal first, and then starts the others.
            return
        if self._bridge and self._bridge.has_ended:
            self.halt("The gRPC bridge has ended, and the card would go on listing it.", 1)
        super().manage_workers()

    def stop(self, graceful: bool = True) -> None:
        # Not before now, since after a SIGHUP gunicorn heeds no signal for that long.
        self.cfg.set("graceful_timeout", self.seconds_to_stop.get())
        if self._bridge:
            self._bridge.refuse_new_calls()
        super().stop(graceful)
        if self._bridge:
            self._bridge.close()

    def _wait_until_loaded(self, first_worker: int) -> None:
        """The first worker loads alone, so that a mistake is told once, and ends the command."""
        signals: set[int] = set()
        while not self.seconds_to_stop.get():
            # The app had not loaded when these came, so no task needs a grace.
            if signals & GUNICORNS_STOP_SIGNALS:
                self.stop(graceful=False)
                sys.exit(0)
            ended, status = os.waitpid(first_worker, os.WNOHANG)
            if ended:
                code = os.waitstatus_to_exitcode(status)
                sys.exit(code if code >= 0 else f"Error: signal {-code} ended the agent's import.")
            time.sleep(0.01)
            if not self.SIG_QUEUE.empty():  # A SimpleQueue can miss a short timeout, and wait on.
                signals.update(self.wait_for_signals())
        for number in signals:
            self.signal(number, None)  # Back into the queue, for the main loop.
