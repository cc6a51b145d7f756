"""A skill for each thing that the core does. Its import can be changed, and it works the same."""

from flask_a2a.core import Agent, AuthRequired, Failed, InputRequired, Rejected

app = Agent(__name__, "Core Agent")


@app.skill(examples=["hello a2a"])
def echo(turn):
    """Repeats it."""
    return f"Echo: {turn.text}"


@app.skill
def spell(turn):
    turn.progress("Spelling")
    yield from turn.text
    return {"letters": len(turn.text)}


@app.skill
def mirror(turn):
    return {"got": turn.data}


@app.skill
def greet(turn):
    if "greeting" not in turn.memory:
        turn.memory["greeting"] = turn.text
        raise InputRequired("Who are you?")
    return f"{turn.memory['greeting']}, {turn.text}"


@app.skill
def wait(turn):
    try:
        yield "A"
        turn.sleep(600)
    finally:
        app.config["STOPPED"] = turn.task_id


@app.skill
def end(turn):
    turn.memory["not JSON"] = {1} if turn.text == "fail" else 1
    endings = {"auth": AuthRequired, "reject": Rejected, "fail": Failed, "crash": KeyError}
    raise endings[turn.text]("the author's words")


@app.skill
def wrong(turn):
    return {"none": None, "nan": [float("nan")], "half an emoji": "\ud83d"}[turn.text]
