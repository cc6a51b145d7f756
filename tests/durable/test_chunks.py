"""Chunks that come in quick succession share a commit, and nothing else about them changes."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flask_a2a import Failed
from flask_a2a.durable import chunks
from flask_a2a.durable.database import CommitInDoubt, StoreUnavailable
from support.servers import eventually
from support.wire import LocalCaller, said, state, text


@pytest.fixture
def app(make_agent, monkeypatch):
    """However slow the machine, each chunk after the first counts as quick."""
    monkeypatch.setattr(chunks, "QUICK_SUCCESSION_SECONDS", 60)
    return make_agent(max_output_bytes=100_000)


@pytest.fixture
def caller(app):
    return LocalCaller(app)


def commits_of(app, monkeypatch):
    """A list that gains the appends of each commit."""
    store, commits = app.mount.tasks.store, []
    commit = store.commit

    def noted(appends, *arguments, **keywords):
        commit(appends, *arguments, **keywords)
        commits.append(appends)

    monkeypatch.setattr(store, "commit", noted)
    return commits


def plain(turn):
    yield from "abc"
    turn.progress("Half way")
    yield from "de"
    yield {"n": 1}
    yield "f"
    raise Failed("No more")


async def on_the_loop(turn):
    for letter in "abc":
        yield letter
    turn.progress("Half way")
    for value in ("d", "e", {"n": 1}, "f"):
        yield value
    raise Failed("No more")


@pytest.mark.parametrize("skill", [plain, on_the_loop])
def test_each_chunk_is_still_an_event_in_its_place(app, caller, monkeypatch, skill):
    app.skill(skill)
    commits = commits_of(app, monkeypatch)
    task, _, *events = caller.stream("hi")
    words = [said(event) if state(event) else text(event) for event in events]
    assert words == [*"abc", "Half way", *"de", "", "f", "", "No more"]
    assert text(caller.get(task["id"])) == "abcdef"
    assert len(commits[1][0].events) == 1 and len(commits) < len(events)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_held_chunk_goes_out_while_its_skill_is_blocked(app, caller, is_async):
    gate = threading.Event()

    def blocked(turn):
        yield from "abc"
        gate.wait(60)

    async def awaiting(turn):
        for letter in "abc":
            yield letter
        await asyncio.to_thread(gate.wait, 60)

    app.skill(awaiting if is_async else blocked)
    task_id = caller.start("hi")
    eventually(lambda: text(caller.get(task_id)) == "abc")
    gate.set()
    eventually(lambda: state(caller.get(task_id)) == "completed")


def test_several_tasks_share_one_commit_and_a_canceled_one_spoils_nothing(app, caller, monkeypatch):
    stopped, enough = [], threading.Event()

    @app.skill
    def talk(turn):
        try:
            while not enough.is_set():
                yield "x"
                time.sleep(0.1)
        finally:
            stopped.append(turn.task_id)

    monkeypatch.setattr(chunks, "SECONDS_BETWEEN_COMMITS", 0.3)
    commits = commits_of(app, monkeypatch)
    first, *others = [caller.start("hi") for _ in range(3)]
    eventually(lambda: any(len(appends) == 3 for appends in commits))
    canceled = caller.cancel(first)
    eventually(lambda: stopped == [first])
    enough.set()
    eventually(lambda: {state(caller.get(each)) for each in others} == {"completed"})
    assert caller.get(first) == canceled


def test_nobody_sees_a_chunk_while_the_store_is_down_and_none_is_lost(app, caller, monkeypatch):
    gate, is_down, tries = threading.Event(), threading.Event(), []

    database = app.mount.tasks.store.database
    write = database.write

    def refuse(statements):
        if not is_down.is_set():
            return write(statements)
        tries.append(threading.current_thread().name)
        raise StoreUnavailable("a test says so")

    @app.skill
    def talk(turn):
        yield "a"
        is_down.set()
        yield from "bc"
        gate.wait(60)
        yield "d"

    monkeypatch.setattr(database, "write", refuse)
    with ThreadPoolExecutor(1) as pool:
        events = pool.submit(list, caller.stream("hi"))
        eventually(lambda: tries.count("a2a-chunks") >= 2)
        task_id = app.test_client().get("/tasks").json["tasks"][0]["id"]
        assert text(caller.get(task_id)) == "a"
        gate.set()
        is_down.clear()
        assert "".join(map(text, events.result())) == text(caller.get(task_id)) == "abcd"


def test_a_shared_commit_whose_reply_is_lost_is_stored_once(app, caller, monkeypatch):
    database, lost = app.mount.tasks.store.database, threading.Event()
    write = database.write

    def losing_one_reply(statements):
        result = write(statements)
        if threading.current_thread().name == "a2a-chunks" and not lost.is_set():
            lost.set()
            raise CommitInDoubt("a test says so")
        return result

    @app.skill
    def talk(turn):
        yield from "abc"
        lost.wait(60)
        yield from "de"

    monkeypatch.setattr(database, "write", losing_one_reply)
    task, *events = caller.stream("hi")
    assert "".join(map(text, events)) == text(caller.get(task["id"])) == "abcde"
    assert (lost.is_set(), state(events[-1])) == (True, "completed")


def test_held_chunks_count_towards_the_limit_on_output(app, caller):
    app.skill(id="endless")(lambda turn: iter(lambda: "x" * 800, None))
    task = caller.send("hi")
    assert "over the limit of 100000 bytes" in said(task)
    assert 75_000 < len(text(task)) < 85_000


def test_a_slow_stream_is_not_held_and_stops_at_its_very_next_yield(make_agent):
    app, gate, reached = make_agent(), threading.Event(), []
    caller = LocalCaller(app)

    @app.skill
    def talk(turn):
        try:
            yield "a"
            gate.wait(60)
            yield "b"
            reached.append("beyond")
        finally:
            reached.append("finally")

    task_id = caller.start("hi")
    eventually(lambda: text(caller.get(task_id)) == "a")
    caller.cancel(task_id)
    time.sleep(2 * chunks.QUICK_SUCCESSION_SECONDS)
    gate.set()
    assert eventually(lambda: reached) == ["finally"]
