"""A turn is one call of a skill's function. What it returns, yields or raises becomes events.

Nothing reaches into a skill to stop it. After a cancel the log refuses the turn's next write, by
its first rule, and that raises Stopped. A question ends the turn, and its answer starts another.
"""

import json
import logging
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, TypeAdapter

from .errors import Fault, ProtocolError
from .log import Log, new_state
from .model import (
    INTERRUPTED,
    TERMINAL,
    TURN_OVER,
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    State,
    StatusUpdate,
    data_of,
    text_of,
)
from .wire import Json, new_id, read_json

logger = logging.getLogger(__name__)


class TurnEnded(Exception):
    """A skill raises one of these to move its task to `state`. The caller is shown its text."""

    state: State
    data: Json | None = None
    message_metadata: Json | None = None

    def __init__(self, *words: object) -> None:
        no_words = (bytes, dict, list, tuple, set, BaseModel, type(None))
        if len(words) > 1 or any(isinstance(each, no_words) for each in words):
            raise Misuse(f"{type(self).__name__} takes one str: the words for the caller.")
        super().__init__(*words)


class InputRequired(TurnEnded):
    """Asks a question. The answer calls the skill again, with `turn.memory` kept.

    `schema` asks for a form. It is a pydantic model, a dataclass, or a JSON Schema as a dict.
    `field` is for a typed skill, which the core alone lacks: the answer fills that field afresh.
    """

    state = State.INPUT_REQUIRED

    def __init__(
        self, *words: object, schema: type | Json | None = None, field: str | None = None
    ) -> None:
        super().__init__(*words)
        self.field = field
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


class Misuse(TypeError):
    """An author's slip, such as a value that cannot be sent. The caller is shown its text."""


@dataclass
class Skill:
    """A function that takes a Turn, and its entry on the agent's card."""

    function: Callable[[Any], Any]
    card: Json

    def check_input(self, message: Message) -> None:
        if any(part.is_file for part in message.parts):
            problem = "This agent takes no files. Send the content as a text or data part."
            raise ProtocolError(Fault.CONTENT_TYPE_NOT_SUPPORTED, problem)

    def to_parts(self, value: object) -> list[Part]:
        """What the function returned or yielded."""
        if isinstance(value, dict | list):
            return [Part(data=json_copy(value, "The skill's data"))]
        if isinstance(value, str):
            return [Part(text=value.encode().decode())]  # Half of an emoji raises here.
        raise Misuse(f"A skill gives a str, a dict or a list, and not {type(value).__name__}.")


