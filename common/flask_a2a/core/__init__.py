"""A2A 1.0 over JSON-RPC, in memory, on Flask and pydantic alone. The folder works under any name.

Read it in this order: model, log, turn, tasks, rpc, agent. Look up wire and errors as you go.
"""

from .agent import A2A, Agent
from .turn import AuthRequired, Failed, InputRequired, Rejected, Turn

__all__ = ["A2A", "Agent", "AuthRequired", "Failed", "InputRequired", "Rejected", "Turn"]
