"""Whatever a skill does wrong, its task ends, and the store stays readable."""

import gc
import random
import sqlite3
import threading
import weakref
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from flask_a2a import Failed, File, InputRequired, Rejected
from support.replies import sending
from support.servers import eventually, skip_on_windows, slow
from support.wire import LocalCaller, said, state, text


def in_the_store(sql, *values):
    with closing(sqlite3.connect("a2a-tasks.db", isolation_level=None)) as store:
        return store.execute(sql, values).fetchall()


@pytest.mark.parametrize("attribute", ["artifact_metadata", "memory"])
@pytest.mark.parametrize("value", [[1], "text", 5])
def test_a_value_that_is_no_dict_fails_the_task(make_agent, attribute, value):
    app = make_agent()

    @app.skill
    def slip(turn):
        setattr(turn, attribute, value)
        yield "A"
        raise InputRequired("More?")

    task = LocalCaller(app).send("hi")
    assert state(task) == "failed" and f"turn.{attribute} must be a dict" in said(task)
    assert app.test_client().get("/tasks?includeArtifacts=true").json["totalSize"] == 1


def nested(depth):
    return {"in": nested(depth - 1)} if depth else {}


AWKWARD = [None, True, 0, 2**70, 10**5000, 1e308, float("nan"), Decimal("1.10"), b"\xff", object()]
AWKWARD += [
    "",
    "é\0",
    "\ud83d",
    nested(99),
    nested(150),
    nested(400),
    File(b"", "\ud83d"),
    File("a"),
]


def any_value(chance, depth=2):
    items = [any_value(chance, depth - 1) for _ in range(chance.randint(0, depth))]
    as_dict = {chance.choice(["a", "b", "\ud83d", 1, None]): item for item in items}
    return chance.choice([*chance.choices(AWKWARD, k=2), items, tuple(items), as_dict, as_dict])


@pytest.mark.parametrize("rounds", [40, *slow(300)])
def test_whatever_a_skill_returns_or_sets_the_task_can_be_read_back(make_agent, caplog, rounds):
    app, doing = make_agent(), {}
    caller = LocalCaller(app)

    @app.skill
    def anything(turn):
        if turn.history:
            return "read"
        turn.artifact_metadata = doing["metadata"]
        turn.memory["kept"] = doing["memory"]
        if doing["ending"]:
            raise doing["ending"](doing["value"])
        return doing["value"]

    chance, states = random.Random(7), set()
    for _ in range(rounds):
        doing["value"] = any_value(chance)
        doing["ending"] = chance.choice([None, None, None, InputRequired, Failed])
        doing |= {name: chance.choice([{}, any_value(chance)]) for name in ("metadata", "memory")}
        task = caller.send("hi")
        states.add(state(task))
        assert caller.get(task["id"]) == task
        assert text(caller.send("hi", context=task["contextId"])) == "read"
    assert states == {"completed", "failed", "input-required"}
    assert "cannot be read" not in caplog.text


def test_one_bad_row_spoils_no_other(make_agent):
    app = make_agent()
    caller = LocalCaller(app)
    app.skill(id="echo")(lambda turn: f"{turn.text}{'!' * len(turn.history)}")
    bad = caller.send("hi", context="c")
    in_the_store("UPDATE events SET body = '{oops' WHERE kind = 'artifactUpdate'")
    found = caller.get(bad["id"])
    assert (state(found), text(found)) == ("completed", "")
    assert text(caller.send("hi", context="c")) == "hi!"
    assert len(app.test_client().get("/tasks?includeArtifacts=true").json["tasks"]) == 2


@pytest.mark.parametrize("arguments", [("Fill in", {"a": 1}), ({"a": 1},), (b"x",), (None,)])
@pytest.mark.parametrize("ending", [InputRequired, Rejected])
def test_an_ending_takes_words_and_says_so(ending, arguments):
    with pytest.raises(TypeError, match=f"{ending.__name__} takes one str"):
        ending(*arguments)


def test_an_error_while_the_turn_is_ended_still_fails_the_task(make_agent):
    class Unprintable(Failed):
        def __str__(self):
            raise KeyError

    app = make_agent(lease_seconds=600)
    caller = LocalCaller(app)

    @app.skill
    def stumble(turn):
        raise Unprintable

    task_id = caller.start("hi")
    eventually(lambda: state(caller.get(task_id)) == "failed")


