"""The core's tasks, on a store: each belongs to a user, and waits in a queue if it has no slot."""

import threading
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from flask import Flask

from ..core.errors import Fault, ProtocolError
from ..core.log import Log
from ..core.model import TERMINAL, Event, State
from ..core.tasks import Call, Tasks
from ..core.turn import Skill
from ..core.wire import Json, new_id
from ..settings import FIELDS, SettingError, Settings
from . import notices, queries, signals
from .appends import Append, ExtraWrite
from .chunks import ChunkWriter
from .database import BUSY_SECONDS, Execute, StoreUnavailable
from .node import Node, database_class, queue_class
from .programs import NameLock, file_of
from .resuming import ResumingTurn
from .runner import Runner
from .store import SqlLog, Store
from .turn import Assignment


@dataclass
class UsersCall(Call):
    """A call, with who made it and what is to be stored with its message."""

    version: str  # Of A2A.
    alias: str | None = None  # The caller's own name for the task, in A2A 0.1.
    user: str = ""  # On an agent with no credentials, everyone is "".
    notes: Json = field(default_factory=dict)  # For its turn, which may run in another process.
    extra_writes: list[ExtraWrite] = field(default_factory=list)  # For its message's commit.


class DurableTasks(Tasks):
    """Every call that it is given is a UsersCall."""

    turn_class = ResumingTurn

    def __init__(
        self, skills: Mapping[str, Skill], agent: str, settings: Settings, app: Flask
    ) -> None:
        super().__init__(skills)
        self.agent, self.settings, self.app = agent, settings, app
        self.open_node: Node | None = None
        self._opening = threading.Lock()
        self._config_as_read = dict(app.config)
        self._name_lock = NameLock(settings, agent, program=file_of(app))
        for load in (database_class, queue_class):
            load(settings)  # A missing extra stops the start, and not the first call.

    # Opening and closing.

    @property
    def node(self) -> Node:
        return self.open_node or self.open()

    @property
    def store(self) -> Store:
        return self.node.store

    @property
    def runner(self) -> Runner:
        return self.node.runner

    def open(self) -> Node:
        if not self._opening.acquire(timeout=BUSY_SECONDS):
            raise StoreUnavailable("it is still being opened")
        try:
            self.open_node = self.open_node or self._new_node()
            return self.open_node
        finally:
            self._opening.release()

    def check_config(self) -> None:
        """A setting that comes too late would be ignored, and may be the agent's tokens."""
        for name in FIELDS:
            if self.app.config.get(name) != self._config_as_read.get(name):
                raise SettingError(
                    f"app.config[{name!r}] was set after {self.agent!r} had read its settings. "
                    "Give it as an argument of the agent, or set it before init_app."
                )

    def check_start(self) -> None:
        """Raises a SettingError if the agent must not start."""
        self.check_config()
        self._name_lock.acquire()

    def _new_node(self) -> Node:
        self.check_start()
        node = Node(self.agent, self.settings, self._new_turn, sender=self)
        try:
            signals.opened.send(self, node=node)
            node.start()
        except BaseException:
            node.close()
            raise
        return node

    def start_grace(self, seconds: float | None = None) -> None:
        """Gives running tasks this long to finish. It returns at once, so a signal may call it."""
        if node := self.open_node:
            node.runner.start_grace(self.settings.grace_seconds if seconds is None else seconds)

    def close(self, grace_seconds: float | None = None) -> None:
        """Waits out the grace, and lets go of everything. A later call opens it afresh."""
        if not (node := self.open_node):
            return
        self.start_grace(grace_seconds)
        node.runner.close()
        with self._opening:
            if self.open_node is node:
                node.close()
                self._name_lock.release()
                self.open_node = None
        signals.closed.send(self)

    # Which log a call is for.

    def find(self, call: Any, task_id: str) -> SqlLog | None:
        row = self.store.find(call.user, task_id)
        return self.store.log_of(row) if row else None

    def _log_being_answered(self, call: Any) -> Log | None:
        if call.alias is None:
            return super()._log_being_answered(call)
        log = self.find(call, call.alias)
        # Tutorials send the same name on every run, so a finished task gives its alias up.
        return None if log and log.state in TERMINAL and log.alias == call.alias else log

    def _new_log(self, call: Any, skill_id: str) -> Log:
        context_id = call.params.message.context_id or new_id()
        return self.store.new_log(call.user, context_id, skill_id, call.alias)

    # Starting a turn.

    def _start(self, call: Any, log: Log, opening: list[Event], after: int) -> bool:
        """With a slot free, the message's commit also claims the task for this process."""
        node, assignment = self.node, None

        def claim() -> Assignment | None:
            nonlocal assignment
            assignment = self._append_message(
                call, log, [*opening, log.status_event(State.WORKING)], after
            )
            return assignment

        may_queue = isinstance(log, SqlLog)
        if not (may_queue and node.queue.takes_new_tasks) and node.runner.start(claim):
            return assignment is not None
        node.runner.refuse_if_stuck(most=2 * self.settings.max_concurrent_tasks)
        if not may_queue:
            raise self._too_busy("never queues a call to this skill")
        call.extra_writes.insert(0, partial(self._check_queue_length, node.store))
        if not self._append_message(call, log, opening, after):
            return False
        node.queue.put(log.id)
        return True

    def _append_message(
        self, call: UsersCall, log: Log, events: list[Event], after: int
    ) -> Assignment | None:
        message, metadata, memory = call.params.message, call.params.all_metadata, {}
        if isinstance(log, SqlLog):
            memory = queries.task_memory(log.store, log.id) if after else {}
            append = Append(log, events, after, None, metadata, call.notes, call.extra_writes)
            log.store.commit([append])
            seq = append.seq
        else:
            seq = log.append(events, after)
        if not seq:
            return None
        return Assignment(log, seq, message, call.user, deepcopy(metadata), call.notes, memory)

    def _new_turn(self, writer: ChunkWriter, given: Assignment) -> ResumingTurn:
        skill = self.skills.get(given.log.skill_id) or Skill(_fail_for_want_of_a_skill, {})
        return self.turn_class(given, skill, writer, self.settings, self.app)

    def _check_queue_length(self, store: Store, execute: Execute, append: Append) -> None:
        """Counts within the commit, so that a burst cannot slip past the limit together."""
        if queries.count_in(store, State.SUBMITTED, execute) > self.settings.queue_limit:
            raise self._too_busy(f"queues {self.settings.queue_limit} (A2A_MAX_QUEUED_TASKS)")

    def _too_busy(self, queueing: str) -> ProtocolError:
        return ProtocolError(
            Fault.UNAVAILABLE,
            f"The agent is busy. It runs {self.settings.max_concurrent_tasks} tasks at once "
            f"(A2A_MAX_CONCURRENT_TASKS) and {queueing}. Try again shortly.",
        )


def _fail_for_want_of_a_skill(turn: ResumingTurn) -> None:
    """A task may have been queued before the upgrade that took its skill away."""
    turn.stop(notices.NO_SUCH_SKILL.format(turn.log.skill_id))
