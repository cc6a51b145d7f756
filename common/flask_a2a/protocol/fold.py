"""A task is the sum of its events. This adds them up, for the server and the client alike."""

from collections.abc import Iterable
from itertools import groupby

from .model import (
    RESTING,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
)


class Fold:
    """Takes events one at a time, and gives the task as it then stands."""

    def __init__(self, task_id: str, context_id: str, events: Iterable[Event] = ()) -> None:
        self.task_id = task_id
        self.context_id = context_id
        self.status = Status(state=State.SUBMITTED)
        self.count = 0
        self._history: list[Message] = []
        self._chunks: dict[str, list[Artifact]] = {}
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self.count += 1
        match event:
            case Message():
                self._history.append(event)
            case StatusUpdate(status=status):
                self.status = status
                # A question or a reason is part of the conversation. Progress is not.
                if status.message and status.state in RESTING:
                    self._history.append(status.message)
            case ArtifactUpdate(artifact=chunk, append=True):
                self._chunks.setdefault(chunk.artifact_id, []).append(chunk)
            case ArtifactUpdate(artifact=artifact):
                self._chunks[artifact.artifact_id] = [artifact]
            case Task():
                self.status = event.status
                self._history = list(event.history or [])
                self._chunks = {whole.artifact_id: [whole] for whole in event.artifacts or []}

    def task(self, history_length: int | None = None) -> Task:
        skipped = 0 if history_length is None else max(len(self._history) - history_length, 0)
        return Task(
            id=self.task_id,
            context_id=self.context_id,
            status=self.status,
            artifacts=[_joined(chunks) for chunks in self._chunks.values()] or None,
            history=self._history[skipped:] or None,
        )


def _joined(chunks: list[Artifact]) -> Artifact:
    """One artifact from its chunks, with each run of text as a single part."""
    if len(chunks) == 1:
        return chunks[0]
    parts: list[Part] = []
    pieces = (part for chunk in chunks for part in chunk.parts)
    for is_text, run in groupby(pieces, key=lambda part: part.text is not None):
        alike = list(run)
        parts += [Part(text="".join(part.text or "" for part in alike))] if is_text else alike
    metadata = {key: value for chunk in chunks for key, value in (chunk.metadata or {}).items()}
    return chunks[0].model_copy(update={"parts": parts, "metadata": metadata or None})
