"""`ask`: has other agents work on behalf of one of our own tasks.

An answer to a question calls our skill again from its top, and nothing may be done twice. So each
ask has a record in the task's memory, which is found again by the order of the asks.
"""

from __future__ import annotations

import contextvars
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from ..core.errors import A2AError, Fault
from ..core.model import INTERRUPTED, TURN_OVER, Part, State
from ..core.turn import AuthRequired, Failed, InputRequired, Misuse, Rejected, TurnEnded
from ..core.wire import Json
from ..skills.turn import ASKS, Turn
from . import leftovers
from .ask_order import order_of
from .calls import Calls
from .errors import RemoteError, Unreachable, without_secrets
from .interface import DIALECTS, Interface
from .params import send_params
from .results import RemoteTask, Update, run_together
from .tracker import Tracker

# The key in a message's metadata that lists the skills which are waiting for its answer.
ASKED_BY = "flask_a2a.askedBy"
LONGEST_CHAIN = 10
QUICK_SECONDS = 5  # For a cancel or a get.
POLL_SECONDS = 0.25
SEND_ARGUMENTS = {"text", "data", "files", "metadata", "context_id", "timeout"}
OUT_OF_ORDER = "Asks that overlap have no order, so a question could not be answered. Use ask_all."


def ask_together(turn: Turn, jobs: Sequence[tuple[Calls, Json]]) -> list[RemoteTask]:
    """Each job is an agent, and the arguments of `send`. Returns their completed tasks."""
    turn.sleep(0)  # Stops here after a cancel, and refuses to block the event loop.
    order = order_of(turn)
    with order.asking():
        asks = [Ask(turn, order.next_key(), agent, message) for agent, message in jobs]
        for ask in asks:
            ask.check_record()
        try:
            _run_until_all_rest(turn, asks)
        except BaseException as error:
            for ask in asks:
                ask.abandon(error)
            raise
    tasks = [ask.task() for ask in asks]
    for ask, task in zip(asks, tasks, strict=True):
        if task.state in INTERRUPTED:
            raise Misuse(OUT_OF_ORDER) if order.has_overlapped else ask.question()
    return tasks


def _run_until_all_rest(turn: Turn, asks: list[Ask]) -> None:
    news: queue.SimpleQueue[tuple[Ask, str | None]] = queue.SimpleQueue()
    running = {ask for ask in asks if ask.start(news)}
    while running:
        with suppress(queue.Empty):
            ask, progress = news.get(timeout=0.1)
            if progress is None:
                running.remove(ask)
                ask.finish()
            else:
                turn.progress(f"{ask.agent.name}: {progress}")
        turn.sleep(0)


