"""Answers with a number, however long."""

from flask_a2a import Agent

app = Agent(__name__, "Numbers Agent")


@app.skill
def read(turn):
    return {"numbers": [int(turn.text)]}
