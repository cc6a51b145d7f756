"""The Agent2Agent protocol (A2A 1.0) over JSON-RPC, in memory, on Flask and pydantic alone.

    app = Agent(__name__, "Echo Agent")

    @app.skill
    def echo(turn):
        return f"Echo: {turn.text}"

A skill is a function that an agent offers. The agent's card is a JSON document that lists its
skills, and says where to send them messages. A turn is one call of a skill, for one message.

Read model, log, turn, tasks, rpc and agent, in that order. wire, errors and threads are plumbing,
to look up when you meet their names. The folder works under any name.
"""

from .agent import A2A, Agent
from .turn import AuthRequired, Failed, InputRequired, Rejected, Turn

__all__ = ["A2A", "Agent", "AuthRequired", "Failed", "InputRequired", "Rejected", "Turn"]
