"""Calls agents of any A2A version, with the translators that the server uses."""

from .errors import RemoteError, TaskError, TimedOut, Unauthorized, Unreachable
from .remote import RemoteAgent, discover
from .results import RemoteTask, Update
from .team import Team

# Its public name. Within the package, Task is the protocol's own object.
Task = RemoteTask

__all__ = [
    "RemoteAgent",
    "RemoteError",
    "Task",
    "TaskError",
    "Team",
    "TimedOut",
    "Unauthorized",
    "Unreachable",
    "Update",
    "discover",
]