def test_the_servers_own_notices_are_not_conversation(make_agent):
    app, hasty_node = make_agent(), make_agent(task_timeout=0.1)

    @app.skill
    @hasty_node.skill
    def act(turn):
        turn.progress("Working")
        if turn.text == "refuse":
            raise Failed("My own words.")
        actions = {"crash": lambda: 1 / 0, "slow": lambda: turn.sleep(9), "slip": lambda: None}
        return actions.get(turn.text, lambda: "|".join(each.text for each in turn.history))()

    for words in ("crash", "slow", "slip", "refuse"):
        node = hasty_node if words == "slow" else app
        assert state(LocalCaller(node).send(words, context="c")) == "failed"
    assert text(LocalCaller(app).send("hi", context="c")) == "crash|slow|slip|refuse|My own words."


@pytest.mark.parametrize("ended_by", ["timeout", "cancel"])
def test_stuck_threads_are_counted_logged_and_capped(make_agent, caplog, ended_by):
    timeout = 0.2 if ended_by == "timeout" else 60
    app = make_agent(max_concurrent_tasks=2, task_timeout=timeout, lease_seconds=1)
    caller = LocalCaller(app)
    gate, client, begun = threading.Event(), app.test_client(), []
    app.skill(id="hang")(lambda turn: begun.append(turn.task_id) or str(gate.wait(60)))

    def strand_two_more(stuck):
        task_ids = [caller.start("hi") for _ in range(2)]
        eventually(lambda: len(begun) == stuck)
        if ended_by == "cancel":
            for task_id in task_ids:
                caller.cancel(task_id)
        eventually(
            lambda: f'Test Agent"}} {stuck}.0' in client.get("/metrics").text.split("\n")[-2]
        )

    strand_two_more(2)
    health = client.get("/health")
    assert (health.status_code, "2 stuck threads" in health.text) == (503, True)
    strand_two_more(4)
    assert client.post("/message:send", json=sending()).status_code == 503
    assert caplog.text.count("is still running") == 4
    gate.set()
    eventually(lambda: client.get("/health").status_code == 200)
    # On a busy machine even this skill may miss so short a time limit.
    eventually(lambda: state(caller.send("hi")) == "completed")


def test_a_queued_task_has_a_time_limit_that_can_be_set(make_agent):
    app = make_agent(max_concurrent_tasks=1, queue_timeout=0.2, lease_seconds=1)
    caller = LocalCaller(app)
    app.skill(id="slow")(lambda turn: turn.sleep(60))
    caller.start("hi")
    queued = caller.send("hi")
    assert state(queued) == "failed" and "A2A_QUEUE_TIMEOUT" in said(queued)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_deleted_store_gives_503_with_the_cause(make_agent, replaced):
    skip_on_windows("way to delete an open file")
    app = make_agent()
    app.skill(id="echo")(lambda turn: turn.text)
    LocalCaller(app).send("hi")
    Path("a2a-tasks.db").unlink()
    if replaced:
        Path("a2a-tasks.db").touch()
    client = app.test_client()
    for reply in (client.get("/health"), client.post("/message:send", json=sending())):
        assert (reply.status_code, "deleted or replaced" in reply.text) == (503, True)


def test_an_old_sqlite_stops_the_start_and_says_why(make_agent, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr("flask.Flask.run", lambda *arguments, **options: None)
    with pytest.raises(ValueError, match=r"needs 3\.35"):
        make_agent().run()


def test_a_finished_turn_is_freed_without_the_garbage_collector(make_agent):
    app, turns = make_agent(), []
    app.skill(id="note")(lambda turn: turns.append(weakref.ref(turn)) or "noted")
    gc.disable()
    try:
        LocalCaller(app).send("hi")
        eventually(lambda: turns[0]() is None)
    finally:
        gc.enable()


@pytest.mark.parametrize("ending", [InputRequired, Failed])
def test_an_authors_words_are_conversation_however_they_begin(make_agent, ending):
    app = make_agent()
    caller = LocalCaller(app)

    @app.skill
    def tutor(turn):
        if not turn.history:
            raise ending("TypeError: what does that mean?")
        return turn.history[-1].text

    context = caller.send("hi")["contextId"]
    assert text(caller.send("hi", context=context)) == "TypeError: what does that mean?"


@pytest.mark.parametrize("ended_by", ["answer", "Failed", "crash", "cancel"])
def test_memory_is_stored_only_while_its_task_waits(make_agent, ended_by):
    app = make_agent()
    caller = LocalCaller(app)

    @app.skill
    def keep(turn):
        if not turn.memory:
            turn.memory["password"] = "hunter2"
            raise InputRequired("Sure?")
        if turn.text == "answer":
            return "done"
        raise (Failed if turn.text == "Failed" else KeyError)("No.")

    task = caller.send("hi")
    assert "hunter2" in str(in_the_store("SELECT memory FROM tasks"))
    if ended_by == "cancel":
        caller.cancel(task["id"])
    else:
        caller.send(ended_by, task=task["id"])
    assert "hunter2" not in str(in_the_store("SELECT memory FROM tasks"))
