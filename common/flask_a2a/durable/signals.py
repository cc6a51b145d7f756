"""What the layers above can hear of, in the way of Flask's own signals.

The sender is always an agent's tasks, as in `opened.connect(receiver, mount.tasks)`.
"""

from blinker import Signal

opened = Signal()  # With `node`, whose `background` takes the receiver's jobs.
closed = Signal()
turn_started = Signal()  # With `turn`, on the thread that runs it.
turn_ended = Signal()  # The same.
task_failed = Signal()  # With `task_id`, if it was lost or never started, and so had no turn.
