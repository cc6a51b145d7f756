"""An agent in an app that a factory makes, with skills that are hard on a server."""

import time
from pathlib import Path

from flask import Flask

from flask_a2a import A2A, Failed

agent = A2A("Hosted Agent")


@agent.skill
def held(turn):
    """Waits until the file that the text names exists."""
    while not Path(turn.text).exists():
        turn.sleep(0.02)
    Path(f"{turn.task_id}.done").touch()
    return "done"


@agent.skill
def busy(turn):
    """Lets no other greenlet run for some seconds."""
    until = time.monotonic() + float(turn.text)
    while time.monotonic() < until:
        pass
    return "done"


@agent.skill
def large(turn):
    return "x" * int(turn.text)


@agent.skill
def complain(turn):
    raise Failed("x" * int(turn.text))


def create_app():
    app = Flask(__name__)
    agent.init_app(app, "/agent")
    app.add_url_rule("/download", "download", lambda: "x" * 8_000_000)
    return app
