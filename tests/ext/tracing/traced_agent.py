"""Skills that call other agents, a model and tools. The other agent is this one again."""

import asyncio
from pathlib import Path

from flask_a2a import Agent, Failed, InputRequired, Rejected, Team, discover
from flask_a2a.llm import Model

app = Agent(__name__, "Traced")
model = Model("tiny")


def other(turn):
    return discover(turn.metadata["url"])


@app.skill
def repeat(turn):
    """Repeats."""
    return turn.text


@app.skill
def gated(turn):
    yield turn.text
    while not Path(turn.metadata["gate"]).exists():
        turn.sleep(0.02)


@app.skill
def ends(turn):
    endings = {"ask": InputRequired, "reject": Rejected, "fail": Failed, "crash": KeyError}
    if ending := endings.get(turn.text.split()[0]):
        raise ending(turn.text)
    return turn.text


@app.skill
def asks(turn):
    return other(turn).ask(turn, turn.text, skill="repeat").text


@app.skill
async def asks_later(turn):
    await asyncio.sleep(0.01)
    return await asyncio.to_thread(asks, turn)


@app.skill
def broadcasts(turn):
    team = Team()
    team.discover(turn.metadata["url"])
    [task] = team.broadcast("repeat", turn.text).values()
    return task.text


@app.skill
def passes_a_question_on(turn):
    return other(turn).ask(turn, f"ask {turn.text}", skill="ends").text


@app.skill
async def crashes_later(turn):
    await asyncio.sleep(0.01)
    raise KeyError(turn.text)


@app.skill
def chats(turn):
    def shout(word: str):
        return word.upper()

    def breaks(word: str):
        raise KeyError(word)

    def wonders(word: str):
        raise InputRequired(word)

    async def relays(word: str):
        return (await asyncio.to_thread(other(turn).send, word)).text

    tools = [shout, breaks, wonders, relays, other(turn)]
    yield from model.chat(turn, "Speak of marzipan.", tools)
