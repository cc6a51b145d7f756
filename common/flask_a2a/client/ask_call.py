"""The remote side of an `ask`: a thread that sends one message, and follows its task."""

import queue
from collections.abc import Iterator
from contextlib import suppress

from ..core.errors import A2AError, Fault
from ..core.model import INTERRUPTED, State
from ..core.wire import Json
from .calls import Calls
from .canceling import cancel
from .errors import CallError, RemoteError
from .params import Draft
from .results import RemoteTask, Update
from .sending import POLL_TIMEOUT
from .threads import start_thread


class AskCall:
    """A draft that names a task is an answer."""

    def __init__(self, agent: Calls, draft: Draft, timeout: float) -> None:
        self.task_id = draft.task_id
        self.outcome: RemoteTask | Exception | None = None
        self._agent, self._draft, self._timeout = agent, draft, timeout
        self._was_taken = False  # Whether the agent is known to have the message.
        self._is_abandoned = self._must_cancel = False

    def send(self, news: "News") -> None:
        start_thread(lambda: self._report(self._send(), news))

    def resume(self, task_id: str, question: Json | None, news: "News") -> None:
        """After a restart. An answer counts as taken, unless the task still has that question."""

        def updates() -> Iterator[Update]:
            if question and self._agent.get(task_id).to_wire()["status"] == question:
                self._was_taken = False
                yield from self._send()
            else:
                yield from self._agent.poll(task_id, timeout=self._timeout)

        self.task_id, self._was_taken = task_id, True
        start_thread(lambda: self._report(updates(), news))

    def _send(self) -> Iterator[Update]:
        yield from self._agent._send_and_follow(self._draft, self._timeout)

    def _report(self, updates: Iterator[Update], news: "News") -> None:
        try:
            for update in updates:
                is_new = update.task_id != self.task_id
                self.task_id, self._was_taken = update.task_id, True
                if self._is_abandoned:
                    if is_new and self._must_cancel:
                        cancel(self._agent._channel, self.task_id)
                    return
                progress = update.message if update.state is State.WORKING else ""
                if is_new or progress:
                    news.put((self, progress))
            self.outcome = update.task
        except Exception as error:
            self.outcome = error
        news.put((self, None))

    def may_be_sent_again(self) -> bool:
        """Whether an answer was surely not taken, and its task is still there to take another."""
        error = self.outcome
        if self._was_taken or not self.task_id:
            return False
        if not isinstance(error, RemoteError):
            return isinstance(error, CallError) and error.never_connected
        if error.code == Fault.INVALID_PARAMS.code:  # Some say that of a task that has ended.
            with suppress(A2AError):
                return self._agent.get(self.task_id, timeout=POLL_TIMEOUT).state in INTERRUPTED
        is_busy = error.http_status in (429, 503)
        return is_busy or error.code == Fault.CONTENT_TYPE_NOT_SUPPORTED.code

    def abandon(self, must_cancel: bool) -> None:
        """Stops following. A task whose id is still to come is canceled as soon as it has."""
        self._must_cancel, self._is_abandoned = must_cancel, True


# A call's progress, which is empty if it has only learnt its task's id, and at its end None.
# Not a SimpleQueue, whose `get` can miss a short timeout on a busy machine and go on waiting.
News = queue.Queue[tuple[AskCall, str | None]]
