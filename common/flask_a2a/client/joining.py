"""Adds up any server's events. Ours streams plain text alone, but a chunk may hold any parts."""

from ..core.log import TaskSoFar
from ..core.model import Artifact, ArtifactUpdate, Event, Part, Task


class RemoteSoFar(TaskSoFar):
    def __init__(self, task_id: str, context_id: str) -> None:
        super().__init__(task_id, context_id)
        self._chunks_of: dict[str, list[Artifact]] = {}

    def add(self, event: Event) -> None:
        if isinstance(event, Task):  # A snapshot replaces all that came before it.
            self.status, self.history = event.status, list(event.history or [])
            self.artifacts = {each.artifact_id: each for each in event.artifacts or []}
            self._chunks_of.clear()
        elif isinstance(event, ArtifactUpdate) and not event.append:
            self._chunks_of.pop(event.artifact.artifact_id, None)
        super().add(event)

    def _add_chunk(self, first: Artifact, chunk: Artifact) -> None:
        self._chunks_of.setdefault(first.artifact_id, [first]).append(chunk)

    def _joined(self, first: Artifact) -> Artifact:
        """Each run of text becomes a single part. An artifact that came whole is left as it is."""
        if not (chunks := self._chunks_of.get(first.artifact_id)):
            return first
        runs: list[list[Part]] = []
        for part in (part for chunk in chunks for part in chunk.parts):
            if runs and _continues(runs[-1][0], part):
                runs[-1].append(part)
            else:
                runs.append([part])
        metadata = {key: value for chunk in chunks for key, value in (chunk.metadata or {}).items()}
        return first.model_copy(
            update={"parts": [*map(_as_one, runs)], "metadata": metadata or None}
        )


def _continues(first: Part, part: Part) -> bool:
    """Whether a part is more of the same text. It need not repeat the type or the file's name."""
    return (
        first.text is not None
        and part.text is not None
        and part.media_type in (None, first.media_type)
        and part.filename in (None, first.filename)
        and (part.metadata or None) == (first.metadata or None)
    )


def _as_one(run: list[Part]) -> Part:
    text = "".join(part.text or "" for part in run)
    return run[0].model_copy(update={"text": text}) if len(run) > 1 else run[0]
