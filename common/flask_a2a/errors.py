"""Every way that a request is refused, and how each binding spells it."""

from enum import Enum
from typing import Any


class Fault(Enum):
    """A kind of error, as (JSON-RPC code, HTTP status, gRPC status)."""

    PARSE_ERROR = (-32700, 400, "INVALID_ARGUMENT")
    INVALID_REQUEST = (-32600, 400, "INVALID_ARGUMENT")
    METHOD_NOT_FOUND = (-32601, 404, "NOT_FOUND")
    INVALID_PARAMS = (-32602, 400, "INVALID_ARGUMENT")
    INTERNAL_ERROR = (-32603, 500, "INTERNAL")
    # The message may have been taken, so the status must be one that no client retries.
    OUTCOME_UNKNOWN = (-32603, 424, "UNAVAILABLE")

    TASK_NOT_FOUND = (-32001, 404, "NOT_FOUND")
    TASK_NOT_CANCELABLE = (-32002, 400, "FAILED_PRECONDITION")
    PUSH_NOTIFICATION_NOT_SUPPORTED = (-32003, 400, "FAILED_PRECONDITION")
    UNSUPPORTED_OPERATION = (-32004, 400, "FAILED_PRECONDITION")
    CONTENT_TYPE_NOT_SUPPORTED = (-32005, 400, "INVALID_ARGUMENT")
    EXTENDED_AGENT_CARD_NOT_CONFIGURED = (-32007, 400, "FAILED_PRECONDITION")
    EXTENSION_SUPPORT_REQUIRED = (-32008, 400, "FAILED_PRECONDITION")
    VERSION_NOT_SUPPORTED = (-32009, 400, "FAILED_PRECONDITION")

    # A2A leaves these to HTTP, so they keep their HTTP status under JSON-RPC too.
    UNAUTHENTICATED = (-32000, 401, "UNAUTHENTICATED")
    PERMISSION_DENIED = (-32000, 403, "PERMISSION_DENIED")
    NO_SUCH_ROUTE = (-32000, 404, "NOT_FOUND")
    METHOD_NOT_ALLOWED = (-32000, 405, "UNIMPLEMENTED")
    TOO_LARGE = (-32000, 413, "RESOURCE_EXHAUSTED")
    UNAVAILABLE = (-32000, 503, "UNAVAILABLE")

    def __init__(self, code: int, http_status: int, grpc_status: str) -> None:
        self.code = code
        self.http_status = http_status
        self.grpc_status = grpc_status
        self.jsonrpc_http_status = http_status if code == -32000 else 200


class SettingError(ValueError):
    """The agent cannot start as it is configured. The message names what to change."""


class Misuse(TypeError):
    """An author's slip, such as a value that cannot be sent. The caller is shown its text."""


class A2AError(Exception):
    """The root of every error that this package raises about a call."""


class UnreadableFile(A2AError):
    """A file has no text to give. Raised inside a skill, it rejects the task."""


class ProtocolError(A2AError):
    """A refusal. The message says what was wrong, where, and what to send instead."""

    task_id: str | None = None

    def __init__(self, fault: Fault, message: str, http_status: int | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.http_status = http_status or fault.http_status

    def to_jsonrpc(self) -> dict[str, Any]:
        return {"code": self.fault.code, "message": str(self), "data": self._details()}

    def to_rest(self) -> dict[str, Any]:
        status = {"code": self.http_status, "status": self.fault.grpc_status}
        return {"error": {**status, "message": str(self), "details": self._details()}}

    def _details(self) -> list[dict[str, Any]]:
        kind = "type.googleapis.com/google.rpc.ErrorInfo"
        info = {"@type": kind, "reason": self.fault.name, "domain": "a2a-protocol.org"}
        return [{**info, "metadata": {"taskId": self.task_id}} if self.task_id else info]


class OutcomeUnknown(ProtocolError):
    """The server cannot see a task to its end. Sending the message again could run it twice."""

    def __init__(self, cause: str, task_id: str) -> None:
        advice = f"Get the task {task_id} rather than send again."
        super().__init__(Fault.OUTCOME_UNKNOWN, f"{cause} {advice}")
        self.task_id = task_id


def quoted(value: str) -> str:
    """A caller's text, made short and safe to repeat in an error or a log."""
    return repr(value if len(value) <= 80 else value[:80] + "…")
