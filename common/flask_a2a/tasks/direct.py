"""A turn of a skill declared with task=False: the answer is a Message, and nothing is stored."""

import threading
import time
from typing import Any

from ..protocol.errors import Fault, ProtocolError
from ..protocol.fields import new_id
from ..protocol.fold import Fold
from ..protocol.model import MAX_PARTS, Event, Message, Role, State, StatusUpdate
from .run import Run, out_of_time


class DirectRun(Run):
    """Keeps the turn's events in memory, in place of the store."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._so_far = Fold(self.task.id, self.task.context_id)
        self._done = threading.Event()

    def save(self, events: list[Event]) -> None:
        for event in events:
            self._so_far.add(event)
            if isinstance(event, StatusUpdate) and event.status.state is not State.WORKING:
                self._done.set()

    def abandon(self, reason: str) -> None:
        self.save([self.task.status(State.FAILED, reason)])

    def answer(self) -> Message:
        """Waits for the skill. With no task to fail, a failure has to be an error."""
        if not self._done.wait(self.deadline - time.monotonic()):
            raise ProtocolError(Fault.INTERNAL_ERROR, out_of_time(self.settings))
        outcome = self._so_far.task()
        state, said = outcome.status.state, outcome.status.message
        if state in (State.FAILED, State.REJECTED):
            fault = Fault.INTERNAL_ERROR if state is State.FAILED else Fault.INVALID_PARAMS
            raise ProtocolError(fault, said.text if said else f"The skill ended as {state}.")
        parts = outcome.parts + (said.parts if said else [])
        if not 0 < len(parts) <= MAX_PARTS:
            problem = f"The skill gave {len(parts)} parts. A message holds 1 to {MAX_PARTS}."
            raise ProtocolError(Fault.INTERNAL_ERROR, problem)
        return Message(
            message_id=new_id(), role=Role.AGENT, parts=parts, context_id=self.task.context_id
        )
