"""`turn.context_memory`, on each kind of store."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from flask_a2a import Failed, InputRequired
from support.deployments import STORES
from support.replies import sending
from support.servers import eventually
from support.services import PostgreSQL
from support.wire import said, state, text


@pytest.fixture(scope="module", params=STORES)
def store(request):
    with ExitStack() as stack:
        is_sqlite = request.param == "sqlite"
        yield {} if is_sqlite else {"database_url": stack.enter_context(PostgreSQL()).url}


@pytest.fixture
def notes(make_agent, store, request):
    def make(**settings):
        app = make_agent(request.node.name, tokens="ada:a,bo:b", **store, **settings)
        app.gate, app.waiting = threading.Event(), []

        @app.skill
        def note(turn):
            """Takes {"set": {…}, "drop": key, "then": how to end}."""
            asked = turn.data
            turn.context_memory.update(asked.get("set", {}))
            turn.context_memory.pop(asked.get("drop"), None)
            if asked.get("then") == "wait":
                app.waiting.append(turn.task_id)
                app.gate.wait(30)
            if ending := {"ask": InputRequired, "fail": Failed, "crash": KeyError}.get(
                asked.get("then")
            ):
                raise ending("Words")
            return json.dumps(turn.context_memory)

        return app

    return make


def send(app, context="c", token="a", options=(), **asked):
    params = sending([{"data": asked}], context=context, **dict(options))
    reply = app.test_client().post("/message:send", json=params, headers={"X-API-Key": token})
    return reply.json["task"]


def remembered(app, **where):
    return json.loads(text(send(app, **where)))


def test_it_belongs_to_one_users_context_on_every_node(notes):
    app = notes()
    send(app, set={"name": "Ada\0", "old": 1})
    send(app, drop="old")
    assert remembered(notes()) == {"name": "Ada\0"}
    assert remembered(app, context="other") == remembered(app, token="b") == {}


def test_it_is_saved_with_the_last_status_but_not_after_a_crash_or_a_cancel(notes):
    app = notes()
    for ending in ("ask", "fail", "crash"):
        send(app, set={ending: 1}, then=ending)
    at_once = {"configuration": {"returnImmediately": True}}
    task = send(app, set={"cancel": 1}, then="wait", options=at_once)
    eventually(lambda: app.waiting)
    app.test_client().post(f"/tasks/{task['id']}:cancel", headers={"X-API-Key": "a"})
    app.gate.set()
    app.close()
    assert remembered(app) == {"ask": 1, "fail": 1}


def test_tasks_at_once_keep_each_others_keys(notes):
    app = notes()
    send(app, set={"untouched": 0})
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(send, app, set={"slow": 1}, then="wait")
        eventually(lambda: app.waiting)
        send(app, set={"quick": 1, "untouched": 1})
        app.gate.set()
        slow.result()
    assert remembered(app) == {"untouched": 1, "slow": 1, "quick": 1}


@pytest.mark.parametrize("slow_change", [{"set": {"n": 2}}, {"set": {"n": 1}}, {"drop": "n"}])
@pytest.mark.parametrize("quick_change", [{"set": {"n": 1}}, {"drop": "n"}])
def test_of_two_tasks_that_change_one_key_the_later_fails(notes, slow_change, quick_change):
    app = notes()
    send(app, set={"n": 0})
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(send, app, then="wait", **slow_change)
        eventually(lambda: app.waiting)
        left = remembered(app, **quick_change)
        app.gate.set()
    assert state(slow.result()) == "failed" and "was not saved" in said(slow.result())
    assert remembered(app) == left


def test_each_task_that_appends_and_completes_leaves_its_item(make_agent, store):
    app, all_have_read = make_agent(**store), threading.Barrier(5)

    @app.skill
    def append(turn):
        items = turn.context_memory.setdefault("items", [])
        if turn.data:
            all_have_read.wait(30)
            items.append(turn.data["item"])
        yield from json.dumps(items)

    with ThreadPoolExecutor(5) as pool:
        tasks = list(pool.map(lambda item: send(app, item=item), range(5)))
    assert remembered(app) == [at for at, task in enumerate(tasks) if state(task) == "completed"]
    assert sorted(map(state, tasks)) == ["completed", *["failed"] * 4]


def test_it_is_purged_with_the_contexts_last_task(notes):
    app = notes(keep_tasks=1, lease_seconds=1)
    send(app, set={"gone": 1})
    send(app, context="kept", set={"stays": 1})
    send(app, context="kept")
    listing = {"path": "/tasks", "headers": {"X-API-Key": "a"}}
    eventually(lambda: app.test_client().get(**listing).json["totalSize"] == 1)
    assert (remembered(app), remembered(app, context="kept")) == ({}, {"stays": 1})


def test_a_value_that_is_not_json_fails_the_task(make_agent):
    app = make_agent()
    app.skill(id="slip")(lambda turn: turn.context_memory.update(a={1}) or "done")
    task = send(app)
    assert state(task) == "failed" and "turn.context_memory must hold JSON" in said(task)


def test_it_can_be_assigned_whole(make_agent):
    app = make_agent()

    @app.skill
    def note(turn):
        if turn.data:
            turn.context_memory = turn.data
        return json.dumps(turn.context_memory)

    send(app, a=1)
    assert remembered(app) == {"a": 1}
