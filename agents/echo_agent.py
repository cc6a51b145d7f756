"""Repeats what it is sent.

Run it with: python echo_agent.py
"""

from flask_a2a import Agent, Turn

app = Agent(__name__, "Echo Agent")


@app.skill(examples=["hello a2a"])
def echo(turn: Turn) -> str:
    """Returns the input text prefixed with 'Echo: '."""
    return f"Echo: {turn.text}"


if __name__ == "__main__":
    app.run(port=5000)
