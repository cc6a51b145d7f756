"""One skill for each thing that a skill can do."""

import time
from pathlib import Path

from flask import current_app, has_request_context

from flask_a2a import Agent, AuthRequired, Failed, File, InputRequired, Rejected

app = Agent(__name__, "Lab Agent")


def note(name, line):
    """Leaves a trace in the working folder, for a test to read."""
    with Path(name).open("a") as file:
        file.write(f"{line}\n")


@app.skill
def repeat(turn):
    return turn.text


@app.skill(input_modes=["*/*"])
def mirror(turn):
    """Gives back text, data and files as it got them."""
    return turn.text, {"got": turn.data}, *turn.files


@app.skill
def spell(turn):
    yield from turn.text


@app.skill
def mixed(turn):
    yield "A"
    yield {"n": 1}
    yield "B"
    yield File("hi", "hi.txt")


@app.skill
def gated(turn):
    """Yields A, waits until the file that the text names exists, then yields B."""
    try:
        turn.progress("at the gate")
        yield "A"
        while not Path(turn.text).exists():
            turn.sleep(0.02)
        yield "B"
    finally:
        note("finally.txt", turn.task_id)


@app.skill
def blocking(turn):
    """Sleeps for some seconds, deaf to a cancel."""
    note("runs.txt", turn.task_id)
    time.sleep(float(turn.text))
    note("woke.txt", turn.task_id)
    return "awake"


@app.skill
def greet(turn):
    if "greeting" not in turn.memory:
        turn.memory["greeting"] = turn.text
        raise InputRequired("Who are you?")
    return f"{turn.memory['greeting']}, {turn.text}"


@app.skill
def end(turn):
    """Raises the exception that the text names."""
    note("runs.txt", turn.task_id)
    endings = {"auth": AuthRequired, "reject": Rejected, "fail": Failed, "exit": SystemExit}
    raise endings.get(turn.text, RuntimeError)("the author's words")


@app.skill
def wrong(turn):
    return {"number": 1, "none": None, "set": {"a": {1}}, "nan": {"a": float("nan")}}[turn.text]


@app.skill(task=False)
def direct(turn):
    if turn.text == "reject":
        raise Rejected("Not that.")
    return f"Direct: {turn.text}"


@app.skill
def describe(turn):
    return {
        "history": [[message.role, message.text] for message in turn.history],
        "metadata": turn.metadata,
        "user": turn.user,
        "ids": [turn.task_id, turn.context_id],
        "app": current_app.name,
        "in_request": has_request_context(),
    }
