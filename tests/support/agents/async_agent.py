"""Async skills that share one module-level client, beside a plain skill that runs its own loop."""

import asyncio

import httpx

from flask_a2a import Agent, Turn

app = Agent(__name__, "Async Agent")
client = httpx.AsyncClient(trust_env=False)


@app.skill
async def fetch(turn: Turn):
    turn.progress("Fetching")
    async with client.stream("GET", turn.text) as reply:
        async for line in reply.aiter_lines():
            yield line


@app.skill
def own_loop(turn: Turn):
    return asyncio.run(asyncio.sleep(0, "ran"))


@app.skill
async def remember(turn: Turn):
    def nap():
        for _ in range(10):
            turn.sleep(0.002)

    await asyncio.to_thread(nap)
    return str(len(turn.history))


@app.skill
async def wait(turn: Turn):
    try:
        await asyncio.to_thread(turn.sleep, 0.01)
        yield "A"
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        open(turn.text, "w").close()
        raise
