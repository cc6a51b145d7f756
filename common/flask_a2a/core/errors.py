"""The ways that a request is refused. A task that fails is none of these: it is a normal reply."""

from enum import Enum
from typing import Any


class Fault(Enum):
    """A kind of error, as (JSON-RPC code, HTTP status, gRPC status)."""

    PARSE_ERROR = (-32700, 400, "INVALID_ARGUMENT")
    INVALID_REQUEST = (-32600, 400, "INVALID_ARGUMENT")
    METHOD_NOT_FOUND = (-32601, 404, "NOT_FOUND")
    INVALID_PARAMS = (-32602, 400, "INVALID_ARGUMENT")
    INTERNAL_ERROR = (-32603, 500, "INTERNAL")
    OUTCOME_UNKNOWN = (-32603, 424, "UNAVAILABLE")  # A status that no client retries.
    TASK_NOT_FOUND = (-32001, 404, "NOT_FOUND")
    TASK_NOT_CANCELABLE = (-32002, 400, "FAILED_PRECONDITION")
    PUSH_NOTIFICATION_NOT_SUPPORTED = (-32003, 400, "FAILED_PRECONDITION")
    UNSUPPORTED_OPERATION = (-32004, 400, "FAILED_PRECONDITION")
    CONTENT_TYPE_NOT_SUPPORTED = (-32005, 400, "INVALID_ARGUMENT")
    EXTENDED_AGENT_CARD_NOT_CONFIGURED = (-32007, 400, "FAILED_PRECONDITION")
    EXTENSION_SUPPORT_REQUIRED = (-32008, 400, "FAILED_PRECONDITION")
    VERSION_NOT_SUPPORTED = (-32009, 400, "FAILED_PRECONDITION")
    # A2A leaves these to HTTP, so they keep their status. JSON-RPC answers the others with 200.
    UNAUTHENTICATED = (-32000, 401, "UNAUTHENTICATED")
    PERMISSION_DENIED = (-32000, 403, "PERMISSION_DENIED")
    NO_SUCH_ROUTE = (-32000, 404, "NOT_FOUND")
    METHOD_NOT_ALLOWED = (-32000, 405, "UNIMPLEMENTED")
    TOO_LARGE = (-32000, 413, "RESOURCE_EXHAUSTED")
    UNAVAILABLE = (-32000, 503, "UNAVAILABLE")

    def __init__(self, code: int, http_status: int, grpc_status: str) -> None:
        self.code, self.http_status, self.grpc_status = code, http_status, grpc_status


class A2AError(Exception):
    """The root of every error about a call."""


class ProtocolError(A2AError):
    """A refusal. The message says what was wrong, and what to send instead."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault
        kind = "type.googleapis.com/google.rpc.ErrorInfo"  # How a program learns the reason.
        self.info: dict[str, Any] = {"@type": kind, "reason": fault.name}
        self.info["domain"] = "a2a-protocol.org"

    def to_wire(self) -> dict[str, Any]:
        return {"code": self.fault.code, "message": str(self), "data": [self.info]}


def quoted(value: str) -> str:
    """A caller's text, made short and safe to repeat in an error or a log."""
    return repr(value if len(value) <= 80 else value[:80] + "…")
