"""Small Flask agents that speak every version of the Agent2Agent protocol."""

import importlib
from typing import TYPE_CHECKING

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
    "use_utf8_output",
]

if TYPE_CHECKING:
    from .app import A2A, Agent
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
    from .core import AuthRequired, Failed, InputRequired, Rejected
    from .core.errors import A2AError
    from .skills.file import File, Message
    from .skills.turn import Turn
    from .system import use_utf8_output
else:
    _HOMES = {
        ".app": ["A2A", "Agent"],
        ".core": ["AuthRequired", "Failed", "InputRequired", "Rejected"],
        ".core.errors": ["A2AError"],
        ".skills.file": ["File", "Message"],
        ".skills.turn": ["Turn"],
        ".system": ["use_utf8_output"],
        ".client": __all__,
    }

    def __getattr__(name: str) -> object:
        """Imports a name on first use, so that the core or the client loads nothing above it."""
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
