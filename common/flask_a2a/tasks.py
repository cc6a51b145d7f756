"""Send, stream, get, cancel and subscribe. Nothing here knows of HTTP or of JSON-RPC.

A send stores the message and starts the skill. From then on the caller only follows the task's
log, as a subscriber does, so a caller who hangs up changes nothing.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NoReturn

from . import listing, queries
from .database import LONGEST_OUTAGE_SECONDS, StoreUnavailable
from .errors import Fault, OutcomeUnknown, ProtocolError, quoted
from .model import (
    INTERRUPTED,
    MAX_PARTS,
    TERMINAL,
    TURN_OVER,
    Event,
    Message,
    Role,
    State,
    StatusUpdate,
    Task,
    TaskSoFar,
)
from .params import NO_OPTIONS, AliasedSendParams, ListParams, SendParams, TaskPage, TaskParams
from .runner import Runner
from .settings import Settings
from .skill import Skill
from .store import Store, TaskRow
from .watcher import Watch, purged
from .wire import Json, new_id

if TYPE_CHECKING:
    from .operations import Call

# The official Python clients give up after five seconds of silence.
QUIET_SECONDS = 3
SHUTTING_DOWN = "The server is shutting down."

# A stream gives the events that came together as one list, so that they are sent together.
# After a quiet spell it gives an empty list, so that its connection can be kept alive.
Stream = Iterator[Sequence[Event]]


@dataclass
class Tasks:
    store: Store
    runner: Runner
    settings: Settings
    skills: Mapping[str, Skill]
    choose_skill: Callable[[Message], str]

    def send(self, call: Call) -> Task | Message:
        options = call.params.configuration or NO_OPTIONS
        task = self._task_for(call)
        with closing(self._submit(task, call)) as events:
            # Only a skill with task=False has a task that is not stored. It answers with a Message.
            if not task.is_stored:
                return _as_message(_add_up(task, events).task())
            # Taking the first item stores the message. Taking the rest waits for the turn's end.
            awaited = [next(events)] if options.return_immediately else events
            return _add_up(task, awaited).task(options.history_length)

    def stream(self, call: Call) -> Stream:
        options = call.params.configuration or NO_OPTIONS
        task = self._task_for(call)
        events = self._submit(task, call)
        if task.is_stored:
            yield [_add_up(task, [next(events)]).task(options.history_length)]
            yield from events
        else:
            yield [_as_message(_add_up(task, events).task())]

    def _submit(self, task: TaskRow, call: Call) -> Generator[Sequence[Event], None, None]:
        """Hands the message to the runner. Gives the task as it stands, and then its events."""
        message, submitted = call.params.message, task.status(State.SUBMITTED)
        so_far = self.store.add_up(task) if task.seq else TaskSoFar(task.id, task.context_id)
        so_far.add(message)
        so_far.add(submitted)
        # The watch comes first, so that even the quickest skill's events are handed to it.
        with self.store.watch(task, after=so_far.count) as watch:
            self.runner.submit(task, message, submitted, call.extra_writes)
            yield [so_far.task()]
            del so_far  # An open stream need not keep the whole task.
            yield from self._follow(task, watch, until=TURN_OVER)

    def get(self, user: str, params: TaskParams) -> Task:
        return self.store.add_up(self.store.require(user, params.id)).task(params.history_length)

    def list_tasks(self, user: str, params: ListParams) -> TaskPage:
        return listing.list_tasks(self.store, user, params)

    def cancel(self, user: str, params: TaskParams) -> Task:
        """Only writes the status. The skill finds out at its next write, in whichever process."""
        task = self.store.require(user, params.id)
        self.store.append(task, [task.status(State.CANCELED)], force=True)
        # The state decides, and not the append, so that a second cancel succeeds too.
        outcome = self.store.add_up(task).task()
        if (state := outcome.status.state) is not State.CANCELED:
            problem = f"The task is already {state}, so it cannot be canceled."
            raise ProtocolError(Fault.TASK_NOT_CANCELABLE, problem)
        return outcome

    def subscribe(self, user: str, params: TaskParams) -> Stream:
        task = self.store.require(user, params.id)
        so_far = self.store.add_up(task)
        if (state := so_far.status.state) in TERMINAL:
            problem = f"The task is already {state}. Get it instead of subscribing."
            raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        seen = so_far.count
        yield [so_far.task(params.history_length)]
        del so_far
        yield from self.events_after(task, seen)

    def events_after(self, task: TaskRow, seq: int, until: frozenset[State] = TERMINAL) -> Stream:
        """A task's events after a number in its log, up to a state in `until`."""
        with self.store.watch(task, after=seq) as watch:
            yield from self._follow(task, watch, until)

    def check_health(self) -> None:
        self.store.check_writable()
        self.runner.check_health()

    # Which task a message is for.

    def _task_for(self, call: Call) -> TaskRow:
        """The task that the message answers, or a new one. Nothing is stored yet."""
        user, params, message = call.user, call.params, call.params.message
        if message.role is not Role.USER:
            raise ProtocolError(Fault.INVALID_PARAMS, "message.role must be the user's role.")
        metadata = (params.metadata or {}) | (message.metadata or {})
        task = self._interrupted_task(user, params) or self._new_task(user, params, metadata)
        if not (skill := self.skills.get(task.skill)):
            raise ProtocolError(
                Fault.INVALID_PARAMS,
                f"There is no skill {quoted(task.skill)}. "
                f"Set metadata.skillId to one of: {', '.join(self.skills)}.",
            )
        skill.check_input(message)
        options = params.configuration or NO_OPTIONS
        has_webhook = options.task_push_notification_config is not None
        if has_webhook and skill.makes_task and not self.settings.push_hosts:
            refuse_webhooks()
        if options.accepted_output_modes:
            call.notes["accepted_output_modes"] = options.accepted_output_modes

        task.is_stored = skill.makes_task or task.seq > 0
        task.metadata, task.call_notes = json.dumps(metadata), json.dumps(call.notes)
        message.context_id = task.context_id
        message.task_id = task.id if task.is_stored else None
        return task

    def _interrupted_task(self, user: str, params: SendParams) -> TaskRow | None:
        message = params.message
        if isinstance(params, AliasedSendParams):  # In A2A 0.1, the caller names the task.
            task = self.store.find(user, params.alias)
            # Tutorials send the same name on every run, so a finished task gives its alias up.
            if not task or (task.state in TERMINAL and task.alias == params.alias):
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
        if task.state not in INTERRUPTED:
            raise ProtocolError(
                Fault.UNSUPPORTED_OPERATION,
                f"The task is {task.state}, and takes a message only while it waits for one. "
                "Start a new task in the same context, with contextId (sessionId in 0.1) "
                f"{quoted(task.context_id)} and without this task's id.",
            )
        return task

    def _new_task(self, user: str, params: SendParams, metadata: Json) -> TaskRow:
        message = params.message
        asked = message.model_copy(update={"metadata": metadata}) if params.metadata else message
        task = TaskRow(
            id=new_id(),
            owner=user,
            context_id=message.context_id or new_id(),
            alias=params.alias if isinstance(params, AliasedSendParams) else None,
            skill=self.choose_skill(asked),
        )
        if message.context_id and "skillId" not in metadata:
            task.skill = self._typed_skill_that_waits(task) or task.skill
        return task

    def _typed_skill_that_waits(self, task: TaskRow) -> str | None:
        """Some clients answer a typed skill's question with its context's id, and nothing more."""
        typed = {name for name, skill in self.skills.items() if skill.schemas} - {task.skill}
        waiting = queries.waiting_before(self.store, task) if typed else None
        return waiting.skill if waiting and waiting.skill in typed else None

    # Following a task.

    def _follow(self, task: TaskRow, watch: Watch, until: frozenset[State]) -> Stream:
        """The task's events as they come, up to a state in `until`."""
        while watch.has_news or not self.runner.stopped:
            try:
                events = watch.wait(QUIET_SECONDS)
            except StoreUnavailable:
                if self.runner.stopped:
                    break
                time.sleep(0.5)
                events = None
            if events is None:
                yield []
                self._give_up_if_hopeless(task)
            news: list[Event] = []
            for event in events or ():
                if isinstance(event, StatusUpdate) and event.status.state in until:
                    yield [*news, event.model_copy(update={"final": True})]
                    return
                if not isinstance(event, Message):  # That is the caller's own.
                    news.append(event)
            if news:
                yield news
        raise OutcomeUnknown(SHUTTING_DOWN, task.id)

    def _give_up_if_hopeless(self, task: TaskRow) -> None:
        """Raises if whoever follows this task might otherwise wait for ever."""
        if not task.is_stored:
            return
        if self.store.seconds_down > LONGEST_OUTAGE_SECONDS:
            raise OutcomeUnknown("The task store is unavailable.", task.id)
        if self.store.seconds_down:
            return
        with suppress(StoreUnavailable):
            if not (current := self.store.get(task.id)):
                raise purged()
            if self.runner.in_grace and current.state in INTERRUPTED:
                raise OutcomeUnknown(SHUTTING_DOWN, task.id)


