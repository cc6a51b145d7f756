"""The ways that a call goes wrong. A task that fails is not one of them: it is a value."""

import re

from ..core.errors import A2AError, Fault

MAX_MESSAGE_LENGTH = 2000
URL_WITH_QUERY = re.compile(r"(https?://[^\s?]*)\?\S*[^\s.,:]", re.IGNORECASE)


class CallError(A2AError):
    """Reads as one printable line, although it may quote the agent."""

    task_id: str | None = None
    # Whether the trouble may pass, and the seconds for which the server asked us to wait.
    is_temporary = False
    retry_after = 0.0
    never_connected = False  # If so, the agent has surely not had the call.

    def __init__(self, message: str) -> None:
        self.reword(message[:MAX_MESSAGE_LENGTH])

    def reword(self, message: str) -> None:
        # A URL's query may hold a key, and a skill may pass these words on to its own caller.
        self.args = (URL_WITH_QUERY.sub(r"\1", message),)

    def __str__(self) -> str:
        words = super().__str__()
        words += f" (task {self.task_id})" if self.task_id else ""
        return " ".join("".join(each if each.isprintable() else " " for each in words).split())


class InvalidCall(CallError, ValueError):
    """The caller's own mistake. Nothing was sent."""


class Unreachable(CallError):
    """No connection, or one that broke."""


class Unauthorized(CallError):
    """The agent wants other credentials, or ours would have gone to another origin."""


class TimedOut(CallError, TimeoutError):
    """The deadline passed. The task, if there is one, goes on."""


class TaskError(CallError):
    """`raise_for_state` found a task that has not completed."""

    def reword(self, message: str) -> None:
        self.args = (message,)  # The words are the task's own, and may hold a link to sign in at.


class RemoteError(CallError):
    """The agent refused the call, or its reply is not A2A. `code` is the JSON-RPC code."""

    reason: str | None = None  # As the error's ErrorInfo names it.

    def __init__(self, message: str, code: int | None = None, http_status: int = 200) -> None:
        super().__init__(message)
        self.code = code
        self.http_status = http_status

    @property
    def is_unknown_call(self) -> bool:
        """Whether the server has no such path, method or version, so that nothing ran."""
        faults = (Fault.INVALID_REQUEST, Fault.METHOD_NOT_FOUND, Fault.VERSION_NOT_SUPPORTED)
        if self.code is None:
            return self.http_status in (404, 405)
        return self.code in [fault.code for fault in faults]


class UnreadableEvent(RemoteError):
    """A result is not a task, a message or an update."""
