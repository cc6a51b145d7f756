"""Skills that are cut off. Each notes what it does, and can wait for the test at a gate."""

import asyncio
import os
import signal
import time
from functools import cache
from pathlib import Path

from flask_a2a import Agent, Turn, discover
from flask_a2a.llm import Model

app = Agent(__name__, "Resuming Agent")
discover_once = cache(discover)


def note(turn, word):
    with Path(f"{turn.task_id}.txt").open("a") as file:
        file.write(f"{word}\n")
    return word


def die_once(turn, place):
    """kill -9, at the first arrival at the place that the message names."""
    if turn.metadata.get("die") == place and not (mark := Path(f"{turn.task_id}.died")).exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def work(turn, number):
    note(turn, f"began-{number}")
    die_once(turn, f"in-{number}")
    return note(turn, f"ended-{number}")


def five_steps(turn):
    for number in range(5):
        yield turn.step(f"step {number}", work, turn, number) + " "
        turn.progress("Stored")  # This stores any buffered chunk too.
        die_once(turn, f"after-{number}")
    yield {"text": turn.text}


app.skill(id="five", resume=True)(five_steps)
app.skill(id="five_without_resume")(five_steps)


@app.skill(resume=True)
async def five_awaited(turn):
    async def later(number):
        await asyncio.sleep(0)
        return work(turn, number)

    first = turn.step("plain", work, turn, 0)
    rest = [await turn.step(f"step {number}", later, number) for number in range(1, 5)]
    return " ".join([first, *rest])


@app.skill(resume=True)
def always_dies(turn):
    note(turn, "run")
    os.kill(os.getpid(), signal.SIGKILL)


@app.skill(resume=True)
def shorter_the_second_time(turn):
    if not Path(f"{turn.task_id}.died").exists():
        yield "stale"
        yield {"stale": True}
        die_once(turn, "end")
    yield "fresh"


@app.skill(resume=True)
def gated(turn):
    """Its second step comes after a wait in which it hears nothing."""
    first = turn.step("first", note, turn, "first")
    yield first[:2]
    yield first[2:]
    turn.progress("At the gate")  # This stores any buffered chunk too.
    note(turn, f"pid-{os.getpid()}")
    while not Path("open").exists():
        time.sleep(0.02)
    yield turn.step("second", note, turn, "second")


@app.skill(resume=True)
def approved(turn: Turn, order: str):
    if turn.confirm(f"Pay {order}?"):
        turn.step("pay", note, turn, "paid")
        die_once(turn, "paid")
    return f"{order} {turn.confirm('Once more?')}"


@app.skill
async def busy(turn):
    for number in range(30):
        yield turn.step(f"plain {number}", str, "a")
        yield await turn.step(f"awaited {number}", asyncio.sleep, 0, "b")


def relay(turn):
    child = discover_once(os.environ["CHILD"])
    return child.ask(turn, turn.text, skill=turn.metadata.get("ask")).text


@app.skill(resume=True)
def relay_that_never_hears(turn):
    """It dies when the other agent has the message, and before the ask has that task's id."""
    child = discover(os.environ["CHILD"])
    send = child._send_and_follow
    child._send_and_follow = lambda *given: (
        die_once(turn, "sent") or each for each in send(*given)
    )
    return child.ask(turn, turn.text, skill="repeat").text


app.skill(id="relay", resume=True)(relay)
app.skill(id="relay_without_resume")(relay)


@app.skill(resume=True)
def chat(turn):
    def pay(order: str) -> str:
        die_once(turn, order)
        return note(turn, f"paid-{order}")

    yield from Model().chat(turn, "Pay.", [pay])
