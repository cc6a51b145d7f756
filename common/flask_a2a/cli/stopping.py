"""Ctrl-C, for the commands that serve agents."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

from ..system import STOP_SIGNALS
from ..web.mount import Mount


def stop_as_on_ctrl_c() -> None:
    """The first signal to stop raises KeyboardInterrupt. No later one cuts the clean-up short."""

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, interrupt)


def fail_running_tasks(mounts: Iterable[Mount]) -> None:
    """Closes the agents at once. Each task that was running says why it failed."""
    agents = {mount.a2a for mount in mounts}
    closings = [threading.Thread(target=agent.close, args=[0]) for agent in agents]
    for closing in closings:
        closing.start()
    for closing in closings:
        closing.join(1)
    time.sleep(0.1)  # For open streams to pass that on.


def exit_now(code: int) -> NoReturn:
    """Python's own exit would wait for every thread."""
    logging.shutdown()
    with suppress(OSError, RuntimeError):
        sys.stdout.flush()
    os._exit(code)
