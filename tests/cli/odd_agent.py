"""Skills that are awkward to offer as MCP tools. Its card says that it cannot stream."""

from flask_a2a import Agent, Failed, File, InputRequired

app = Agent(__name__, "Odd Agent (β)", card_fields={"capabilities": {"streaming": False}})


@app.skill(id="wait.a while")
def wait(turn):
    turn.progress("Waiting")
    turn.sleep(float(turn.text))
    return "Waited."


@app.skill
def fail(turn):
    raise Failed("The oven is cold.")


@app.skill
def files(turn):
    return [
        File(b"\x89PNG", "a.png"),
        File(b"%PDF", "a b.pdf"),
        File(url="https://example.com/far.pdf", name="far.pdf"),
    ]


@app.skill
def confirm(turn):
    if not turn.history:
        raise InputRequired("Sure?")
    return f"You said {turn.text}."
