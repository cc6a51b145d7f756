"""Skills that stream, and then end in each way that a stream can."""

from flask_a2a import Agent, Failed, InputRequired

app = Agent(__name__, "Streaming Agent")
CHUNKS = ["One ", "two ", "three."]


@app.skill
def count(turn):
    turn.artifact_metadata = {"by": "count"}
    turn.progress("Counting")
    yield from CHUNKS


@app.skill(output_modes=["text/markdown"])
def with_data(turn):
    yield from CHUNKS
    return {"count": 3}


@app.skill
def fail(turn):
    yield from CHUNKS[:2]
    raise Failed("I lost count.")


@app.skill
def cancel(turn):
    """Is canceled in mid-stream, by a call to its own agent."""
    yield from CHUNKS[:2]
    call = {"jsonrpc": "2.0", "id": 1, "method": "tasks/cancel", "params": {"id": turn.task_id}}
    app.test_client().post("/", json=call)


@app.skill
def greet(turn):
    if not turn.memory:
        turn.memory["asked"] = True
        yield from ["One ", "moment."]
        raise InputRequired("Who are you?")
    yield from ["Hello, ", turn.text, "."]