def _add_up(task: TaskRow, stream: Iterable[Sequence[Event]]) -> TaskSoFar:
    return TaskSoFar(task.id, task.context_id, chain.from_iterable(stream))


def _as_message(outcome: Task) -> Message:
    """The answer of a skill with task=False. With no task to fail, a failure is an error."""
    state, said = outcome.status.state, outcome.status.message
    if state in (State.FAILED, State.REJECTED):
        fault = Fault.INTERNAL_ERROR if state is State.FAILED else Fault.INVALID_PARAMS
        raise ProtocolError(fault, said.text if said else f"The skill ended as {state}.")
    parts = outcome.parts + (said.parts if said else [])
    if not 0 < len(parts) <= MAX_PARTS:
        problem = f"The skill gave {len(parts)} parts. A message holds 1 to {MAX_PARTS}."
        raise ProtocolError(Fault.INTERNAL_ERROR, problem)
    return Message(message_id=new_id(), role=Role.AGENT, parts=parts, context_id=outcome.context_id)


def refuse_webhooks() -> NoReturn:
    raise ProtocolError(
        Fault.PUSH_NOTIFICATION_NOT_SUPPORTED,
        "Push notifications are off. To turn them on, list the hosts that webhooks may go to in "
        "the agent's A2A_PUSH_HOSTS.",
    )
