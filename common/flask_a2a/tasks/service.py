"""The operations of A2A, each written once. Every version and binding ends up here.

A send stores the message and starts the skill. From then on the caller only follows the task's
log, as a subscriber does, so a caller who hangs up changes nothing.
"""

import json
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

from ..protocol.errors import Fault, ProtocolError, quoted
from ..protocol.fields import Json, new_id
from ..protocol.fold import Fold
from ..protocol.model import (
    FINAL,
    RESTING,
    WAITING,
    Event,
    Message,
    Role,
    State,
    StatusUpdate,
    Task,
)
from ..protocol.operations import (
    AliasedSendParams,
    ListParams,
    SendOptions,
    SendParams,
    TaskPage,
    TaskParams,
)
from . import queries
from .runner import Runner
from .skill import Skill
from .store import Record
from .upkeep import Upkeep
from .watcher import Watch
from .webhooks import Webhooks

# The official Python clients give up after five seconds of silence.
QUIET_SECONDS = 3

# A stream gives None after each quiet spell, so that its connection can be kept alive.
Stream = Iterator[Event | None]


class Service:
    def __init__(self, runner: Runner, choose_skill: Callable[[Message], str]) -> None:
        self.runner = runner
        self.store = runner.store
        self.settings = runner.settings
        self.choose_skill = choose_skill
        self.webhooks = Webhooks(self.store, self.settings)
        self.upkeep = Upkeep(runner)
        self.stream_slots = threading.Semaphore(self.settings.max_streams)

    def send(self, user: str, params: SendParams, version: str) -> Task | Message:
        options = params.configuration or SendOptions()
        with closing(self._turn(user, params, version)) as events:
            first = next(events)
            if isinstance(first, Message):
                return first
            assert isinstance(first, Task)
            if options.return_immediately:
                return first
            so_far = Fold(first.id, first.context_id, [first, *filter(None, events)])
        return so_far.task(options.history_length)

    def stream(self, user: str, params: SendParams, version: str) -> Stream:
        return _begun(self._turn(user, params, version))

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

    def subscribe(self, user: str, params: TaskParams) -> Stream:
        return _begun(self._subscription(self.store.require(user, params.id), params))

    def replay(self, user: str, params: TaskParams) -> Stream:
        """Every event of a task from its start, whether or not it has finished."""
        return _begun(self._replay(self.store.require(user, params.id)))

    def _subscription(self, task: Record, params: TaskParams) -> Stream:
        with self.store.watcher.watch(task.id) as watch:
            so_far = self.store.fold(task)
            if (state := so_far.status.state) in FINAL:
                problem = f"The task is already {state}. Get it instead of subscribing."
                raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
            watch.seq = so_far.count
            yield so_far.task(params.history_length)
            yield from self._follow(watch, until=FINAL)

    def _replay(self, task: Record) -> Stream:
        with self.store.watcher.watch(task.id) as watch:
            self.store.watcher.tell(task.id, self.store.require(task.owner, task.id).seq)
            yield from self._follow(watch, until=FINAL)

    def _turn(
        self, user: str, params: SendParams, version: str
    ) -> Generator[Event | None, None, None]:
        """Checks a message, starts its skill and follows it. What is refused is not stored."""
        message, options = params.message, params.configuration or SendOptions()
        if message.role is not Role.USER:
            raise ProtocolError(Fault.INVALID_PARAMS, "message.role must be the user's role.")
        metadata = (params.metadata or {}) | (message.metadata or {})
        task = self._waiting_task(user, params) or self._new_task(user, params, metadata)
        task.metadata = json.dumps(metadata)
        skill = self._skill(task.skill)
        skill.check_input(message)
        if webhook := options.task_push_notification_config:
            self.webhooks.check(webhook)

        message.context_id = task.context_id
        if not skill.makes_task:
            yield self.runner.answer_directly(skill, task, message)
            return
        message.task_id = task.id
        so_far = self.store.fold(task) if task.seq else Fold(task.id, task.context_id)
        submitted = task.status(State.SUBMITTED)
        so_far.add(message)
        so_far.add(submitted)
        save_webhook = None
        if webhook:
            save_webhook = partial(self.webhooks.save, task=task, webhook=webhook, version=version)
        with self.store.watcher.watch(task.id, so_far.count) as watch:
            self.runner.submit(skill, task, message, submitted, save_webhook)
            yield so_far.task(options.history_length)
            yield from self._follow(watch, until=RESTING)

    def _waiting_task(self, user: str, params: SendParams) -> Record | None:
        """The task that this message answers, or None if it starts a new one."""
        message = params.message
        if isinstance(params, AliasedSendParams):
            task = self.store.find(user, params.alias)
            # Tutorials send the same name on every run, so a finished task gives its alias up.
            if not task or (task.state in FINAL and task.alias == params.alias):
                return None
        elif message.task_id:
            task = self.store.require(user, message.task_id)
        else:
            return None
        if message.context_id and message.context_id != task.context_id:
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                f"The task belongs to the context {quoted(task.context_id)}. "
                "Send that as contextId (sessionId in 0.1), or leave it out.",
            )
        if task.state not in WAITING:
            raise ProtocolError(
                Fault.UNSUPPORTED_OPERATION,
                f"The task is {task.state}, and takes a message only while it waits for one. "
                "Start a new task in the same context: leave out its id, and send contextId "
                f"{quoted(task.context_id)}.",
            )
        return task

    def _new_task(self, user: str, params: SendParams, metadata: Json) -> Record:
        message = params.message
        asked = message.model_copy(update={"metadata": metadata}) if params.metadata else message
        return Record(
            id=new_id(),
            owner=user,
            context_id=message.context_id or new_id(),
            alias=params.alias if isinstance(params, AliasedSendParams) else None,
            skill=self.choose_skill(asked),
        )

    def _skill(self, skill_id: str) -> Skill:
        if skill_id not in self.runner.skills:
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                f"There is no skill {quoted(skill_id)}. "
                f"Set metadata.skillId to one of: {', '.join(self.runner.skills)}.",
            )
        return self.runner.skills[skill_id]

    def _follow(self, watch: Watch, until: frozenset[State]) -> Stream:
        """A task's events as they come, up to a state in `until`."""
        try:
            while not (self.upkeep.stopped.is_set() and watch.news.empty()):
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
            advice = f"The task is stored: get {watch.task_id} rather than send again."
            raise ProtocolError(error.fault, f"{error} {advice}") from error


def _begun(events: Stream) -> Stream:
    """Takes the first event now, so that a refusal is raised before any reply has started."""
    return chain([next(events)], events)
