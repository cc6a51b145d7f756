"""Turns a skill's values into artifacts. The strings that it yields are chunks of one."""

from .model import Artifact, ArtifactUpdate, Event, Part
from .skill import Skill, Turn
from .store import TaskRow
from .values import json_object
from .wire import new_id


class Output:
    def __init__(self, task: TaskRow, turn: Turn, skill: Skill) -> None:
        self._task = task
        self._skill = skill
        self._turn = turn
        self._streamed_id: str | None = None

    @property
    def has_streamed(self) -> bool:
        return self._streamed_id is not None

    def whole(self, value: object) -> ArtifactUpdate:
        return self._update(new_id(), self._skill.to_parts(value), last_chunk=True)

    def yielded(self, value: object) -> ArtifactUpdate:
        if not isinstance(value, str):
            return self.whole(value)
        append, self._streamed_id = bool(self._streamed_id), self._streamed_id or new_id()
        return self._update(self._streamed_id, [Part(text=value)], append=append)

    def end_of_stream(self) -> list[Event]:
        # Which chunk is the last is known only afterwards, so an empty one carries the flag.
        if not self._streamed_id:
            return []
        return [self._update(self._streamed_id, [Part(text="")], append=True, last_chunk=True)]

    def _update(
        self, artifact_id: str, parts: list[Part], append: bool = False, last_chunk: bool = False
    ) -> ArtifactUpdate:
        artifact = Artifact(artifact_id=artifact_id, parts=parts)
        if (metadata := self._turn.artifact_metadata) and (last_chunk or not append):
            artifact.metadata = json_object(metadata, "turn.artifact_metadata")
        return ArtifactUpdate(
            task_id=self._task.id,
            context_id=self._task.context_id,
            artifact=artifact,
            append=append,
            last_chunk=last_chunk,
        )
