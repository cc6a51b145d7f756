"""Lets the chunks that come in quick succession share a commit, across tasks too.

A model gives a token every few milliseconds, and a commit for each would be most of the server's
work. So a skill leaves such a chunk in a buffer and goes on, and one thread stores all the buffers.
Callers only follow the log, so none of them sees a chunk before it is stored.
"""

from __future__ import annotations

import logging
import threading
import time
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from .database import StoreUnavailable
from .model import Event
from .store import Append, Store, wait_out_outage
from .wire import write_json

if TYPE_CHECKING:
    from .output import Output
    from .run import Run

log = logging.getLogger(__name__)

SECONDS_BETWEEN_COMMITS = 0.035  # This leaves room for the commit, within 50 ms.
# A chunk is held only this soon after its task's last write. So a slow stream is not delayed, and
# its skill learns of a cancel at its very next yield.
QUICK_SUCCESSION_SECONDS = 0.05
MOST_HELD = 200  # With this many in its buffer, a skill waits and writes them itself.
BYTES_AROUND_A_CHUNK = 200  # About what its event takes, besides the text.


class ChunkBuffer:
    """One run's chunks that are not yet stored. The run's next write takes them along."""

    def __init__(self, run: Run, output: Output, writer: ChunkWriter) -> None:
        self.run = run
        self.texts: list[str] = []
        self._output = output
        self._writer = writer
        self._open_until = 0.0

    def hold(self, value: object) -> bool:
        """Keeps a yielded value for the next shared commit, if it may. This never waits."""
        is_open = time.monotonic() < self._open_until and len(self.texts) < MOST_HELD
        if not is_open or not isinstance(value, str):
            return False
        self.run.count_output(len(write_json(value)) + BYTES_AROUND_A_CHUNK)
        self.texts.append(value)
        return True

    def events(self) -> list[Event]:
        return [self._output.yielded(text) for text in self.texts.copy()]

    def after_write(self, count: int) -> None:
        """Forgets the chunks that were stored. Once the first is out, it opens for more."""
        del self.texts[:count]
        if self._output.has_streamed and self.run.task.is_stored:
            self._writer.look_after(self)
            self._open_until = min(time.monotonic() + QUICK_SUCCESSION_SECONDS, self.run.deadline)

    def after_refusal(self) -> None:
        """The task has ended elsewhere. The skill's next write is its own, and so stops it."""
        self._open_until = 0
        self.texts.clear()


class ChunkWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._buffers: set[ChunkBuffer] = set()
        self._lock = threading.Lock()

    def look_after(self, buffer: ChunkBuffer) -> None:
        with self._lock:
            if not self._buffers:
                threading.Thread(target=self._work, name="a2a-chunks", daemon=True).start()
            self._buffers.add(buffer)

    def _work(self) -> None:
        """Runs for as long as any skill is streaming."""
        took = 0.0
        while True:
            time.sleep(max(SECONDS_BETWEEN_COMMITS - took, 0))
            began = time.monotonic()
            with self._lock:
                self._buffers = {each for each in self._buffers if each.run.buffer}
                if not self._buffers:
                    return
                filled = [each for each in self._buffers if each.texts]
            try:
                self._write(filled)
            except StoreUnavailable as error:
                log.warning("%s", error)
            except Exception:  # Each skill's next write will take its own chunks along.
                log.exception("Some chunks could not be stored together")
            took = time.monotonic() - began

    def _write(self, buffers: list[ChunkBuffer]) -> None:
        with ExitStack() as locks:
            for buffer in buffers:
                locks.enter_context(buffer.run.saving)
            appends = {each: Append(each.run.task, each.events()) for each in buffers if each.texts}
            if not appends:
                return
            commit = partial(self._store.append_together, list(appends.values()))
            wait_out_outage(commit, until=max(each.run.deadline for each in appends))
            for buffer, append in appends.items():
                if append.seq:
                    buffer.after_write(len(append.events))
                else:
                    buffer.after_refusal()