class Turn:
    """What a skill is given. It uses `text`, `data`, `memory`, `progress` and `sleep`."""

    def __init__(self, log: Log, seq: int, skill: Skill, message: Message) -> None:
        self.text = text_of(message.parts)
        self.memory = deepcopy(log.memory)
        self.task_id, self.context_id = message.task_id, message.context_id
        self.log = log
        self.outcome: State | None = None  # The state in which this turn left the task.
        self._seq = seq  # The latest event that this turn has seen, for the log's second rule.
        self._skill, self._message = skill, message
        self._streamed_id: str | None = None
        self._writing = threading.Lock()  # A skill may report progress from threads of its own.

    @cached_property
    def data(self) -> Any:
        """The data part's value: None without one, and a list of the values with several."""
        return deepcopy(data_of(self._message.parts))  # The task's history holds the original.

    @property
    def canceled(self) -> bool:
        return self.log.state in TERMINAL

    def progress(self, words: str) -> None:
        """Tells the caller how the work is going. After a cancel, it stops the skill."""
        self._write([self.log.status_event(State.WORKING, str(words))])

    def sleep(self, seconds: float) -> None:
        """Like time.sleep, except that a cancel cuts it short and stops the skill."""
        with self.log.changed:
            if self.log.changed.wait_for(lambda: self.canceled, seconds):
                raise Stopped

    def run(self) -> None:
        """Calls the skill, and writes the status that follows from how it ends."""
        try:
            try:
                last_events = [*self._call_skill(), self.log.status_event(State.COMPLETED)]
            except TurnEnded as ending:
                words, metadata = str(ending), ending.message_metadata
                last_events = [self.log.status_event(ending.state, words, ending.data, metadata)]
            is_waiting = new_state(last_events) in INTERRUPTED
            self._end(last_events, json_object(self.memory, "turn.memory") if is_waiting else None)
        except Stopped:
            pass
        except BaseException as error:  # Even sys.exit() must not leave the task working.
            self.crash(error)

    def crash(self, error: BaseException) -> None:
        """Fails the task. An exception's text may hold secrets, so only the server logs it."""
        line = "The skill %s crashed. Reference: %s"
        logger.error(line, self.log.skill_id, self.log.id, exc_info=error)
        with suppress(Stopped):
            self._end([self._crash_status(error)], memory=None)

    def _crash_status(self, error: BaseException) -> StatusUpdate:
        if isinstance(error, Misuse):
            return self.log.status_event(State.FAILED, f"TypeError: {error}")
        words = f"The skill crashed. The server's log has the traceback, at {self.log.id}."
        return self.log.status_event(State.FAILED, words)

    def _call_skill(self) -> list[Event]:
        """Writes what the skill yields as it comes. What it returns is still to be written."""
        result = self._call_function()
        if not isinstance(result, Iterator):
            return [self._whole_artifact(result)]
        # Closing the generator runs the skill's `finally` blocks, if it is stopped early.
        with closing(_yielded_then_returned(result)) as values:
            for value in values:
                if isinstance(value, str):
                    self._write_chunk(value)
                else:
                    self._write([self._whole_artifact(value)])
        return []

    def _call_function(self) -> object:
        return self._skill.function(self)

    def _write_chunk(self, text: str) -> None:
        """The strings that a skill yields are the chunks of one artifact."""
        artifact_id = self._streamed_id or self._new_artifact_id()
        self._write([self._artifact(artifact_id, text, append=bool(self._streamed_id))])
        self._streamed_id = artifact_id

    def _end(self, events: list[Event], memory: Json | None) -> None:
        # Only now is it known that no chunk follows, so an empty one says so.
        if self._streamed_id:
            events = [self._artifact(self._streamed_id, "", append=True, last_chunk=True), *events]
        self._write(events, memory)

    def _whole_artifact(self, value: object) -> ArtifactUpdate:
        return self._artifact(self._new_artifact_id(), value, last_chunk=True)

    def _new_artifact_id(self) -> str:
        return new_id()

    def _artifact(
        self, artifact_id: str, value: object, append: bool = False, last_chunk: bool = False
    ) -> ArtifactUpdate:
        return ArtifactUpdate(
            task_id=self.log.id,
            context_id=self.log.context_id,
            artifact=Artifact(artifact_id=artifact_id, parts=self._skill.to_parts(value)),
            append=append,
            last_chunk=last_chunk,
        )

    def _write(self, events: Sequence[Event], memory: Json | None = None) -> None:
        with self._writing:
            if self.outcome or not (seq := self._append(events, memory)):
                raise Stopped
            self._seq = seq
            if (state := new_state(events)) in TURN_OVER:
                self.outcome = state

    def _append(self, events: Sequence[Event], memory: Json | None) -> int:
        return self.log.append(events, after=self._seq, memory=memory)


def _yielded_then_returned(values: Any) -> Generator[object, None, None]:
    if (returned := (yield from values)) is not None:
        yield returned


def json_object(value: object, label: str) -> Json:
    if not isinstance(value, dict):
        raise Misuse(f"{label} must be a dict, and not {type(value).__name__}.")
    return dict(json_copy(value, label))


def json_copy(value: object, label: str, convert: Callable[[Any], Any] | None = None) -> Any:
    """A copy that is sure to be valid JSON. `convert` is for the types that JSON lacks."""
    try:
        return read_json(json.dumps(value, default=convert).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise Misuse(f"{label} must hold JSON values alone: {error}.") from None
