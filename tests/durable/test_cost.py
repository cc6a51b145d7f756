"""What a read costs, counted in the steps of SQLite's own engine so that no clock is involved."""

import threading
import time
import tracemalloc

import pytest

from flask_a2a import InputRequired
from flask_a2a.core.model import State
from flask_a2a.core.wire import WireObject, new_id, standard_base64
from flask_a2a.durable.appends import Append
from support.replies import events_of
from support.servers import eventually
from support.wire import LocalCaller, said, state, text


@pytest.fixture
def app(make_agent, monkeypatch):
    monkeypatch.setattr("flask_a2a.durable.background.Background.repeat", lambda *_, **__: None)
    app = make_agent()

    @app.skill
    def chunks(turn):
        yield from "x" * int(turn.text)
        if turn.metadata.get("ask"):
            raise InputRequired("More?")

    @app.skill
    def report(turn):
        for number in range(int(turn.text)):
            turn.progress(f"Step {number}")
        raise InputRequired("More?")

    return app


def send(app, words, **options):
    reply = LocalCaller(app).send(words, **options)
    eventually(lambda: not app.mount.tasks.runner.running)
    return reply


def steps_for(app, path):
    """The reply, and the work that the database did for it."""
    database, steps = app.mount.tasks.store.database, []
    database._connection.set_progress_handler(lambda: steps.append(1), 1)
    reply = app.test_client().get(path).json
    with database._lock:  # To do this while a summary is being saved would deadlock.
        database._connection.set_progress_handler(None, 1)
    return reply, len(steps)


def test_even_the_first_get_costs_the_same_for_ten_times_the_chunks(app):
    tasks = [send(app, count) for count in ("500", "5000")]
    (_, few), (got, many) = (steps_for(app, f"/tasks/{task['id']}") for task in tasks)
    assert (got, text(got)) == (tasks[1], "x" * 5000)
    assert many < 1.5 * few


@pytest.mark.external
def test_a_list_costs_the_same_for_ten_times_the_progress_lines(app):
    costs = []
    for count in ("150", "1500"):
        task = send(app, count, skill="report", context=count)
        page, cost = steps_for(app, f"/tasks?contextId={count}")
        assert (page["tasks"], said(task)) == ([task], "More?")
        costs.append(cost)
    assert costs[1] < 1.5 * costs[0]


def test_a_long_log_with_no_summary_gets_one_from_its_first_reader(app):
    task = send(app, "2500")
    app.mount.tasks.store.database.write(lambda execute: execute("DELETE FROM summaries"))
    first, slow = steps_for(app, f"/tasks/{task['id']}")
    eventually(lambda: app.mount.tasks.store.database.query("SELECT 1 FROM summaries"))
    second, quick = steps_for(app, f"/tasks/{task['id']}")
    assert first == second == task
    assert quick < slow / 20


def test_a_summary_is_followed_by_the_later_turns_and_leaves_the_log_whole(app):
    asked = send(app, "300", metadata={"ask": True})
    done = send(app, "3", task=asked["id"])
    client = app.test_client()
    assert (state(done), text(done), len(done["history"])) == ("completed", "x" * 303, 3)
    assert client.get(f"/tasks/{done['id']}").json == done
    assert client.get("/tasks?includeArtifacts=true").json["tasks"] == [done]
    [listed] = client.get("/tasks?historyLength=0").json["tasks"]
    assert listed.keys() == {"id", "contextId", "status"}
    replay = events_of(client.get(f"/a2a/v1/tasks/{done['id']}/stream"))
    assert [text(event) for event in replay].count("x") == 303


def test_a_list_does_not_read_the_files_of_a_long_task(app):
    @app.skill(input_modes=["*/*"])
    def attach(turn):
        yield turn.files[0]
        yield from "x" * 200
        yield turn.files[0]

    send(app, [{"raw": "AAAA" * 500_000}], skill="attach")
    tracemalloc.start()
    page = app.test_client().get("/tasks?historyLength=0").json
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert state(page["tasks"][0]) == "completed" and peak < 1_000_000


def test_a_read_does_not_wait_to_store_its_summary(app, monkeypatch):
    task, store, gate = send(app, "300"), app.mount.tasks.store, threading.Event()
    store.database.write(lambda execute: execute("DELETE FROM summaries"))
    ended = []
    monkeypatch.setattr(store.database, "write", lambda _: ended.append(gate.wait(30)))
    assert (app.test_client().get(f"/tasks/{task['id']}").json, ended) == (task, [])
    gate.set()
    assert eventually(lambda: ended) == [True]


def fill(app, count, state, context=None):
    store = app.mount.tasks.store
    logs = [store.new_log("", context or new_id(), "chunks", None) for _ in range(count)]
    store.commit([Append(log, [log.status_event(state)], after=0) for log in logs])


def test_a_list_by_state_costs_the_same_for_ten_times_the_tasks(app):
    def cost_of(query, total):
        page, cost = steps_for(app, f"/tasks?{query}")
        assert (page["totalSize"], len(page["tasks"])) == (total, min(total, 50))
        return cost

    def costs(completed):
        return [
            cost_of("status=TASK_STATE_COMPLETED", completed),
            cost_of("status=TASK_STATE_FAILED", 5),
            cost_of("status=TASK_STATE_COMPLETED&contextId=few", 2),
        ]

    fill(app, 5, State.FAILED, "few")
    fill(app, 3, State.INPUT_REQUIRED)
    fill(app, 2, State.COMPLETED, "few")
    fill(app, 300, State.COMPLETED)
    before = costs(completed=302)
    fill(app, 2700, State.COMPLETED)
    for few, many in zip(before, costs(completed=3002), strict=True):
        assert many < 1.5 * few


def test_chunks_after_a_summary_are_joined_to_those_in_it(make_agent):
    app, gate = make_agent(), threading.Event()

    @app.skill
    def talk(turn):
        turn.artifact_metadata["first"] = 1
        yield from "a" * 150
        gate.wait(60)
        turn.artifact_metadata["last"] = 2
        yield from "bb"
        gate.clear()
        gate.wait(60)

    caller = LocalCaller(app)
    task_id = caller.start("hi")
    eventually(lambda: text(caller.get(task_id)) == "a" * 150)
    eventually(lambda: app.mount.tasks.store.database.query("SELECT 1 FROM summaries"))
    gate.set()
    eventually(lambda: text(caller.get(task_id)) == "a" * 150 + "bb")
    eventually(lambda: gate.set() or not app.mount.tasks.runner.running)
    [artifact] = caller.get(task_id)["artifacts"]
    assert artifact["parts"] == [{"text": "a" * 150 + "bb"}]
    assert artifact["metadata"] == {"first": 1, "last": 2}


def test_a_file_that_is_already_in_standard_base64_is_not_copied():
    given = "AAAA" * 100 + "AA=="
    assert standard_base64(given) is given


def test_on_a_quiet_server_a_send_starts_no_thread_and_writes_each_event_once(
    make_agent, monkeypatch
):
    app, started, written = make_agent(), [], []
    app.skill(id="echo")(lambda turn: turn.text)
    send(app, "first")
    start, dump = threading.Thread.start, WireObject.model_dump_json
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(self) or start(self))
    monkeypatch.setattr(
        WireObject, "model_dump_json", lambda self, **how: written.append(self) or dump(self, **how)
    )
    for _ in range(3):
        time.sleep(0.1)
        send(app, "again")
    assert (started, len(written)) == ([], 3 * 5)
