"""A task is a numbered log of events. A get adds them up, and a stream follows them.

An append is the only way that a task changes, and it has two rules:

1. A terminal task takes no more events. So a skill that runs on after a cancel is shut out.
2. A writer must have seen the latest event. So of two answers that race, only one is taken.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from .model import (
    TERMINAL,
    TURN_OVER,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
    agent_message,
    text_of,
)
from .wire import Json, timestamp

QUIET_SECONDS = 3  # The official Python clients give up after five seconds of silence.

# Events that came together are one item. An empty item only keeps the connection alive.
Stream = Iterator[Sequence[Event]]


class Log:
    """One task, in memory."""

    def __init__(self, id: str, context_id: str, skill_id: str) -> None:
        self.id, self.context_id, self.skill_id = id, context_id, skill_id
        self.state = State.SUBMITTED
        self.seq = 0  # The number of its latest event.
        self.memory: Json = {}  # `turn.memory`, saved between a question and its answer.
        self.changed = threading.Condition()  # Each append wakes whoever waits.
        self.on_end: Callable[[str], None] | None = None  # It is given the id of a terminal task.
        self._events: list[Event] = []

    def append(self, events: Sequence[Event], after: int | None, memory: Json | None = None) -> int:
        """Adds events and gives the last one's number, or gives 0 if a rule forbids that.

        `after` is the last event that the writer saw. A cancel gives None, which waives rule 2.
        """
        with self.changed:
            if self.state in TERMINAL or after not in (None, self.seq):
                return 0
            self._events += events
            self.seq, self.state = len(self._events), new_state(events) or self.state
            if self.state in TURN_OVER:
                self.memory = memory or {}
            if self.state in TERMINAL and self.on_end:
                self.on_end(self.id)
            self.changed.notify_all()
            return self.seq

    def add_up(self) -> "TaskSoFar":
        return TaskSoFar(self.id, self.context_id, self._events.copy())

    def follow(self, after: int, until: Collection[State]) -> Stream:
        """The events that come after this one, up to a state in `until`."""
        while True:
            news: list[Event] = []
            for event in self._wait(after):
                after += 1
                if not isinstance(event, Message):  # A stream does not repeat the caller's.
                    news.append(event)
                if new_state([event]) in until:
                    yield news
                    return
            yield news

    def _wait(self, after: int) -> Sequence[Event]:
        """The next events as soon as there are any, or none after a quiet spell."""
        with self.changed:
            self.changed.wait_for(lambda: self.seq > after, QUIET_SECONDS)
            return self._events[after:]

    def status_event(
        self, state: State, words: str = "", data: Json | None = None, metadata: Json | None = None
    ) -> StatusUpdate:
        """Makes the event that moves this task to `state`. It is still to be appended."""
        said = agent_message(words, self.id, self.context_id) if words or data else None
        if said and data:
            said.parts.append(Part(data=data))
        if said:
            said.metadata = metadata
        status = Status(state=state, message=said, timestamp=timestamp())
        return StatusUpdate(task_id=self.id, context_id=self.context_id, status=status)


def new_state(events: Sequence[Event]) -> State | None:
    """The state that these events move a task to, if any. Only the last may be a status."""
    return last.status.state if isinstance(last := events[-1], StatusUpdate) else None


class TaskSoFar:
    """Adds up events one at a time, and gives the task as it then stands."""

    def __init__(self, task_id: str, context_id: str, events: Iterable[Event] = ()) -> None:
        self.task_id, self.context_id = task_id, context_id
        self.seq = 0  # How many events have been added.
        self.status = Status(state=State.SUBMITTED)
        self.history: list[Message] = []
        self.artifacts: dict[str, Artifact] = {}  # By id. Of a streamed one, its first chunk.
        self._chunks: dict[str, list[str]] = {}  # The texts of each streamed artifact.
        self._media_types: dict[str, str | None] = {}  # Of each, as its latest chunk gives it.
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self.seq += 1
        match event:
            case Message():
                self.history.append(event)
            case StatusUpdate(status=status):
                self.status = status
                # A question or a reason is part of the conversation. Progress is not.
                if status.message and status.state in TURN_OVER:
                    self.history.append(status.message)
            case ArtifactUpdate(artifact=chunk, append=True) if chunk.artifact_id in self.artifacts:
                self._add_chunk(self.artifacts[chunk.artifact_id], chunk)
            case ArtifactUpdate(artifact=artifact):
                self.artifacts[artifact.artifact_id] = artifact
                self._chunks.pop(artifact.artifact_id, None)  # It replaces any with that id.

    def _add_chunk(self, first: Artifact, chunk: Artifact) -> None:
        if first.artifact_id not in self._chunks:
            self._chunks[first.artifact_id] = [text_of(first.parts)]
        self._chunks[first.artifact_id].append(text_of(chunk.parts))
        self._media_types[first.artifact_id] = chunk.parts[0].media_type
        if chunk.metadata:
            metadata = (first.metadata or {}) | chunk.metadata
            self.artifacts[first.artifact_id] = first.model_copy(update={"metadata": metadata})

    def task(self, history_length: int | None = None) -> Task:
        skipped = 0 if history_length is None else max(len(self.history) - history_length, 0)
        return Task(
            id=self.task_id,
            context_id=self.context_id,
            status=self.status,
            artifacts=[self._joined(each) for each in self.artifacts.values()] or None,
            history=self.history[skipped:] or None,
        )

    def _joined(self, first: Artifact) -> Artifact:
        if texts := self._chunks.get(first.artifact_id):
            whole = Part(text="".join(texts), media_type=self._media_types[first.artifact_id])
            return first.model_copy(update={"parts": [whole]})
        return first
