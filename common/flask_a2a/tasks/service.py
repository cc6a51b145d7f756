"""The operations of A2A, each written once. Every version and binding ends up here.

A send stores the message and starts the skill. From then on the caller only follows the task's
log, as a subscriber does, so a caller who hangs up changes nothing.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import ParamSpec

from ..protocol.errors import Fault, ProtocolError
from ..protocol.fold import Fold
from ..protocol.model import FINAL, RESTING, Event, Message, State, StatusUpdate, Task
from ..protocol.operations import ListParams, SendParams, TaskPage, TaskParams
from . import queries
from .intake import Intake
from .runner import Runner
from .skill import Skill
from .store import Also, Record
from .upkeep import Upkeep
from .watcher import Watch
from .webhooks import Webhooks

# The official Python clients give up after five seconds of silence.
QUIET_SECONDS = 3

# A stream gives None after each quiet spell, so that its connection can be kept alive.
Stream = Iterator[Event | None]
Arguments = ParamSpec("Arguments")


def _refusing_at_once(open_stream: Callable[Arguments, Stream]) -> Callable[Arguments, Stream]:
    """Takes a stream's first event at the call, so that a refusal comes before any reply starts."""

    def opened(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Stream:
        events = open_stream(*arguments, **keywords)
        # Given the list itself, chain would keep the whole task for as long as the stream lasts.
        return chain(iter([next(events)]), events)

    return opened


class Service:
    def __init__(self, runner: Runner, choose_skill: Callable[[Message], str]) -> None:
        self.runner = runner
        self.store = runner.store
        self.settings = runner.settings
        self.intake = Intake(self.store, runner.skills, choose_skill)
        self.webhooks = Webhooks(self.store, self.settings)
        self.upkeep = Upkeep(runner)
        self.stream_slots = threading.Semaphore(self.settings.max_streams)

    def send(self, user: str, params: SendParams, version: str) -> Task | Message:
        skill, task = self.intake.accept(user, params)
        if not skill.makes_task:
            return self.runner.answer_directly(skill, task, params.message)
        with self.store.watcher.watch(task.id, task.seq) as watch:
            so_far = self._submit(skill, task, params, version, watch)
            if not params.options.return_immediately:
                for event in filter(None, self._follow(watch, until=RESTING)):
                    so_far.add(event)
        return so_far.task(params.options.history_length)

    @_refusing_at_once
    def stream(self, user: str, params: SendParams, version: str) -> Stream:
        skill, task = self.intake.accept(user, params)
        if not skill.makes_task:
            yield self.runner.answer_directly(skill, task, params.message)
            return
        with self.store.watcher.watch(task.id, task.seq) as watch:
            history_length = params.options.history_length
            yield self._submit(skill, task, params, version, watch).task(history_length)
            yield from self._follow(watch, until=RESTING)

    def get(self, user: str, params: TaskParams) -> Task:
        return self.store.fold(self.store.require(user, params.id)).task(params.history_length)

    def list_tasks(self, user: str, params: ListParams) -> TaskPage:
        return queries.list_tasks(self.store, user, params)

    def cancel(self, user: str, params: TaskParams) -> Task:
        task = self.store.require(user, params.id)
        self.store.append(task, [task.status(State.CANCELED)], blind=True)
        outcome = self.store.fold(task).task()
        if (state := outcome.status.state) is not State.CANCELED:
            problem = f"The task is already {state}, so it cannot be canceled."
            raise ProtocolError(Fault.TASK_NOT_CANCELABLE, problem)
        return outcome

    @_refusing_at_once
    def subscribe(self, user: str, params: TaskParams) -> Stream:
        task = self.store.require(user, params.id)
        with self.store.watcher.watch(task.id, task.seq) as watch:
            yield self._catch_up(task, watch).task(params.history_length)
            yield from self._follow(watch, until=FINAL)

    @_refusing_at_once
    def replay(self, user: str, params: TaskParams) -> Stream:
        """Every event of a task from its start, whether or not it has finished."""
        task = self.store.require(user, params.id)
        with self.store.watcher.watch(task.id, 0) as watch:
            self.store.watcher.tell(task.id, task.seq)  # So that it starts by reading the store.
            yield from self._follow(watch, until=FINAL)

    def _submit(
        self, skill: Skill, task: Record, params: SendParams, version: str, watch: Watch
    ) -> Fold:
        """Stores the message, with any webhook that came with it, and gives the task so far."""
        also: list[Also] = []
        if webhook := params.options.task_push_notification_config:
            self.webhooks.check(webhook)
            also.append(partial(self.webhooks.save, task=task, webhook=webhook, version=version))
        earlier = self.store.events(task.id) if task.seq else []
        submitted = task.status(State.SUBMITTED)
        self.runner.submit(skill, task, params.message, submitted, also)
        so_far = Fold(task.id, task.context_id, [*earlier, params.message, submitted])
        watch.seq = so_far.count
        return so_far

    def _catch_up(self, task: Record, watch: Watch) -> Fold:
        """Gives the task so far, if there is more of it to come."""
        so_far = self.store.fold(task)
        if (state := so_far.status.state) in FINAL:
            problem = f"The task is already {state}. Get it instead of subscribing."
            raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        watch.seq = so_far.count
        return so_far

    def _follow(self, watch: Watch, until: frozenset[State]) -> Stream:
        """A task's events as they come, up to a state in `until`."""
        try:
            while watch.news or not self.upkeep.stopped.is_set():
                events = watch.wait(QUIET_SECONDS)
                if events is None:
                    self.upkeep.check_not_stuck(watch.task_id)
                    yield None
                for event in events or ():
                    if isinstance(event, StatusUpdate) and event.status.state in until:
                        yield event.model_copy(update={"final": True})
                        return
                    if not isinstance(event, Message):
                        yield event
            raise ProtocolError(Fault.UNAVAILABLE, "The server is shutting down.")
        except ProtocolError as error:
            if error.fault is not Fault.UNAVAILABLE:
                raise
            advice = f"The task is stored: get {watch.task_id} rather than send again."
            raise ProtocolError(error.fault, f"{error} {advice}") from error
