"""Send, stream, get, cancel and subscribe. Nothing here knows of HTTP or of JSON-RPC.

A send appends the message to a task's log, and starts the skill on a thread. From then on the
caller only follows the log, as a subscriber does, so a caller who hangs up changes nothing.
"""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from .errors import Fault, ProtocolError, quoted
from .log import Log, Stream, TaskSoFar
from .model import INTERRUPTED, TERMINAL, TURN_OVER, Event, Message, Role, State, Task
from .threads import Threads
from .turn import Skill, Turn
from .wire import new_id

FINISHED_TASKS_KEPT = 1000


@dataclass
class Call:
    """A request, once it has been read. `params` are SendParams or TaskParams."""

    method: str
    params: Any


class Tasks:
    def __init__(self, skills: Mapping[str, Skill]) -> None:
        self.skills = skills
        self._logs: dict[str, Log] = {}
        self._finished: deque[str] = deque()
        self._threads = Threads()

    # The five methods.

    def send(self, call: Call) -> Task | Message:
        return self.result(call, *self._submit(call))

    def stream(self, call: Call) -> Stream:
        log, so_far = self._submit(call)
        return self.events(log, so_far, call.params.options.history_length, until=TURN_OVER)

    def get(self, call: Call) -> Task:
        return self.require(call, call.params.id).add_up().task(call.params.history_length)

    def cancel(self, call: Call) -> Task:
        """Only appends the status. The skill finds out at its next write, or in its sleep."""
        log = self.require(call, call.params.id)
        log.append([log.status_event(State.CANCELED)], after=None)
        # The state decides, and not the append, so that a second cancel succeeds too.
        task = log.add_up().task()
        if task.status.state is not State.CANCELED:
            problem = f"The task is already {task.status.state}, so it cannot be canceled."
            raise ProtocolError(Fault.TASK_NOT_CANCELABLE, problem)
        return task

    def subscribe(self, call: Call) -> Stream:
        log = self.require(call, call.params.id)
        so_far = log.add_up()
        if so_far.status.state in TERMINAL:
            problem = f"The task is already {so_far.status.state}. Get it instead of subscribing."
            raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        return self.events(log, so_far, call.params.history_length, until=TERMINAL)

    # Taking a message in.

    def _submit(self, call: Call) -> tuple[Log, TaskSoFar]:
        """Starts the message's turn. Gives its task's log, and the task with the message in it."""
        message = call.params.message
        if message.role is not Role.USER:
            raise ProtocolError(Fault.INVALID_PARAMS, "message.role must be the user's role.")
        log = self._log_being_answered(call) or self._new_log(call, self._skill_id_for(call))
        so_far = log.add_up()
        if log.seq:  # The task has events, so this is an answer.
            _check_answer(message, so_far)
        self._check_call(call, self._skill(log.skill_id))

        message.task_id, message.context_id = log.id, log.context_id
        # A task is submitted until its turn starts. Here that is at once, but a layer may queue it.
        opening = [message, log.status_event(State.SUBMITTED)]
        if not self._start(call, log, opening, after=so_far.seq):
            problem = "The task was answered or canceled just now. Get it to see how it stands."
            raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        for event in opening:
            so_far.add(event)
        return log, so_far

    def _log_being_answered(self, call: Call) -> Log | None:
        """A message that names a task is the answer to that task's question."""
        task_id = call.params.message.task_id
        return self.require(call, task_id) if task_id else None

    def _new_log(self, call: Call, skill_id: str) -> Log:
        return Log(new_id(), call.params.message.context_id or new_id(), skill_id)

    def _skill_id_for(self, call: Call) -> str:
        """The skill that the metadata names, or else the first."""
        asked = call.params.all_metadata.get("skillId")
        return next(iter(self.skills), "") if asked is None else str(asked)

    def _skill(self, skill_id: str) -> Skill:
        if skill_id not in self.skills:
            fix = f"Set metadata.skillId to one of: {', '.join(self.skills)}."
            raise ProtocolError(
                Fault.INVALID_PARAMS, f"There is no skill {quoted(skill_id)}. {fix}"
            )
        return self.skills[skill_id]

    def _check_call(self, call: Call, skill: Skill) -> None:
        skill.check_input(call.params.message)
        if call.params.options.task_push_notification_config is not None:
            problem = "This agent sends no push notifications. Stream the task, or get it later."
            raise ProtocolError(Fault.PUSH_NOTIFICATION_NOT_SUPPORTED, problem)

    def _start(self, call: Call, log: Log, opening: list[Event], after: int) -> bool:
        """Marks the task as working, and runs its skill. False if another writer came first."""
        seq = log.append([*opening, log.status_event(State.WORKING)], after)
        if not seq:
            return False
        self._logs[log.id], log.on_end = log, self._note_finished
        turn = Turn(log, seq, self.skills[log.skill_id], call.params.message)
        try:
            self._threads.run(turn.run)
        except RuntimeError as error:  # The system has no thread to give.
            turn.crash(error)
        return True

    # Finding a task, and following it.

    def require(self, call: Call, task_id: str) -> Log:
        if log := self.find(call, task_id):
            return log
        raise ProtocolError(
            Fault.TASK_NOT_FOUND,
            f"The task {quoted(task_id)} was not found. Use an id that this agent gave you, "
            "or send a message with no taskId to start a new task.",
        )

    def find(self, call: Call, task_id: str) -> Log | None:
        return self._logs.get(task_id)

    def _note_finished(self, finished_id: str) -> None:
        self._finished.append(finished_id)
        if len(self._finished) > FINISHED_TASKS_KEPT:
            del self._logs[self._finished.popleft()]

    def result(self, call: Call, log: Log, so_far: TaskSoFar) -> Task | Message:
        """What a send gives: the task when its turn is over, unless the caller will not wait."""
        options = call.params.options
        if not options.return_immediately and so_far.status.state not in TURN_OVER:
            for event in chain.from_iterable(log.follow(so_far.seq, until=TURN_OVER)):
                so_far.add(event)
        return so_far.task(options.history_length)

    def events(
        self, log: Log, so_far: TaskSoFar, history_length: int | None, until: Collection[State]
    ) -> Stream:
        """What a stream gives: the task as it stands, and then each event as it comes."""
        seq = so_far.seq
        yield [so_far.task(history_length)]
        del so_far  # A stream may stay open for hours, and need not keep the whole task.
        yield from log.follow(seq, until)


def _check_answer(message: Message, task: TaskSoFar) -> None:
    context = quoted(task.context_id)
    if message.context_id and message.context_id != task.context_id:
        problem = f"The task belongs to the context {context}. Send that one, or leave it out."
        raise ProtocolError(Fault.INVALID_PARAMS, problem)
    if task.status.state not in INTERRUPTED:
        raise ProtocolError(
            Fault.UNSUPPORTED_OPERATION,
            f"The task is {task.status.state}, and takes a message only while it waits for one. "
            f"Start a new task in the same context, {context}, without this task's id.",
        )
