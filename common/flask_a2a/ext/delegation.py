"""When a task ends, cancels the other agents' tasks whose questions it was still waiting on.

While an `ask` is under way, it passes a cancel on itself.
"""

import threading
from contextvars import copy_context
from functools import partial
from typing import Any

from ..core.agent import Handler
from ..core.model import INTERRUPTED
from ..core.tasks import Call
from ..core.wire import Json
from ..durable import queries, signals
from ..durable.memory import OURS
from ..skills.tasks import SkillTasks
from ..skills.turn import Turn, waiting_asks
from ..web.methods import CANCEL
from ..web.mount import Mount


def install(mount: Mount) -> None:
    mount.wrap([CANCEL], partial(_pass_cancel_on, mount.tasks))
    signals.turn_ended.connect(_after_turn, mount.tasks)


def _pass_cancel_on(tasks: SkillTasks, proceed: Handler, call: Call) -> Any:
    log = tasks.find(call, call.params.id)
    memory = queries.task_memory(tasks.store, log.id) if log else {}  # The cancel empties it.
    canceled = proceed(call)
    _cancel_waiting(memory.get(OURS, {}))
    return canceled


def _after_turn(tasks: SkillTasks, turn: Turn) -> None:
    if turn.outcome not in INTERRUPTED:
        _cancel_waiting(turn._kept)


def _cancel_waiting(kept: Json) -> None:
    if waiting := waiting_asks(kept):
        from ..client.leftovers import cancel_waiting  # Only an agent that asks needs the client.

        run = copy_context().run  # So that the thread goes on with our trace.
        threading.Thread(target=run, args=[cancel_waiting, waiting], daemon=True).start()
