"""Turn._kept: what the package itself remembers for a task, beside the author's `turn.memory`.

Typed skills keep their fields there, `ask` its records and `Model.chat` its steps. It lies in the
task's stored memory, under one key.
"""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING, Any

from . import queries
from .errors import Misuse
from .store import TaskRow
from .values import json_object
from .wire import Json

if TYPE_CHECKING:
    from .run import Run

KEPT = "flask_a2a"
ASKS = "asks"  # The key of Turn._kept under which the asks are recorded.
LASTING = "lasting"  # The one key of Turn._kept that is still stored once a task has completed.


def as_stored(memory: object, kept: Json) -> str:
    if KEPT in (stored := json_object(memory, "turn.memory")):
        raise Misuse(f"The key {KEPT!r} of turn.memory is taken. Use another.")
    return json.dumps(stored | ({KEPT: kept} if kept else {}))


def kept_by(task: TaskRow) -> Json:
    kept: Json = json.loads(task.memory).get(KEPT, {}) if f'"{KEPT}":' in task.memory else {}
    return kept


def waiting_asks(kept: Json) -> list[Json]:
    """The records of the asks whose agents wait for an answer."""
    return [ask for ask in kept.get(ASKS, {}).values() if ask.get("waiting")]


def kept_by_waiting_task(run: Run) -> Json:
    return kept_by(earlier) if (earlier := run.waiting_task()) else {}


def memory_of_waiting_task(run: Run) -> Json:
    memory = json.loads(earlier.memory) if (earlier := run.waiting_task()) else None
    return {k: v for k, v in memory.items() if k != KEPT} if isinstance(memory, dict) else {}


def lasting_in_context(run: Run) -> dict[str | None, Any]:
    """What each earlier task of the context kept under LASTING, by its id."""
    earlier = run.patiently(partial(queries.earlier_in_context, run.store, run.task))
    return {task.id: kept_by(task).get(LASTING) for task in earlier}
