"""`turn.context_memory`: a dict that all the tasks of one user's context share."""

import json

from ..core.turn import json_object
from ..core.wire import Json
from ..durable import queries
from ..durable.appends import Append, ExtraWrite
from ..durable.database import Execute
from ..durable.store import Store


class Conflict(Exception):
    """Another turn has changed a key since we read it. To write it would undo that change."""


class ContextMemory:
    def __init__(self, store: Store, owner: str, context_id: str) -> None:
        self._store, self._context = store, (owner, context_id)
        self._as_read = queries.context_memory(store, owner, context_id)
        self.values: Json = json.loads(self._as_read)

    def changes(self) -> list[ExtraWrite]:
        """Writes only the keys that this turn changed, so that tasks at once keep each other's."""
        before, after = json.loads(self._as_read), json_object(self.values, "turn.context_memory")
        changed = _keys_that_differ(before, after)

        def merged(stored: str) -> str:
            now = json.loads(stored)
            if changed & _keys_that_differ(before, now):
                raise Conflict
            kept = {key: value for key, value in now.items() if key in after or key not in changed}
            return json.dumps(kept | {key: after[key] for key in after if key in changed})

        def save(execute: Execute, append: Append) -> None:
            queries.change_context_memory(self._store, execute, *self._context, merged)

        return [save] if changed else []


def _keys_that_differ(one: Json, other: Json) -> set[str]:
    """As JSON, in which 1 and true differ."""
    in_both = one.keys() & other.keys()
    unequal = {key for key in in_both if json.dumps(one[key]) != json.dumps(other[key])}
    return unequal | (one.keys() ^ other.keys())
