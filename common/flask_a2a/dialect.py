"""A dialect turns one A2A version's JSON into the model, and back.

The model is A2A 1.0, so the dialect here only validates and wraps. Those of the older versions are
in compat/. A server calls `read_params`, and then `write_result` or `stream_writer`. A client
calls `write_params` and `read_event`.
"""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import ValidationError

from .errors import Fault, ProtocolError, quoted
from .model import EVENT_KINDS, EVENT_TYPES, Event, Message, Task
from .params import PARAMS, SENDING, Operation
from .wire import Json, WireObject

if TYPE_CHECKING:
    from .operations import Call

VERSIONS = ("1.0", "0.3", "0.1")

Shape = TypeVar("Shape", bound=WireObject)


class Dialect:
    version = "1.0"
    push_media_type = "application/a2a+json"
    example = '{"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}}'
    # The operations whose callers expect even a refusal to come as an event stream.
    refused_in_a_stream: Collection[Operation] = ()
    methods: ClassVar[dict[str, Operation]] = {
        "SendMessage": Operation.SEND,
        "SendStreamingMessage": Operation.STREAM,
        "GetTask": Operation.GET,
        "ListTasks": Operation.LIST,
        "CancelTask": Operation.CANCEL,
        "SubscribeToTask": Operation.SUBSCRIBE,
        "CreateTaskPushNotificationConfig": Operation.SET_WEBHOOK,
        "GetTaskPushNotificationConfig": Operation.GET_WEBHOOK,
        "ListTaskPushNotificationConfigs": Operation.LIST_WEBHOOKS,
        "DeleteTaskPushNotificationConfig": Operation.DELETE_WEBHOOK,
        "GetExtendedAgentCard": Operation.EXTENDED_CARD,
    }

    @property
    def method_names(self) -> dict[Operation, str]:
        return {operation: name for name, operation in self.methods.items()}

    def claims(self, call: Call) -> bool:
        """Whether a call is in this version, although another has a method of the same name."""
        return False

    def read_params(self, operation: Operation, params: Any) -> WireObject:
        return self.validate(PARAMS[operation], params, operation)

    def write_result(self, operation: Operation, result: Any, known_as: str = "") -> Any:
        """`known_as` is the id that the caller used, for a version whose replies repeat it."""
        if operation is Operation.SEND:
            return self.write_event(result)
        return result.to_wire() if isinstance(result, WireObject) else result or {}

    def write_event(self, event: Event) -> Json:
        return {EVENT_KINDS[type(event)]: event.to_wire()}

    def stream_writer(self, known_as: str = "") -> Callable[[Event], list[Json]]:
        """A function for one stream, which turns each event into what goes on the wire."""
        return lambda event: [self.write_event(event)]

    def write_push(self, event: Event, task: Callable[[], Task], known_as: str) -> Json | None:
        """What a webhook is sent for an event, if anything. `task` gives the task as it left it."""
        return None if isinstance(event, Message) else self.write_event(event)

    def write_params(self, operation: Operation, params: WireObject) -> Json:
        return params.to_wire()

    def read_event(self, result: Json) -> Event:
        """Reads a stream's event, or the result of a send, a get or a cancel."""
        for kind, event_type in EVENT_TYPES.items():
            if kind in result:
                return event_type.model_validate(result[kind])
        return Task.model_validate(result)

    def validate(self, shape: type[Shape], params: Any, operation: Operation) -> Shape:
        """Reads params as `shape`. A refusal names each wrong field as the caller spells it."""
        try:
            return shape.model_validate(params)
        except ValidationError as error:
            problems = "; ".join(_problem(found) for found in error.errors()[:5])
        fix = f" In A2A {self.version}, send params like {self.example}"
        raise ProtocolError(
            Fault.INVALID_PARAMS, f"{problems}.{fix if operation in SENDING else ''}"
        )


class Dialects:
    """The dialects that are plugged into an agent, and the rule that picks one for a request."""

    def __init__(self, allowed: Collection[str]) -> None:
        self.known: dict[str, Dialect] = {}
        self.served: dict[str, Dialect] = {}
        self._allowed = allowed
        self.add(Dialect())

    def add(self, dialect: Dialect) -> None:
        """Add the newest first."""
        self.known[dialect.version] = dialect
        if dialect.version in self._allowed:
            self.served[dialect.version] = dialect

    def require(self, version: str) -> Dialect:
        """The dialect of a version, if the agent serves it."""
        if dialect := self.served.get(major_minor(version)):
            return dialect
        raise ProtocolError(
            Fault.VERSION_NOT_SUPPORTED,
            f"This agent does not serve A2A {quoted(version)}. "
            f"Use one of: {', '.join(self.served)}.",
        )

    def choose(self, method: str, asked: str | None) -> Dialect:
        """The method's name decides. If two versions share it, the one asked for, or the newer."""
        preferred = [self.require(asked)] if asked else []
        for dialect in [*preferred, *self.served.values(), *self.known.values()]:
            if method in dialect.methods:
                return self.require(dialect.version)
        names = {name.lower(): name for each in self.served.values() for name in each.methods}
        nearest = difflib.get_close_matches(method[:80].lower(), names, n=1, cutoff=0)[0]
        raise ProtocolError(
            Fault.METHOD_NOT_FOUND,
            f"There is no method {quoted(method)}. The nearest is {names[nearest]!r}.",
        )


def major_minor(version: str) -> str:
    """The dialect's name for a version. A patch number is ignored, and 0.3 serves 0.2."""
    short = ".".join(version.strip().split(".")[:2])
    return "0.3" if short == "0.2" else short


def _problem(found: Any) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in found["loc"])
    limits = found.get("ctx", {})
    wording = {
        "missing": "is required",
        "model_type": "must be a JSON object",
        "too_short": "must not be empty",
        "too_long": f"is over the limit of {limits.get('max_length')} items",
        "string_pattern_mismatch": "holds a character that is not allowed there",
        "value_error": str(limits.get("error")),
    }
    problem = wording.get(found["type"]) or found["msg"].partition(" ")[2]
    return f"{path.lstrip('.') or 'params'} {problem}"
