"""A skill: the function, the Turn that it is given, and the ways that it can answer."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, TypeAdapter

from .card import SkillCard
from .errors import Misuse
from .file import File
from .kept import memory_of_waiting_task
from .media_types import check_part
from .model import Message, Part, State
from .values import json_object, to_parts
from .wire import Json

if TYPE_CHECKING:
    from .async_turn import AsyncTurn
    from .run import Run


class Turn:
    """One message to a skill, and the task that it belongs to."""

    def __init__(
        self,
        message: Message,
        metadata: Json,
        memory: Json,
        kept: Json,
        user: str | None,
        run: "Run",
    ) -> None:
        self.metadata = metadata
        self.memory = memory
        self.user = user
        self.task_id = message.task_id
        self.context_id = message.context_id
        self.artifact_metadata: Json = {}
        self._message = message
        self._run = run
        # A plain skill uses neither of these.
        self._kept = kept  # Our own memory of the task: a typed skill's fields, and any asks.
        self._waiting: Run | AsyncTurn = run  # For an async skill, the loop does the waiting.

    @cached_property
    def message(self) -> Message:
        """A copy, since the reply's history holds the original."""
        return self._message.model_copy(deep=True)

    @cached_property
    def text(self) -> str:
        """The message's text parts, a line each."""
        return self._message.text

    @cached_property
    def data(self) -> Any:
        """The data part's value: None without one, and a list of the values with several."""
        return self.message.data

    @cached_property
    def files(self) -> list[File]:
        return self._message.files

    @property
    def accepted_output_modes(self) -> list[str]:
        """The media types that the caller can take. An empty list means any."""
        return list(json.loads(self._run.task.call_notes).get("accepted_output_modes", []))

    @property
    def extensions(self) -> list[str]:
        """The URIs of this agent's protocol extensions that the caller asked for."""
        return list(json.loads(self._run.task.call_notes).get("extensions", []))

    @property
    def reference_task_ids(self) -> list[str]:
        """The ids of the tasks that the message refers to, as the caller gave them."""
        return list(self._message.reference_task_ids or [])

    @cached_property
    def history(self) -> list[Message]:
        """The conversation before this message, oldest first, with the agent's earlier answers."""
        return self._run.history()

    @cached_property
    def waiting_memory(self) -> Json:
        """A copy of the `memory` of the task before this one, if that still waits for an answer."""
        return memory_of_waiting_task(self._run)

    @property
    def context_memory(self) -> Json:
        """Like `memory`, but shared by all of this user's tasks in the context."""
        return self._run.context_memory().values

    @context_memory.setter
    def context_memory(self, values: Json) -> None:
        self._run.context_memory().values = values

    @property
    def canceled(self) -> bool:
        """Whether the task was canceled or ran out of time."""
        return self._waiting.is_over()

    @property
    def seconds_left(self) -> float:
        """How long until the task times out. Use it as the timeout of a call that you make."""
        return max(self._run.deadline - time.monotonic(), 0)

    def progress(self, words: str) -> None:
        """Tells the caller how the work is going. After a cancel, it stops the skill."""
        with _stopping_once():
            self._waiting.progress(str(words))

    def sleep(self, seconds: float) -> None:
        """Like time.sleep, except that a cancel cuts it short and stops the skill."""
        with _stopping_once():
            self._waiting.sleep(seconds)


def _stopping_once() -> AbstractContextManager[None]:
    """A `finally` block that runs because the skill was stopped must not be stopped in turn."""
    unwinding = isinstance(sys.exc_info()[1], Stopped | GeneratorExit)
    return suppress(Stopped) if unwinding else nullcontext()


class TurnEnded(Exception):
    """Moves the task to `state`. The exception's text is shown to the caller."""

    state: State
    data: Json | None = None

    def __init__(self, *words: object) -> None:
        if len(words) > 1 or not all(map(_reads_as_words, words)):
            raise Misuse(f"{type(self).__name__} takes one str: the words for the caller.")
        super().__init__(*words)


def _reads_as_words(value: object) -> bool:
    """An exception or a lazily translated text does. A dict would show as Python's repr."""
    has_own_words = type(value).__str__ is not object.__str__ and not isinstance(
        value, bytes | BaseModel
    )
    return has_own_words or isinstance(value, int | float)


class InputRequired(TurnEnded):
    """Asks a question. The answer calls the skill again, with `turn.memory` kept.

    `schema` asks for a form. It is a pydantic model, a dataclass, or a JSON Schema as a dict.
    """

    state = State.INPUT_REQUIRED

    def __init__(self, *words: object, schema: type | Json | None = None) -> None:
        super().__init__(*words)
        if schema is not None:
            as_json = schema if isinstance(schema, dict) else TypeAdapter(schema).json_schema()
            self.data = json_object({"schema": as_json}, "The schema")


class AuthRequired(TurnEnded):
    """Asks for a credential or an approval, and waits as InputRequired does."""

    state = State.AUTH_REQUIRED


class Rejected(TurnEnded):
    """The agent will not do this."""

    state = State.REJECTED


class Failed(TurnEnded):
    """The agent tried, and could not."""

    state = State.FAILED


class Stopped(BaseException):
    """The task has ended elsewhere. A skill's `except Exception` must not swallow this."""


@dataclass
class Skill:
    function: Callable[[Turn], Any]
    card: SkillCard
    input_modes: Sequence[str] | None
    makes_task: bool
    extended: bool
    schemas: Json | None = None  # Only a typed skill has them.

    def check_input(self, message: Message) -> None:
        """Refuses a part that the skill would answer without reading."""
        for position, part in enumerate(message.parts):
            is_plain_text = part.text is not None and not part.media_type
            # A typed skill's fields come as text or data, whatever files it takes.
            is_for_fields = self.schemas is not None and not part.is_file
            if not is_for_fields and (self.input_modes or not is_plain_text):
                check_part(part, position, self.card.id, self.input_modes)

    def to_parts(self, value: object) -> list[Part]:
        """What the skill returned or yielded."""
        if type(value) is str:
            return [Part(text=value)]
        return to_parts(value, scalars_as_text=self.schemas is not None)
