"""The echo agent, on the core alone."""

from flask_a2a.core import Agent

app = Agent(__name__, "Echo Agent")


@app.skill
def echo(turn):
    return f"Echo: {turn.text}"
