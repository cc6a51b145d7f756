"""What the dialects before 1.0 do alike."""

from collections.abc import Callable

from ..dialect import Dialect
from ..model import Event, StatusUpdate, Task
from ..params import Operation
from ..wire import Json
from . import older


class OlderDialect(Dialect):
    push_media_type = "application/json"
    refused_in_a_stream = (Operation.SUBSCRIBE,)

    def write_push(self, event: Event, task: Callable[[], Task], known_as: str) -> Json | None:
        """Before 1.0, a webhook is sent the whole task at each change of status."""
        if not isinstance(event, StatusUpdate):
            return None
        written: Json = self.write_result(Operation.GET, task(), known_as)
        return written

    def read_event(self, result: Json) -> Event:
        # Told apart by their fields, because 0.1 has no "kind".
        if "parts" in result:
            return older.OlderMessage.model_validate(result).upgrade()
        if "artifact" in result:
            return older.OlderArtifactUpdate.model_validate(result).upgrade()
        if "final" in result or "taskId" in result:
            return older.OlderStatusUpdate.model_validate(result).upgrade()
        return older.OlderTask.model_validate(result).upgrade()
