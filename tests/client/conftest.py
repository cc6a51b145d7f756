import time

import pytest


class Clock:
    """Only a pause moves it, and a pause is over at once."""

    def __init__(self):
        self.started, self.paused = time.monotonic(), 0

    def monotonic(self):
        return self.started + self.paused

    def sleep(self, seconds):
        self.paused += seconds


@pytest.fixture
def clock(monkeypatch):
    """Lets a long deadline run out with no wait. A busy machine could miss a short one."""
    clock = Clock()
    for module in ("deadline", "following"):
        monkeypatch.setattr(f"flask_a2a.client.{module}.time", clock)
    return clock
