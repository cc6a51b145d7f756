"""What a skill is given, and the exceptions with which it ends its turn."""

import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any, Protocol

from ..protocol.fields import Json
from ..protocol.file import File
from ..protocol.model import Message, State


class TurnEnded(Exception):
    """Moves the task to `state`. The exception's text is shown to the caller."""

    state: State


class InputRequired(TurnEnded):
    """Asks a question. The answer calls the skill again, with `turn.memory` kept."""

    state = State.INPUT_REQUIRED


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


class Running(Protocol):
    """What a turn needs from whoever runs it."""

    def history(self) -> list[Message]: ...
    def progress(self, words: str) -> None: ...
    def sleep(self, seconds: float) -> None: ...
    def is_over(self) -> bool: ...


class Turn:
    """One message to a skill, and the task that it belongs to."""

    def __init__(
        self, message: Message, metadata: Json, memory: Json, user: str | None, running: Running
    ) -> None:
        self.metadata = metadata
        self.memory = memory
        self.user = user
        self.task_id = message.task_id
        self.context_id = message.context_id
        self.artifact_metadata: Json = {}
        self._message = message
        self._running = running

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

    @cached_property
    def history(self) -> list[Message]:
        """The conversation before this message, oldest first, with the agent's earlier answers."""
        return self._running.history()

    @property
    def canceled(self) -> bool:
        """Whether the task was canceled or ran out of time."""
        return self._running.is_over()

    def progress(self, words: str) -> None:
        """Tells the caller how the work is going. After a cancel, it stops the skill."""
        with _stopping_once():
            self._running.progress(str(words))

    def sleep(self, seconds: float) -> None:
        """Like time.sleep, except that a cancel cuts it short and stops the skill."""
        with _stopping_once():
            self._running.sleep(seconds)


def _stopping_once() -> AbstractContextManager[None]:
    """A `finally` block that runs because the skill was stopped must not be stopped in turn."""
    unwinding = isinstance(sys.exc_info()[1], Stopped | GeneratorExit)
    return suppress(Stopped) if unwinding else nullcontext()
