"""Protobuf messages to JSON and back. A2A 1.0's JSON is defined as these messages' ProtoJSON."""

import json
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from ...core.errors import Fault, ProtocolError
from ...core.wire import Json

LARGEST_EXACT_INTEGER = 2**53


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
    return int(number) if number.is_integer() and abs(number) <= LARGEST_EXACT_INTEGER else number


def write_reply(method: MethodDescriptor, result: Json) -> bytes:
    reply = GetMessageClass(method.output_type)()
    try:
        # An author may have put fields of their own on the card.
        json_format.ParseDict(result, reply, ignore_unknown_fields=True)
    except (json_format.Error, OverflowError) as error:
        problem = f"The reply does not fit in protobuf, so ask for it over JSON-RPC. {error}"
        raise ProtocolError(Fault.INTERNAL_ERROR, problem) from None
    return bytes(reply.SerializeToString())


def write_status(code: int, message: str, details: list[Any]) -> bytes:
    """A google.rpc.Status, whose ErrorInfo tells a client which of A2A's errors this is."""
    status = Status(code=code, message=message)
    for detail in details:
        info = json_format.ParseDict(detail, ErrorInfo(), ignore_unknown_fields=True)
        status.details.add().Pack(info)
    return bytes(status.SerializeToString())
