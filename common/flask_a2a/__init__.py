"""Small Flask agents that speak every version of the Agent2Agent protocol."""

import importlib
from typing import TYPE_CHECKING

from .app import A2A, Agent
from .core import AuthRequired, Failed, InputRequired, Rejected
from .core.errors import A2AError
from .skills.file import File, Message
from .skills.turn import Turn

__all__ = [
    "A2A",
    "A2AError",
    "Agent",
    "AuthRequired",
    "Failed",
    "File",
    "InputRequired",
    "Message",
    "Rejected",
    "RemoteAgent",
    "RemoteError",
    "Task",
    "TaskError",
    "Team",
    "TimedOut",
    "Turn",
    "Unauthorized",
    "Unreachable",
    "Update",
    "discover",
]

if TYPE_CHECKING:
    from .client import (
        RemoteAgent,
        RemoteError,
        Task,
        TaskError,
        Team,
        TimedOut,
        Unauthorized,
        Unreachable,
        Update,
        discover,
    )
else:

    def __getattr__(name: str) -> object:
        """Imports the client on first use, so that an agent that only serves does not load it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(".client", __name__), name)
