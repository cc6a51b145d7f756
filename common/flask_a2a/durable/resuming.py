"""`resume=True`: a task whose process dies or shuts down is queued again, and not failed.

To queue it is one more append. So by the log's second rule the turn that had it is shut out, even
if its process was only paused.
"""

from collections import deque
from contextlib import suppress
from functools import cached_property

from ..core.model import TERMINAL, ArtifactUpdate, Event, State
from ..core.wire import Json, new_id
from . import notices, queries
from .appends import Append
from .chunks import BufferingTurn
from .database import BUSY_SECONDS, StoreUnavailable
from .store import SqlLog

# A note on each message to a skill with resume=True: how often its task has been queued again.
RESUMED = "resumed"
MAX_RESUMES = 3


def after_interruption(log: SqlLog, seq: int, notes: Json, cause: str) -> Append:
    """What queues the task again or, if it may not be, fails it with this cause."""
    if RESUMED not in notes or notes[RESUMED] >= MAX_RESUMES:
        return Append(log, [notices.notice(log, cause)], seq)
    queued = log.status_event(State.SUBMITTED, notices.QUEUED_AGAIN)
    return Append(log, [queued], seq, notes=notes | {RESUMED: notes[RESUMED] + 1})


class ResumingTurn(BufferingTurn):
    """Without the note, it is a BufferingTurn."""

    # Another turn may have the task by now.

    @property
    def canceled(self) -> bool:
        return super().canceled or (RESUMED in self.notes and self._is_overtaken())

    def _is_overtaken(self) -> bool:
        latest = self.log.seq  # First, since our own write moves this before it moves `_seq`.
        return not self._writing.locked() and latest > self._seq

    def is_left_to_another(self) -> bool:
        """For a turn that was stopped: whether its task goes on, or soon will."""
        if RESUMED not in self.notes or self.log.state in TERMINAL:
            return False
        with suppress(StoreUnavailable):
            if row := self.store.get(self.log.id):
                self.store.log_of(row)
        return self.log.state not in TERMINAL

    def fail(self, words: str) -> None:
        if RESUMED not in self.notes:
            return super().fail(words)
        self._let_go(words, notes={})  # Without the note, it is not queued again.

    def shut_down(self) -> None:
        if RESUMED not in self.notes:
            return super().shut_down()
        self._let_go(notices.SHUT_DOWN, self.notes)

    def _let_go(self, cause: str, notes: Json) -> None:
        """Between two of the skill's writes, so that rule 2 spares a task that another turn has."""
        assert isinstance(self.log, SqlLog)
        if not self._writing.acquire(timeout=BUSY_SECONDS):
            raise StoreUnavailable("a skill's write is still waiting for it")
        try:
            if not self.outcome:
                self.store.commit([append := after_interruption(self.log, self._seq, notes, cause)])
                self.outcome = append.state if append.seq else None
        finally:
            self._writing.release()

    # A turn that was cut off may have given artifacts. This one's take their ids, and replace them.

    @cached_property
    def _stale_ids(self) -> deque[str]:
        def read() -> list[Event]:
            assert isinstance(self.log, SqlLog)
            return self.log.read(after=queries.latest_message(self.store, self.log.id))

        updates = [each for each in self.use_store(read) if isinstance(each, ArtifactUpdate)]
        return deque(dict.fromkeys(each.artifact.artifact_id for each in updates))

    def _new_artifact_id(self) -> str:
        is_replacing = self.notes.get(RESUMED) and self._stale_ids
        return self._stale_ids.popleft() if is_replacing else new_id()

    def _end(self, events: list[Event], memory: Json | None) -> None:
        if self.notes.get(RESUMED):  # A2A cannot delete an artifact, so any others are emptied.
            events = [*(self._artifact(id, "", last_chunk=True) for id in self._stale_ids), *events]
        super()._end(events, memory)
