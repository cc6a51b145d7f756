"""A2A 1.0. The model is this version, so its translator only validates and wraps.

A server calls `read_params` and then `write_result` or `stream_writer`. A client calls
`write_params` and `read_event`. Each older version overrides them.
"""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from pydantic import ValidationError

from ..errors import Fault, ProtocolError
from ..fields import Json, Model
from ..model import EVENT_KINDS, EVENT_TYPES, Event, Message, Task
from ..operations import PARAMS, SENDING, Operation

Shape = TypeVar("Shape", bound=Model)


class Dialect:
    version = "1.0"
    push_media_type = "application/a2a+json"
    example = '{"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}}'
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

    def read_params(self, operation: Operation, params: Any) -> Model:
        return self.validate(PARAMS[operation], params, operation)

    def write_result(self, operation: Operation, result: Any, known_as: str = "") -> Any:
        """`known_as` is the id that the caller used, for a version whose replies repeat it."""
        if operation is Operation.SEND:
            return self.write_event(result)
        return result.to_wire() if isinstance(result, Model) else result or {}

    def write_event(self, event: Event) -> Json:
        return {EVENT_KINDS[type(event)]: event.to_wire()}

    def stream_writer(self, known_as: str = "") -> Callable[[Event], list[Json]]:
        """A function for one stream, which turns each event into what goes on the wire."""
        return lambda event: [self.write_event(event)]

    def write_push(self, event: Event, task: Callable[[], Task], known_as: str) -> Json | None:
        """What a webhook is sent for an event, if anything. `task` gives the task as it left it."""
        return None if isinstance(event, Message) else self.write_event(event)

    def write_params(self, operation: Operation, params: Model) -> Json:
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
