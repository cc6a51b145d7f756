"""Shouts, on a2a-lite: as a bare message, or in status messages. Arguments: PORT message|task"""

import sys

from a2a_lite import Agent

agent = Agent(name="Shout", description="Shouts.")


async def whole(message: str):
    return f"<{message.upper()}>"


async def in_chunks(message: str):
    for chunk in "<", message.upper(), ">":
        yield chunk


streaming = sys.argv[2] == "task"
agent.skill("shout", streaming=streaming)(in_chunks if streaming else whole)
agent.run(host="127.0.0.1", port=int(sys.argv[1]))
