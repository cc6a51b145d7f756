"""When a task ends, cancels the other agents' tasks that its asks have left unfinished.

An `ask` that is under way passes a cancel on itself, unless its process has died.
"""

import json
from contextlib import suppress
from functools import partial
from typing import Any

from ..core.agent import Handler
from ..core.model import INTERRUPTED
from ..core.tasks import Call
from ..core.turn import Stopped
from ..core.wire import Json
from ..durable import journal, signals
from ..durable.database import StoreUnavailable
from ..skills.journal import ASK
from ..skills.tasks import SkillTasks
from ..skills.turn import Turn
from ..web.methods import CANCEL
from ..web.mount import Mount


def install(mount: Mount) -> None:
    mount.wrap([CANCEL], partial(_pass_cancel_on, mount.tasks))
    signals.turn_ended.connect(_after_turn, mount.tasks)
    signals.task_failed.connect(_after_task, mount.tasks)


def _pass_cancel_on(tasks: SkillTasks, proceed: Handler, call: Call) -> Any:
    canceled = proceed(call)
    with suppress(StoreUnavailable):  # The cancel is stored, so its caller must get no error.
        _after_task(tasks, canceled.id)
    return canceled


def _after_task(tasks: SkillTasks, task_id: str) -> None:
    entries = journal.read(tasks.store, task_id)
    _cancel_unfinished([json.loads(each.value) for each in entries if each.kind == ASK])


def _after_turn(tasks: SkillTasks, turn: Turn) -> None:
    if turn.outcome not in INTERRUPTED and not turn.is_left_to_another():
        with suppress(Stopped):
            _cancel_unfinished(turn._journal.values(ASK))


def _cancel_unfinished(asks: list[Json]) -> None:
    if waiting := [ask for ask in asks if ask.get("waiting")]:
        # Only an agent that asks needs the client.
        from ..client.canceling import cancel_waiting
        from ..client.threads import start_thread

        start_thread(partial(cancel_waiting, waiting))
