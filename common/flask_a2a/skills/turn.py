"""The whole Turn, as `flask_a2a` exports it. docs/authoring.md lists what an author may use."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec

from flask import Flask

from ..core.model import ArtifactUpdate, Event
from ..core.turn import (
    AuthRequired,
    InputRequired,
    Misuse,
    Rejected,
    Skill,
    Stopped,
    TurnEnded,
    json_object,
)
from ..core.wire import Json
from ..durable import journal, notices
from ..durable.chunks import ChunkWriter
from ..durable.database import Result
from ..durable.memory import OURS
from ..durable.resuming import ResumingTurn
from ..durable.turn import Assignment
from ..settings import Settings
from .confirm import confirm
from .context_memory import Conflict, ContextMemory
from .conversation import conversation
from .file import File, Message, UnreadableFile, files_of
from .journal import Journal
from .markdown import MARKDOWN, PLAIN, marked, text_types_in
from .waiting import WaitingTask

if TYPE_CHECKING:
    from .async_skill import AsyncCall

Arguments = ParamSpec("Arguments")

FORM = "form"  # The key of Turn._kept under which a typed skill has its fields.
FIRST_TURN = 3  # The event at which it starts: after the message, "submitted" and "working".
BLOCKS_THE_LOOP = (
    "turn.sleep(), Model and ask() wait, which would hold up every async skill. Use `await "
    "asyncio.sleep(…)`, or make the call in a function and `await asyncio.to_thread(function)`."
)


class Turn(ResumingTurn):
    """One message to a skill, and the task that it belongs to."""

    def __init__(
        self, given: Assignment, skill: Skill, writer: ChunkWriter, settings: Settings, app: Flask
    ) -> None:
        super().__init__(given, skill, writer, settings, app)
        self.artifact_metadata: Json = {}
        self._kept: Json = self.memory.pop(OURS, {})  # What we need in order to read an answer.
        self._journal = Journal(self, self._kept, is_empty=given.seq == FIRST_TURN)
        self._on_question: Callable[[Turn, TurnEnded], None] = _refuse_a_field
        self._owner = given.user
        self._context_memory: ContextMemory | None = None
        self._async_call: AsyncCall | None = None
        self._text_types = text_types_in(skill.card.get("outputModes", []))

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

    def use_store(self, action: Callable[[], Result]) -> Result:
        """To wait out an outage on the loop would hold up every async skill."""
        if not self._async_call:
            return super().use_store(action)
        patient = partial(super().use_store, action)
        return self._async_call.beside_the_turn(action if _is_on_the_loop() else patient)

    @cached_property
    def history(self) -> list[Message]:
        """The conversation before this message, oldest first, with the agent's earlier answers."""
        return self.use_store(partial(conversation, self.store, self._owner, self.log))

    @property
    def waiting_memory(self) -> Json:
        """A copy of the `memory` of the task before this one, if that still waits for an answer."""
        return self._waiting_task.memory

    @cached_property
    def _waiting_task(self) -> WaitingTask:
        return self.use_store(partial(WaitingTask, self.store, self._owner, self.log))

    def _take_over_waiting_task(self) -> None:
        self._kept |= self.use_store(self._waiting_task.hand_over)
        self._journal.reload()

    def _journals_before(self, kind: str) -> dict[str, list[Any]]:
        read = partial(journal.earlier_in_context, self.store, self._owner, self.log, kind)
        return self.use_store(read)

    @property
    def context_memory(self) -> Json:
        """Like `memory`, but shared by all of this user's tasks in the context."""
        return self._read_context_memory().values

    @context_memory.setter
    def context_memory(self, values: Json) -> None:
        self._read_context_memory().values = values

    def _read_context_memory(self) -> ContextMemory:
        read = partial(ContextMemory, self.store, self._owner, self.log.context_id)
        self._context_memory = self._context_memory or self.use_store(read)
        return self._context_memory

    # Work that is done once.

    def step(
        self,
        name: str,
        function: Callable[Arguments, Result],
        /,
        *args: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Calls the function once in this task, and stores its result, which must be JSON.

        When the skill is called again, this gives the stored result. Await an async function's.
        """
        from .step import Step  # It loads asyncio.

        result: Result = Step(self._journal, name, partial(function, *args, **keywords)).run()
        return result

    def confirm(self, words: str) -> bool:
        """Asks for a yes or a no. The answer calls the skill again, and then this gives it."""
        fields = self._kept.get(FORM, {}).get("values", {})
        return confirm(self._journal, words, self.message, fields)

    @contextmanager
    def _showing(self, message: Message) -> Iterator[None]:
        """Has the turn show an earlier message in place of its own."""
        own = self.message, self.text, self.data, self.files
        self.message, self.text = message, message.text
        self.data, self.files = message.data, message.files
        try:
            yield
        finally:
            self.message, self.text, self.data, self.files = own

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
        self._journal.scopes.enter()
        result = super()._call_function()
        if not isinstance(result, Awaitable | AsyncGenerator):
            return result
        from .async_skill import AsyncCall  # It loads asyncio.

        self._async_call = call = AsyncCall(self, result)
        return call.returned() if isinstance(result, Awaitable) else call.values()

    def stop(self, words: str) -> NoReturn:
        if self._async_call:  # A step may find that the task is over a limit.
            self._async_call.beside_the_turn(partial(super().stop, words))
        super().stop(words)

    def _call_skill(self) -> list[Event]:
        try:
            return super()._call_skill()
        except UnreadableFile as error:
            raise Rejected(str(error)) from None
        except (InputRequired, AuthRequired) as question:
            while not self._journal.scopes.close():
                self.sleep(0.01)
            self._journal.questions.note(question)
            self._on_question(self, question)
            raise

    @property
    def _is_markdown(self) -> bool:
        """A model writes Markdown, unless the skill says that its text is only ever plain."""
        if self._journal.has_model_text:
            return self._text_types != {PLAIN}
        return self._text_types == {MARKDOWN}

    def _artifact(
        self, artifact_id: str, value: object, append: bool = False, last_chunk: bool = False
    ) -> ArtifactUpdate:
        update = super()._artifact(artifact_id, value, append, last_chunk)
        if self.artifact_metadata and (last_chunk or not append) and not self.error:
            update.artifact.metadata = json_object(self.artifact_metadata, "turn.artifact_metadata")
        if self._is_markdown:
            update.artifact = marked(update.artifact)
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


def _refuse_a_field(turn: Turn, question: TurnEnded) -> None:
    if isinstance(question, InputRequired) and question.field:
        raise Misuse("field= names a field of a typed skill, and this skill has none.")


def _stopping_once() -> AbstractContextManager[None]:
    """A `finally` block that runs because the skill was stopped must not be stopped in turn."""
    unwinding = isinstance(sys.exc_info()[1], Stopped | GeneratorExit)
    return suppress(Stopped) if unwinding else nullcontext()


def _is_on_the_loop() -> bool:
    from .async_loop import is_on_the_loop

    return is_on_the_loop()
