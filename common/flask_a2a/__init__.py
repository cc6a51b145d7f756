"""Small Flask agents that speak every version of the Agent2Agent protocol."""

from .agent import Agent
from .protocol.errors import A2AError
from .protocol.file import File
from .protocol.model import Message
from .tasks.turn import AuthRequired, Failed, InputRequired, Rejected, Turn

__all__ = [
    "A2AError",
    "Agent",
    "AuthRequired",
    "Failed",
    "File",
    "InputRequired",
    "Message",
    "Rejected",
    "Turn",
]
