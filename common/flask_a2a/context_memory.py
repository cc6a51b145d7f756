"""`turn.context_memory`: a dict that all the tasks of one user's context share."""

import json

from . import queries
from .errors import Misuse
from .store import ExtraWrite, Store, TaskRow
from .values import json_object
from .wire import Json


class ContextMemory:
    def __init__(self, store: Store, task: TaskRow) -> None:
        self._store = store
        self._task = task
        self._as_read = queries.context_memory(store, task)
        self.values: Json = json.loads(self._as_read)

    def changes(self) -> list[ExtraWrite]:
        """Writes only the keys that this turn changed, so that tasks at once keep each other's."""
        before, after = json.loads(self._as_read), json_object(self.values, "turn.context_memory")
        changed = {
            key: value
            for key, value in after.items()
            if key not in before or json.dumps(value) != json.dumps(before[key])
        }
        deleted = before.keys() - after.keys()
        if not changed and not deleted:
            return []
        if not self._task.is_stored:
            raise Misuse(
                "A skill with task=False stores nothing, so it cannot change context_memory."
            )

        def merged(stored: str) -> str:
            kept = {key: value for key, value in json.loads(stored).items() if key not in deleted}
            return json.dumps(kept | changed)

        return [
            lambda execute, task: queries.change_context_memory(self._store, execute, task, merged)
        ]
