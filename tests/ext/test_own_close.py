"""A subclass may override `close` to clean up, and every server calls it."""

import signal

import pytest

from support.deployments import deploy
from support.gunicorn import Gunicorn
from support.wire import Caller, text

pytestmark = pytest.mark.external

TIDY = """
from pathlib import Path
from flask_a2a import Agent

class Tidy(Agent):
    def close(self, grace_seconds=None):
        super().close(grace_seconds)
        Path("tidied").touch()

app = Tidy(__name__, "Tidy")
app.skill(id="echo")(lambda turn: turn.text)
"""


@pytest.mark.parametrize(
    ("way", "stop"),
    [
        ("serve", signal.SIGTERM),
        ("serve", signal.SIGINT),
        ("gunicorn", signal.SIGTERM),
        ("celery", signal.SIGTERM),
    ],
)
def test_a_server_that_stops_calls_the_authors_close(tmp_path, way, stop):
    (agent := tmp_path / "tidy.py").write_text(TIDY)
    with deploy(way, tmp_path, servers=int(way != "gunicorn"), workers=1, agent=agent) as lab:
        if way == "gunicorn":
            lab.servers.append(lab.stack.enter_context(Gunicorn(tmp_path, "tidy:app")))
            lab.servers[0].wait_until_answering()
        assert text(Caller(lab.urls[0]).send("hi")) == "hi"
        process = (lab.workers or lab.servers)[0].process
        process.send_signal(stop)
        process.wait(60)
    assert (tmp_path / "tidied").exists()
