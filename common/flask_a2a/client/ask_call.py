"""The remote side of an `ask`: a thread that sends one message, and follows its task."""

import contextvars
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from ..core.errors import A2AError
from ..core.model import TURN_OVER, State
from ..core.wire import Json
from .calls import Calls
from .errors import RemoteError
from .results import RemoteTask, Update

QUICK_SECONDS = 5  # For a cancel or a get.
POLL_SECONDS = 0.25


class AskCall:
    """`message` holds the arguments of `send`. With a `task` among them it is an answer."""

    def __init__(self, agent: Calls, message: Json, timeout: float) -> None:
        self.task_id: str | None = message.get("task")
        self.was_taken = False  # Whether the agent is known to have the message.
        self.outcome: RemoteTask | Exception | None = None
        self._agent, self._message, self._timeout = agent, message, timeout
        self._is_abandoned = self._must_cancel = False

    def send(self, news: "News") -> None:
        _start_thread(lambda: self._follow(self._send(), news))

    def resume(self, task_id: str, question: Json | None, news: "News") -> None:
        """After a restart. An answer counts as taken, unless the task still has that question."""

        def updates() -> Iterator[Update]:
            if question and self._agent.get(task_id).to_wire()["status"] == question:
                self.was_taken = False
                yield from self._send()
            else:
                yield from self._agent.poll(task_id, timeout=self._timeout)

        self.task_id, self.was_taken = task_id, True
        _start_thread(lambda: self._follow(updates(), news))

    def _follow(self, updates: Iterator[Update], news: "News") -> None:
        try:
            for update in updates:
                is_new = update.task_id != self.task_id
                self.task_id, self.was_taken = update.task_id, True
                if self._is_abandoned:
                    if is_new and self._must_cancel:
                        cancel(self._agent, self.task_id)
                    return
                progress = update.message if update.state is State.WORKING else ""
                if is_new or progress:
                    news.put((self, progress))
            self.outcome = update.task
        except Exception as error:
            self.outcome = error
        news.put((self, None))

    def _send(self) -> Iterator[Update]:
        """A send that waits would not tell us the task's id, which a cancel needs."""
        agent, timeout = self._agent, self._timeout
        if agent._streams:
            try:
                yield from agent.stream(timeout=timeout, **self._message)
                return
            except RemoteError as error:
                if not error.is_unknown_call or error.task_id != self._message.get("task"):
                    raise
        if self._message.get("task"):
            task = self._send_answer()
        else:
            task = agent.send(wait=False, timeout=timeout, **self._message)
        yield agent._tracker().add(task._reply)
        if task.state not in TURN_OVER:
            yield from agent.poll(task, timeout=timeout)

    def _send_answer(self) -> RemoteTask:
        """Returns the task once it is seen at work on the answer, or else when its turn is over.

        Some servers show the old question until then, so this send has to wait.
        """
        reply: Future[RemoteTask] = Future()

        def send() -> None:
            try:
                reply.set_result(self._agent.send(timeout=self._timeout, **self._message))
            except Exception as error:
                reply.set_exception(error)

        _start_thread(send)
        while not wait([reply], POLL_SECONDS).done and not self._is_abandoned:
            task = self.as_it_stands()
            if task and task.state not in TURN_OVER:
                return task
        return reply.result()

    def as_it_stands(self) -> RemoteTask | None:
        with suppress(A2AError):
            return self._agent.get(self._message["task"], timeout=QUICK_SECONDS)
        return None

    def abandon(self, must_cancel: bool) -> None:
        """Stops following. A task whose id is still to come is canceled as soon as it has."""
        self._must_cancel, self._is_abandoned = must_cancel, True


# A call's progress, which is empty if it has only learnt its task's id, and at its end None.
News = queue.SimpleQueue[tuple[AskCall, str | None]]


def cancel(agent: Calls, task_id: str | None) -> None:
    if task_id:
        with suppress(A2AError):  # It may have ended in the meantime.
            agent.cancel(task_id, timeout=QUICK_SECONDS)


def _start_thread(job: Callable[[], Any]) -> None:
    run = contextvars.copy_context().run  # So that the thread goes on with our trace.
    threading.Thread(target=run, args=[job], name="a2a-ask", daemon=True).start()
