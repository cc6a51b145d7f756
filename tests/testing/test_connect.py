"""`flask_a2a.testing.connect`."""

import socket
import threading
import traceback
from pathlib import Path

import pytest
from flask import Flask

from flask_a2a import A2A, InputRequired, Rejected, TimedOut
from flask_a2a.testing import connect
from support.servers import eventually


@pytest.fixture
def app(make_agent):
    app = make_agent(tokens="ada:secret", database_url="postgresql://127.0.0.1:1/tasks")
    app.skill(id="who")(lambda turn: f"{turn.text} {turn.user}")
    app.skill(id="slow")(lambda turn: turn.sleep(60))
    app.skill(id="crash")(lambda turn: 1 / 0)
    app.skill(id="crash_directly", task=False)(lambda turn: 1 / 0)

    @app.skill
    def spell(turn):
        yield "A"
        turn.sleep(60)

    @app.skill
    def ask(turn):
        raise (Rejected if turn.history else InputRequired)("Which?")

    return app


def test_it_uses_no_socket_and_none_of_the_configured_services(app, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    before = set(threading.enumerate())
    with connect(app) as agent, connect(app, user="bo") as other:
        assert (agent.send("hi").text, other.send("hi").text) == ("hi None", "hi bo")
        assert len(agent.list()) == 1
    assert not list(Path().iterdir())
    eventually(lambda: set(threading.enumerate()) <= before)


def test_questions_streams_cancels_and_timeouts_work(app):
    with connect(app) as agent:
        asked = agent.send("hi", skill="ask")
        assert (asked.state, agent.send("this", task=asked).state) == ("input-required", "rejected")
        chunk = next(update for update in agent.stream("hi", skill="spell") if update.text)
        assert agent.cancel(chunk.task_id).state == "canceled"
        with pytest.raises(TimedOut):
            agent.send("hi", skill="slow", timeout=0.2)


@pytest.mark.parametrize("skill", ["crash", "crash_directly"])
@pytest.mark.parametrize("call", ["send", "stream"])
def test_a_crash_is_raised_in_the_test_with_its_traceback(app, call, skill):
    with connect(app) as agent:
        with pytest.raises(ZeroDivisionError) as caught:
            list(getattr(agent, call)("hi", skill=skill))
        assert "1 / 0" in "".join(traceback.format_tb(caught.value.__traceback__))
        assert agent.send("still").text == "still None"


def test_a_crash_that_no_call_saw_is_raised_at_the_end(app):
    with pytest.raises(ZeroDivisionError), connect(app) as agent:
        agent.send("hi", skill="crash", wait=False)
        eventually(lambda: agent.list(state="failed"))


def test_it_takes_an_a2a_and_names_the_prefixes_of_an_app():
    support, site = A2A("Support"), Flask(__name__)
    support.skill(id="echo")(lambda turn: turn.text)
    support.init_app(site, "/support")
    for target in (support, site):
        with connect(target) as agent:
            assert agent.send("hi").text == "hi"
    with pytest.raises(ValueError, match="agents at: /support"), connect(site, "/sales"):
        pass
