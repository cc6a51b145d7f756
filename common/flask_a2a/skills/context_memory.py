"""`turn.context_memory`: a dict that all the tasks of one user's context share."""

import json

from ..core.turn import json_object
from ..core.wire import Json
from ..durable import queries
from ..durable.appends import Append, ExtraWrite
from ..durable.database import Execute
from ..durable.store import Store


class ContextMemory:
    def __init__(self, store: Store, owner: str, context_id: str) -> None:
        self._store, self._context = store, (owner, context_id)
        self._as_read = queries.context_memory(store, owner, context_id)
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

        def merged(stored: str) -> str:
            kept = {key: value for key, value in json.loads(stored).items() if key not in deleted}
            return json.dumps(kept | changed)

        def save(execute: Execute, append: Append) -> None:
            queries.change_context_memory(self._store, execute, *self._context, merged)

        return [save] if changed or deleted else []
