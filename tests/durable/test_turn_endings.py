"""A turn that is ended from outside its skill leaves no caller, thread or slot waiting."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from flask_a2a import InputRequired
from flask_a2a.durable.database import StoreUnavailable
from support.replies import events_of, rpc, sending
from support.servers import eventually
from support.wire import LocalCaller, said, text


@pytest.fixture
def history_is_unavailable(monkeypatch):
    def fail(*_):
        raise StoreUnavailable("The store is down.")

    monkeypatch.setattr("flask_a2a.skills.turn.conversation", fail)


@pytest.mark.usefixtures("history_is_unavailable")
def test_a_skill_with_no_task_answers_when_an_outage_outlasts_its_time(make_agent):
    app = make_agent(task_timeout=0.3, lease_seconds=1)
    app.skill(id="read", task=False)(lambda turn: str(turn.history))
    assert "timed out after 0.3 seconds" in rpc(app.test_client(), "SendMessage", sending()).text


@pytest.mark.usefixtures("history_is_unavailable")
def test_an_outage_is_not_waited_out_on_the_shared_loop(agent_of):
    async def read(turn):
        await asyncio.sleep(0)
        try:
            return str(turn.history)
        except StoreUnavailable:
            return "Not now."

    assert agent_of(read, {"task_timeout": 20}).send("hi").text == "Not now."


def test_a_thread_that_a_skill_left_behind_sees_that_the_turn_is_over(agent_of):
    turns = []

    def ask(turn):
        assert not turn.canceled
        turns.append(turn)
        raise InputRequired("What?")

    agent_of(ask).send("hi")
    eventually(lambda: turns[0].canceled)


def test_a_blocked_skill_gives_up_its_slot_although_its_task_was_purged(make_agent):
    app = make_agent(task_timeout=1, max_concurrent_tasks=1, lease_seconds=1)
    caller = LocalCaller(app)
    has_begun, may_end = threading.Event(), threading.Event()

    @app.skill
    def block(turn):
        if turn.text == "block":
            has_begun.set()
            may_end.wait(100)
        return "done"

    caller.start("block")
    assert has_begun.wait(10)
    with closing(sqlite3.connect("a2a-tasks.db")) as database:
        database.executescript("DELETE FROM events; DELETE FROM tasks;")
    following = caller.start("next")
    eventually(lambda: text(caller.get(following)) == "done")
    may_end.set()


def test_a_stream_that_is_cut_at_the_limit_still_has_a_last_chunk(make_agent):
    app = make_agent(max_output_bytes=3000)
    app.skill(id="long")(lambda turn: iter(["x" * 500] * 20))
    *_, last_chunk, ending = events_of(app.test_client().post("/message:stream", json=sending()))
    assert last_chunk["artifactUpdate"]["lastChunk"]
    assert "A2A_MAX_OUTPUT_BYTES" in said(ending["statusUpdate"])