class Ask:
    """Its record has the `name` and the `skill`, and then the `reply` or how the ask `ended`."""

    def __init__(self, turn: Turn, key: str, agent: Calls, message: Json) -> None:
        self.agent = agent
        self._turn = turn
        self._message = dict(message)
        self._timeout = self._message.pop("timeout", None)
        self._skill = message.get("skill") or (agent.skills[0].id if agent.skills else "")
        self._record: Json = turn._kept.setdefault(ASKS, {}).setdefault(key, {})
        self._is_answering = False
        self._outcome: RemoteTask | Exception | None = None
        self._task_id: str | None = self._record.get("waiting")
        self._is_abandoned = False

    def check_record(self) -> None:
        """Raises what this ask raised in an earlier turn, or an author's slip."""
        record, name = self._record, self.agent.name
        if not record:
            if isinstance(files := self._message.get("files"), Iterator):
                self._message["files"] = list(files)
            send_params(**Json(text=None) | self._message)
        elif (record["name"], record["skill"]) != (name, self._skill):
            raise Failed(
                f"This task asked {record['name']} before its question, and now asks {name} in "
                "its place. A skill must make its asks in the same order."
            )
        elif ended := record.get("ended"):
            raise (Rejected if ended["state"] == State.REJECTED else Failed)(ended["words"])

    def start(self, news: queue.SimpleQueue[tuple[Ask, str | None]]) -> bool:
        """Sends the message, or the caller's answer. Returns False if there is nothing to send."""
        turn = self._turn
        self._is_answering = self._record.pop("was_asked", False)
        if self._is_answering:
            self._message = {"text": turn.text or None, "data": turn.data, "files": turn.files}
            self._message["task"] = self._task_id
        elif self._record:
            return False
        self._message["metadata"] = {**(self._message.get("metadata") or {}), **self._chain()}
        self._record |= {"name": self.agent.name, "skill": self._skill}
        turn.progress(f"Asking {self.agent.name}")
        _start_thread(lambda: self._follow(news))
        return True

    def _chain(self) -> Json:
        """Refuses to ask a skill that is itself waiting for us, which could go round for ever."""
        turn = self._turn
        given = turn.metadata.get(ASKED_BY)
        chain = given if isinstance(given, list) else []
        if [self.agent.name, self._skill] in chain or len(chain) >= LONGEST_CHAIN:
            raise Failed(f"{self.agent.name} was not asked, since that would go round in a loop.")
        return {ASKED_BY: [*chain, [turn.store.agent, turn.log.skill_id]]}

    def _follow(self, news: queue.SimpleQueue[tuple[Ask, str | None]]) -> None:
        try:
            for update in self._updates(self._timeout or self._turn.seconds_left + QUICK_SECONDS):
                is_new = update.task_id != self._task_id
                self._task_id, self._is_answering = update.task_id, False
                if self._is_abandoned:
                    return self._cancel() if is_new else None
                if update.message and update.state is State.WORKING:
                    news.put((self, update.message))
            self._outcome = update.task
        except Exception as error:
            self._outcome = error
        news.put((self, None))

    def _updates(self, timeout: float) -> Iterator[Update]:
        """A send that waits would not tell us the task's id, which a cancel needs."""
        if self.agent._streams:
            try:
                yield from self.agent.stream(timeout=timeout, **self._message)
                return
            except RemoteError as error:
                if not error.is_unknown_call or error.task_id != self._message.get("task"):
                    raise
        if self._is_answering:
            task = self._send_answer(timeout)
        else:
            task = self.agent.send(wait=False, timeout=timeout, **self._message)
        yield Tracker().add(task._reply)
        if task.state not in TURN_OVER:
            yield from self.agent.poll(task, timeout=timeout)

    def _send_answer(self, timeout: float) -> RemoteTask:
        """Returns the task once it is seen at work on the answer, or else when its turn is over.

        Some servers show the old question until then, so this send has to wait.
        """
        reply: Future[RemoteTask] = Future()

        def send() -> None:
            try:
                reply.set_result(self.agent.send(timeout=timeout, **self._message))
            except Exception as error:
                reply.set_exception(error)

        _start_thread(send)
        while not wait([reply], POLL_SECONDS).done and not self._is_abandoned:
            task = self._as_it_stands()
            if task and task.state not in TURN_OVER:
                return task
        return reply.result()

    def _as_it_stands(self) -> RemoteTask | None:
        with suppress(A2AError):
            return self.agent.get(self._message["task"], timeout=QUICK_SECONDS)
        return None

    def finish(self) -> None:
        """Records what the agent did. Its refusal or its failure becomes ours."""
        name, task = self.agent.name, self._outcome
        if isinstance(task, A2AError):
            cause = without_secrets(str(task), self.agent._http.headers.values())
            if self._is_answering and self._may_be_sent_again(task):
                self._record["trouble"] = f"{name} did not take that answer. {cause} "
                return
            raise Failed(f"{name} could not do its part. {cause}") from task
        if not isinstance(task, RemoteTask):
            raise task or AssertionError
        self._record["reply"] = {"task" if task.id else "message": task.to_wire()}
        self._record["messaged"] = [part.to_wire() for part in task._messaged]
        if task.state in INTERRUPTED:
            self._record |= {"waiting": task.id, **leftovers.address_of(self.agent)}
            return
        self._task_id = self._record["waiting"] = None
        if task.state is State.REJECTED:
            raise Rejected(f"{name} refused: {task.message or 'it gave no reason.'}")
        try:
            task.raise_for_state()
        except A2AError as error:
            raise Failed(f"{name} could not do its part. {error}") from None
        self._turn.progress(f"{name} has finished")

    def _may_be_sent_again(self, error: A2AError) -> bool:
        """Whether an answer was surely not taken, and its task is still there to take another."""
        if not isinstance(error, RemoteError):
            return isinstance(error, Unreachable) and error.never_connected
        if error.code == Fault.INVALID_PARAMS.code:  # Some say that of a task that has ended.
            task = self._as_it_stands()
            return task is not None and task.state in INTERRUPTED
        return (
            error.http_status in (429, 503) or error.code == Fault.CONTENT_TYPE_NOT_SUPPORTED.code
        )

    def task(self) -> RemoteTask:
        """The task as it was recorded. It has completed, or waits for an answer."""
        if isinstance(self._outcome, RemoteTask):
            return self._outcome
        reply: Any = Interface("", DIALECTS["1.0"]).read(self._record["reply"])
        return RemoteTask(reply, [Part.model_validate(each) for each in self._record["messaged"]])

    def question(self) -> TurnEnded:
        task, name = self.task(), self.agent.name
        # Some servers give the question as an artifact too.
        lines = dict.fromkeys(filter(None, [*self._text_not_yet_shown(task), task.message]))
        words = "\n".join(lines) or task.text or f"{name} needs more from you."
        if not self._turn.task_id:
            return Failed(
                f"{name} has a question, which a skill with task=False cannot put: {words}"
            )
        self._record["was_asked"] = True
        kind = AuthRequired if task.state is State.AUTH_REQUIRED else InputRequired
        ending: TurnEnded = kind(self._record.pop("trouble", "") + words)
        data = [part.data for part in task._said if isinstance(part.data, dict)]
        ending.data = data[0] if data else None  # Such as the schema of a form.
        return ending

    def _text_not_yet_shown(self, task: RemoteTask) -> list[str]:
        """What the agent wrote before its question, such as the choices that it asks about."""
        texts = {each.artifact_id: run_together(each.parts) for each in task.artifacts}
        shown = self._record.get("shown", {})
        self._record["shown"] = shown | texts
        new = [text.removeprefix(shown.get(id, "")) for id, text in texts.items()]
        return [text.strip() for text in [*new, run_together(task._messaged)]]

    def abandon(self, cause: BaseException) -> None:
        """Cancels the task now or, if its id is not known yet, as soon as it is."""
        self._is_abandoned = True
        # The skill may catch this and go on, and must then get the same again in a later turn.
        state = cause.state if isinstance(cause, TurnEnded) else State.FAILED
        words = str(cause) if isinstance(cause, TurnEnded) else f"{self.agent.name} was not heard."
        self._record.clear()
        self._record |= {"name": self.agent.name, "skill": self._skill}
        self._record["ended"] = {"state": state.value, "words": words}
        self._cancel()

    def _cancel(self) -> None:
        if self._task_id:
            with suppress(A2AError):  # It may have ended in the meantime.
                self.agent.cancel(self._task_id, timeout=QUICK_SECONDS)


def _start_thread(job: Callable[[], None]) -> None:
    run = contextvars.copy_context().run  # So that the thread goes on with our trace.
    threading.Thread(target=run, args=[job], name="a2a-ask", daemon=True).start()


def as_send_arguments(message: Any) -> Json:
    """A message is its text, a dict of `send`'s arguments, or any other dict, which is its data."""
    if isinstance(message, str):
        return {"text": message}
    is_arguments = message and message.keys() <= SEND_ARGUMENTS
    return dict(message) if is_arguments else {"data": dict(message)}
