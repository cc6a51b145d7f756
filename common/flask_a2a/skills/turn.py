"""The whole Turn, as `flask_a2a` exports it. docs/authoring.md lists what an author may use."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import deepcopy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from flask import Flask

from ..core.model import ArtifactUpdate, Event
from ..core.turn import Misuse, Rejected, Skill, Stopped, json_object
from ..core.wire import Json
from ..durable import notices, queries
from ..durable.chunks import BufferingTurn, ChunkWriter
from ..durable.database import Result
from ..durable.memory import LASTING, OURS
from ..durable.turn import Assignment
from ..settings import Settings
from .context_memory import Conflict, ContextMemory
from .conversation import conversation
from .file import File, Message, UnreadableFile, files_of

if TYPE_CHECKING:
    from .async_skill import AsyncCall

ASKS = "asks"  # The key of Turn._kept under which `ask` has its records.
BLOCKS_THE_LOOP = (
    "turn.sleep(), Model and ask() wait, which would hold up every async skill. Use `await "
    "asyncio.sleep(…)`, or make the call in a function and `await asyncio.to_thread(function)`."
)


class Turn(BufferingTurn):
    """One message to a skill, and the task that it belongs to."""

    def __init__(
        self, given: Assignment, skill: Skill, writer: ChunkWriter, settings: Settings, app: Flask
    ) -> None:
        super().__init__(given, skill, writer, settings, app)
        self.artifact_metadata: Json = {}
        # What the package itself remembers of the task: a typed skill's fields, asks and chats.
        self._kept: Json = self.memory.pop(OURS, {})
        self._owner = given.user
        self._context_memory: ContextMemory | None = None
        self._async_call: AsyncCall | None = None

    @cached_property
    def message(self) -> Message:
        """A copy, since the task's history holds the original."""
        return Message.of(self._message.model_copy(deep=True))

    @cached_property
    def files(self) -> list[File]:
        return files_of(self._message.parts)

    @property
    def accepted_output_modes(self) -> list[str]:
        """The media types that the caller can take. An empty list means any."""
        return list(self.notes.get("accepted_output_modes", []))

    @property
    def extensions(self) -> list[str]:
        """The URIs of this agent's protocol extensions that the caller asked for."""
        return list(self.notes.get("extensions", []))

    @property
    def reference_task_ids(self) -> list[str]:
        """The ids of the tasks that the message refers to, as the caller gave them."""
        return list(self._message.reference_task_ids or [])

    # What is read from the store, on first use.

    def read_store(self, read: Callable[[], Result]) -> Result:
        """To wait out an outage on the loop would hold up every async skill."""
        return read() if self._async_call and _is_on_the_loop() else super().read_store(read)

    @cached_property
    def history(self) -> list[Message]:
        """The conversation before this message, oldest first, with the agent's earlier answers."""
        return self.read_store(partial(conversation, self.store, self._owner, self.log))

    @cached_property
    def waiting_memory(self) -> Json:
        """A copy of the `memory` of the task before this one, if that still waits for an answer."""
        return {key: value for key, value in self._memory_of_waiting_task.items() if key != OURS}

    def _kept_by_waiting_task(self) -> Json:
        return dict(deepcopy(self._memory_of_waiting_task.get(OURS, {})))

    @cached_property
    def _memory_of_waiting_task(self) -> Json:
        def read() -> Json:
            row = queries.waiting_before(self.store, self._owner, self.log.context_id, self.log.id)
            is_same_skill = row and row.skill_id == self.log.skill_id
            return queries.task_memory(self.store, row.id) if row and is_same_skill else {}

        return self.read_store(read)

    def _lasting_in_context(self) -> dict[str | None, Any]:
        """What each earlier task of the context kept under LASTING, by its id."""
        read = partial(queries.earlier_memories, self.store, self._owner, self.log)
        return {id: each.get(OURS, {}).get(LASTING) for id, each in self.read_store(read).items()}

    @property
    def context_memory(self) -> Json:
        """Like `memory`, but shared by all of this user's tasks in the context."""
        return self._read_context_memory().values

    @context_memory.setter
    def context_memory(self, values: Json) -> None:
        self._read_context_memory().values = values

    def _read_context_memory(self) -> ContextMemory:
        read = partial(ContextMemory, self.store, self._owner, self.log.context_id)
        self._context_memory = self._context_memory or self.read_store(read)
        return self._context_memory

    # Waiting.

    def progress(self, words: str) -> None:
        """Tells the caller how the work is going. After a cancel, it stops the skill."""
        with _stopping_once():
            if not self._async_call:
                super().progress(words)
            elif self.canceled and not _is_on_the_loop():  # There, its next `await` stops it.
                raise Stopped
            else:
                self._async_call.post(partial(super().progress, str(words)))

    def sleep(self, seconds: float) -> None:
        """Like time.sleep, except that a cancel cuts it short and stops the skill."""
        if self._async_call and _is_on_the_loop():
            raise Misuse(BLOCKS_THE_LOOP)
        with _stopping_once():
            super().sleep(seconds)

    # Running.

    def _call_function(self) -> object:
        result = super()._call_function()
        if not isinstance(result, Awaitable | AsyncGenerator):
            return result
        from .async_skill import AsyncCall  # It loads asyncio.

        self._async_call = call = AsyncCall(self, result)
        return call.returned() if isinstance(result, Awaitable) else call.values()

    def _call_skill(self) -> list[Event]:
        try:
            return super()._call_skill()
        except UnreadableFile as error:
            raise Rejected(str(error)) from None

    def _artifact(
        self, artifact_id: str, value: object, append: bool = False, last_chunk: bool = False
    ) -> ArtifactUpdate:
        update = super()._artifact(artifact_id, value, append, last_chunk)
        if self.artifact_metadata and (last_chunk or not append) and not self.error:
            update.artifact.metadata = json_object(self.artifact_metadata, "turn.artifact_metadata")
        return update

    def _end(self, events: list[Event], memory: Json | None) -> None:
        """What is remembered is stored in the same commit as the last status."""
        if not self.error:
            if memory and OURS in memory:
                raise Misuse(f"The key {OURS!r} of turn.memory is taken. Use another.")
            memory = (memory or {}) | ({OURS: self._kept} if self._kept else {})
            self._last_writes = self._context_memory.changes() if self._context_memory else []
            if self._last_writes and not self.task_id:
                raise Misuse(
                    "A skill with task=False stores nothing, so it cannot change context_memory."
                )
        try:
            super()._end(events, memory)
        except Conflict:
            self.stop(notices.MEMORY_CONFLICT)


def waiting_asks(kept: Json) -> list[Json]:
    """The records of the asks whose agents wait for an answer."""
    return [ask for ask in kept.get(ASKS, {}).values() if ask.get("waiting")]


def _stopping_once() -> AbstractContextManager[None]:
    """A `finally` block that runs because the skill was stopped must not be stopped in turn."""
    unwinding = isinstance(sys.exc_info()[1], Stopped | GeneratorExit)
    return suppress(Stopped) if unwinding else nullcontext()


def _is_on_the_loop() -> bool:
    from .async_loop import is_on_the_loop

    return is_on_the_loop()
