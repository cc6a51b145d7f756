"""Protobuf messages to JSON and back. A2A 1.0's JSON is defined as these messages' ProtoJSON."""

import json
import sys
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from ...core.errors import Fault, ProtocolError
from ...core.wire import Json

# From here up, several integers share each float, so a request's may have been rounded.
FIRST_AMBIGUOUS_INTEGER = 2**53
# No usual type of integer goes beyond this, so a larger number, such as 1e300, is meant as a float.
LARGEST_LIKELY_INTEGER = 2**128


def read_request(method: MethodDescriptor, request: bytes) -> Json:
    try:
        message = GetMessageClass(method.input_type).FromString(request)
        text = json_format.MessageToJson(message, indent=None, ensure_ascii=False)
    except (DecodeError, json_format.Error, ValueError) as error:
        problem = f"The request is not a valid {method.input_type.name}: {error}"
        raise ProtocolError(Fault.INVALID_PARAMS, problem) from None
    params: Json = json.loads(text, parse_float=_whole_if_it_can_be)
    return params


def _whole_if_it_can_be(literal: str) -> float:
    """Protobuf has only floats in data and metadata. A caller's 42 must not become 42.0."""
    number = float(literal)
    if abs(number) < FIRST_AMBIGUOUS_INTEGER:
        return int(number) if number.is_integer() else number
    if abs(number) <= LARGEST_LIKELY_INTEGER:
        problem = f"The number {literal} may be an integer that protobuf has rounded."
        raise ProtocolError(Fault.INVALID_PARAMS, f"{problem} Send it as a string.")
    return number


def write_reply(method: MethodDescriptor, result: Json) -> bytes:
    # A list's tasks are checked one by one, so that the error can name the task.
    for each in result["tasks"] if method.name == "ListTasks" else [result]:
        if _would_be_rounded(each):
            raise _does_not_fit(each, "It has an integer that a float cannot hold exactly.")
    reply = GetMessageClass(method.output_type)()
    try:
        # An author may have put fields of their own on the card.
        json_format.ParseDict(result, reply, ignore_unknown_fields=True)
    except json_format.Error as error:
        raise _does_not_fit(result, str(error)) from None
    return bytes(reply.SerializeToString())


def _would_be_rounded(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) > sys.float_info.max or float(value) != value
    if isinstance(value, dict):
        return any(map(_would_be_rounded, value.values()))
    return isinstance(value, list) and any(map(_would_be_rounded, value))


def _does_not_fit(result: Json, reason: str) -> ProtocolError:
    """The work is done by now, so the caller needs the task's id to get it and not repeat it."""
    match result:
        case (
            {"id": task_id, "status": _}
            | {"task": {"id": task_id}}
            | {"statusUpdate": {"taskId": task_id}}
            | {"artifactUpdate": {"taskId": task_id}}
        ):
            wanted = f"the task {task_id}"
        case _:
            wanted = "it"
    problem = f"The reply does not fit in protobuf, so get {wanted} over JSON-RPC. {reason}"
    return ProtocolError(Fault.INTERNAL_ERROR, problem)


def write_status(code: int, message: str, details: list[Any]) -> bytes:
    """A google.rpc.Status, whose ErrorInfo tells a client which of A2A's errors this is."""
    status = Status(code=code, message=message)
    for detail in details:
        info = json_format.ParseDict(detail, ErrorInfo(), ignore_unknown_fields=True)
        status.details.add().Pack(info)
    return bytes(status.SerializeToString())
