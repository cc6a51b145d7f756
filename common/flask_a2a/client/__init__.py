"""Calls agents of any A2A version, with the translators that the server uses."""

from .errors import RemoteError, TaskError, TimedOut, Unauthorized, Unreachable
from .remote import RemoteAgent, discover
from .results import Task, Update
from .team import Team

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
