"""One turn of a skill: call the function, and write what it does to the task's log."""

import json
import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import cast

from ..protocol.errors import UnreadableFile
from ..protocol.fields import new_id
from ..protocol.model import RESTING, Artifact, ArtifactUpdate, Event, Message, Part, State
from ..settings import Settings
from .database import StoreUnavailable
from .queries import conversation
from .skill import Skill, json_copy, to_parts
from .store import Record, Store
from .turn import Failed, Rejected, Stopped, Turn, TurnEnded

log = logging.getLogger(__name__)


class Run:
    def __init__(
        self, store: Store, settings: Settings, skill: Skill, task: Record, message: Message
    ) -> None:
        self.store = store
        self.settings = settings
        self.skill = skill
        self.task = task
        self.deadline = time.monotonic() + settings.task_timeout
        self.turn = Turn(
            message, json.loads(task.metadata), json.loads(task.memory), task.owner or None, self
        )
        self._streamed_id: str | None = None
        self._output_bytes = 0
        self._saving = threading.Lock()  # A skill may report progress from threads of its own.

    def execute(self) -> None:
        """Runs the skill. A returned value and the state that follows it are one commit."""
        with suppress(Stopped):
            try:
                self.write(*self._call_skill(), self.task.status(State.COMPLETED))
            except Stopped:
                raise
            except BaseException as error:  # Even sys.exit() must not leave the task working.
                ending = self._ending(error)
                self.save([self.task.status(ending.state, str(ending))])

    def _call_skill(self) -> list[Event]:
        """Writes what the skill yields as it comes, and returns the events still to write."""
        result = self.skill.function(self.turn)
        if not isinstance(result, Iterator):
            return [self._artifact(result)]
        # Closing the generator runs the skill's `finally` blocks when it is stopped early.
        with closing(_yields_then_return(result)) as values:
            try:
                for value in values:
                    self.write(
                        self._chunk(value) if isinstance(value, str) else self._artifact(value)
                    )
            except Exception:
                with suppress(Stopped):
                    self.save(self._end_of_stream())
                raise
        return self._end_of_stream()

    def _ending(self, error: BaseException) -> TurnEnded:
        if isinstance(error, UnreadableFile):
            return Rejected(str(error))
        if isinstance(error, TurnEnded):
            try:
                self.task.memory = json.dumps(json_copy(self.turn.memory, "turn.memory"))
            except TypeError as slip:
                return Failed(f"TypeError: {slip}")
            return error
        # An exception's text may hold secrets, so the caller gets only a way to find it.
        log.error(
            "The skill %s crashed. Reference: %s", self.task.skill, self.task.id, exc_info=error
        )
        return Failed(f"The skill crashed. The server's log has the traceback, at {self.task.id}.")

    def _artifact(self, value: object) -> ArtifactUpdate:
        return self._update(new_id(), to_parts(value), last_chunk=True)

    def _chunk(self, text: str) -> ArtifactUpdate:
        append, self._streamed_id = bool(self._streamed_id), self._streamed_id or new_id()
        return self._update(self._streamed_id, [Part(text=text)], append=append)

    def _end_of_stream(self) -> list[Event]:
        # Which chunk is the last is known only afterwards, so an empty one carries the flag.
        if not self._streamed_id:
            return []
        return [self._update(self._streamed_id, [Part(text="")], append=True, last_chunk=True)]

    def _update(
        self, artifact_id: str, parts: list[Part], append: bool = False, last_chunk: bool = False
    ) -> ArtifactUpdate:
        artifact = Artifact(artifact_id=artifact_id, parts=parts)
        if self.turn.artifact_metadata and (last_chunk or not append):
            artifact.metadata = json_copy(self.turn.artifact_metadata, "turn.artifact_metadata")
        return ArtifactUpdate(
            task_id=self.task.id,
            context_id=self.task.context_id,
            artifact=artifact,
            append=append,
            last_chunk=last_chunk,
        )

    def write(self, *events: Event) -> None:
        """Saves the skill's output, within the limits on its size and its time."""
        self._output_bytes += sum(len(event.to_json().encode()) for event in events)
        if self._output_bytes > (limit := self.settings.max_output_bytes):
            raise Failed(f"The output is over the limit of {limit} bytes (A2A_MAX_OUTPUT_BYTES).")
        self._check_deadline()
        self.save(list(events))

    def save(self, events: list[Event]) -> None:
        """Appends to the log, and waits out a store that is down rather than lose the work."""
        while events:
            try:
                with self._saving:
                    if self.task.state in RESTING or not self.store.append(self.task, events):
                        raise Stopped
                return
            except StoreUnavailable:
                if time.monotonic() > self.deadline:
                    raise Stopped from None
                time.sleep(0.2)

    def abandon(self, reason: str) -> None:
        """Fails the task from outside, whatever its skill is doing."""
        if self.task.state is State.WORKING:
            self.store.append(self.task, [self.task.status(State.FAILED, reason)], blind=True)

    def _check_deadline(self) -> None:
        if time.monotonic() >= self.deadline:
            self.save([self.task.status(State.FAILED, out_of_time(self.settings))])
            raise Stopped

    # What Turn passes on.

    def history(self) -> list[Message]:
        return conversation(self.store, self.task)

    def progress(self, words: str) -> None:
        self.write(self.task.status(State.WORKING, words))

    def sleep(self, seconds: float) -> None:
        wake_at = min(time.monotonic() + seconds, self.deadline)
        with self.store.watcher.watch(self.task.id, self.task.seq) as watch:
            while not self._ended_elsewhere():
                with suppress(StoreUnavailable):
                    if watch.wait(max(wake_at - time.monotonic(), 0)) is None:
                        self._check_deadline()
                        return
        raise Stopped

    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline or self._ended_elsewhere()

    def _ended_elsewhere(self) -> bool:
        try:
            return self.store.count("id = ? AND state <> 'working'", self.task.id) > 0
        except StoreUnavailable:
            return False


def out_of_time(settings: Settings) -> str:
    return f"The task timed out after {settings.task_timeout:g} seconds (A2A_TASK_TIMEOUT)."


def _yields_then_return(values: Iterator[object]) -> Generator[object, None, None]:
    returned = yield from cast("Generator[object, None, object]", values)
    if returned is not None:
        yield returned
