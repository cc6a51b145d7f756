import threading
import time

import pytest


class Clock(threading.local):
    """Only a pause moves it, and a pause is over at once. Other threads keep the real time."""

    monotonic, sleep = time.monotonic, time.sleep

    def stop(self):
        self.started, self.paused = time.monotonic(), 0
        self.monotonic, self.sleep = lambda: self.started + self.paused, self.skip

    def skip(self, seconds):
        self.paused += seconds


@pytest.fixture
def clock(monkeypatch):
    """Lets a long deadline run out with no wait. A busy machine could miss a short one."""
    clock = Clock()
    clock.stop()
    for module in ("deadline", "following"):
        monkeypatch.setattr(f"flask_a2a.client.{module}.time", clock)
    return clock
