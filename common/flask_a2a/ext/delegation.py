"""When a task ends, cancels the other agents' tasks whose questions it was still waiting on.

While an `ask` is under way, it passes a cancel on itself.
"""

import threading
from contextvars import copy_context

from ..kept import kept_by, waiting_asks
from ..model import INTERRUPTED, Task
from ..mount import Mount
from ..operations import Call
from ..params import Operation
from ..store import TaskRow
from ..wire import Json


def init_app(mount: Mount) -> None:
    cancel = mount.operations[Operation.CANCEL]

    def cancel_and_pass_on(call: Call) -> Task:
        row = call.tasks.store.find(call.user, call.params.id)
        canceled: Task = cancel(call)
        _cancel_waiting(kept_by(row) if row else {})
        return canceled

    mount.operations[Operation.CANCEL] = cancel_and_pass_on
    mount.after_turn.append(_after_turn)


def _after_turn(task: TaskRow, kept: Json) -> None:
    if task.state not in INTERRUPTED:
        _cancel_waiting(kept)


def _cancel_waiting(kept: Json) -> None:
    if waiting := waiting_asks(kept):
        from ..client.leftovers import cancel_waiting  # Only an agent that asks needs the client.

        run = copy_context().run  # So that the thread goes on with our trace.
        threading.Thread(target=run, args=[cancel_waiting, waiting], daemon=True).start()
