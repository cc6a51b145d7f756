"""Lets the chunks that come in quick succession share a commit, across tasks too.

A model gives a token every few milliseconds, and a commit for each would be most of the server's
work. So a turn leaves such a chunk in a buffer and goes on, and one thread stores all the buffers.
Callers only follow the log, so none of them sees a chunk before it is stored.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

from flask import Flask

from ..core.model import Event, State
from ..core.turn import Skill
from ..core.wire import Json
from ..settings import Settings
from .appends import Append
from .store import SqlLog, Store
from .turn import BYTES_AROUND_AN_EVENT, Assignment, DurableTurn

SECONDS_BETWEEN_COMMITS = 0.035  # This leaves room for the commit, within 50 ms.
# A chunk is buffered only this soon after its task's last write. So a slow stream is not delayed,
# and its skill learns of a cancel at its very next yield.
QUICK_SUCCESSION_SECONDS = 0.05
MAX_BUFFERED = 200  # With this many in its buffer, a turn waits and writes them itself.


class BufferingTurn(DurableTurn):
    def __init__(
        self, given: Assignment, skill: Skill, writer: "ChunkWriter", settings: Settings, app: Flask
    ) -> None:
        super().__init__(given, skill, writer.store, settings, app)
        self._chunk_writer = writer
        self._buffer: list[str] = []
        self._buffer_until = 0.0

    def run(self) -> None:
        try:
            super().run()
        finally:
            self._chunk_writer.turns.discard(self)

    def _write_chunk(self, text: str) -> None:
        is_quick = time.monotonic() < self._buffer_until and self.log.state is State.WORKING
        if is_quick and len(self._buffer) < MAX_BUFFERED:
            self.count_output(len(text.encode()) + BYTES_AROUND_AN_EVENT)
            self._buffer.append(text)
            return
        super()._write_chunk(text)
        if isinstance(self.log, SqlLog):
            self._chunk_writer.add(self)
            self._open_buffer()

    def _open_buffer(self) -> None:
        self._buffer_until = min(time.monotonic() + QUICK_SUCCESSION_SECONDS, self.deadline)

    def _buffered_events(self) -> list[Event]:
        artifact_id = self._streamed_id or ""
        return [self._artifact(artifact_id, text, append=True) for text in self._buffer.copy()]

    def _append(self, events: Sequence[Event], memory: Json | None) -> int:
        """Any write takes the buffer along, so that the events stay in order."""
        buffered = self._buffered_events() if self._buffer else []
        seq = super()._append([*buffered, *events], memory)
        del self._buffer[: len(buffered)]
        return seq

    def _note_flushed(self, append: Append) -> None:
        del self._buffer[: len(append.events)]
        if append.seq:
            self._seq = append.seq
            self._keep_summary(append)
            self._open_buffer()
        else:  # The task has ended elsewhere. The turn's next write is its own, and stops it.
            self._buffer_until = 0


class ChunkWriter:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.turns: set[BufferingTurn] = set()
        self.has_work = threading.Event()

    def add(self, turn: BufferingTurn) -> None:
        self.turns.add(turn)
        if not self.has_work.is_set():
            self.has_work.set()

    def flush(self) -> None:
        if not self.turns:
            self.has_work.clear()
        if self.turns:  # One may have come between those two steps.
            self.has_work.set()
            self._commit([turn for turn in self.turns.copy() if turn._buffer])

    def _commit(self, turns: list[BufferingTurn]) -> None:
        with ExitStack() as locks:
            appends = {}
            for turn in turns:
                locks.enter_context(turn._writing)
                if turn._buffer and isinstance(turn.log, SqlLog):
                    appends[turn] = Append(turn.log, turn._buffered_events(), after=turn._seq)
            if appends:
                self.store.commit(list(appends.values()), max(turn.deadline for turn in appends))
            for turn, append in appends.items():
                turn._note_flushed(append)
