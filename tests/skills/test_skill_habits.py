"""Ordinary Python inside a skill: threads, clean-up, and changing what it was given."""

import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from flask_a2a import InputRequired
from support.replies import rpc, sending
from support.servers import eventually, slow
from support.wire import LocalCaller, state, text


def test_progress_from_several_threads_at_once(make_agent):
    app = make_agent(lease_seconds=1)

    @app.skill
    def spread(turn):
        with ThreadPoolExecutor(8) as pool:
            return str(len(list(pool.map(turn.progress, range(400)))))

    assert text(LocalCaller(app).send("hi")) == "400"


def test_progress_after_the_turn_does_not_wake_a_waiting_task(make_agent):
    app, turns = make_agent(), []
    caller = LocalCaller(app)

    @app.skill
    def ask(turn):
        turns.append(turn)
        raise InputRequired("Which?")

    task = caller.send("hi")
    with suppress(BaseException):
        turns[0].progress("Late")
    assert state(caller.get(task["id"])) == "input-required"


def test_changing_the_data_changes_nothing_in_the_history(make_agent):
    app = make_agent()

    @app.skill
    def meddle(turn):
        turn.data["order"] = object()
        turn.message.parts.append(None)
        return turn.data.pop("city")

    task = LocalCaller(app).send([{"data": {"city": "Lima"}}])
    assert text(task) == "Lima"
    assert task["history"][0]["parts"] == [{"data": {"city": "Lima"}}]


@pytest.mark.parametrize("stopped_at", ["sleep", "yield"])
def test_a_clean_up_that_reports_progress_runs_to_its_end(make_agent, stopped_at):
    app, seen = make_agent(), []
    caller = LocalCaller(app)

    @app.skill
    def tidy(turn):
        try:
            seen.append("started")
            while True:
                (turn.sleep if stopped_at == "sleep" else time.sleep)(0.2)
                yield "."
        finally:
            turn.progress("Cleaning up")
            turn.sleep(0.01)
            seen.append("cleaned")

    task_id = caller.start("hi")
    eventually(lambda: seen)
    caller.cancel(task_id)
    eventually(lambda: "cleaned" in seen)
    assert state(caller.get(task_id)) == "canceled"


def test_a_context_variable_does_not_pass_to_the_next_task(make_agent):
    app, name = make_agent(), contextvars.ContextVar("name", default="nobody")

    @app.skill
    def swap(turn):
        before = name.get()
        name.set(turn.text)
        return before

    assert {text(LocalCaller(app).send(str(number))) for number in range(10)} == {"nobody"}


def test_a_stream_that_crashes_still_ends_its_artifact(make_agent):
    app = make_agent()

    @app.skill
    def stumble(turn):
        yield "A"
        raise KeyError

    *_, chunk, ending = (
        app.test_client().post("/message:stream", json=sending()).text.split("data:")
    )
    assert '"lastChunk":true' in chunk
    assert "TASK_STATE_FAILED" in ending


@pytest.mark.parametrize(
    ("mode", "part", "status"),
    [
        ("text/markdown", {"text": "# a", "mediaType": "text/markdown"}, 200),
        ("text/plain", {"text": "# a", "mediaType": "text/markdown"}, 200),
        ("application/geo+json", {"data": {}, "mediaType": "application/geo+json"}, 200),
        ("application/json", {"data": {}, "mediaType": "application/geo+json"}, 200),
        ("text/markdown", {"text": "a,b", "mediaType": "text/csv"}, 400),
    ],
)
def test_a_part_is_taken_by_its_own_type_or_by_its_kind(make_agent, mode, part, status):
    app = make_agent()
    app.skill(id="take", input_modes=[mode])(lambda turn: "Taken")
    assert app.test_client().post("/message:send", json=sending([part])).status_code == status


def test_an_authors_route_wins_over_the_agents_own(make_agent):
    app = make_agent()
    app.skill(id="repeat")(lambda turn: turn.text)
    app.get("/", endpoint="front")(lambda: "Mine")
    app.get("/health", endpoint="well")(lambda: ("Unwell", 503))
    client = app.test_client()
    assert client.get("/").text == "Mine"
    assert (client.get("/health").status_code, client.get("/a2a/health").status_code) == (503, 200)
    assert text(rpc(client, "SendMessage", sending("hi")).json["result"]["task"]) == "hi"


def test_a_direct_answer_that_is_cut_off_by_a_stop_says_so(make_agent):
    app, started = make_agent(task_timeout=8), threading.Event()
    app.skill(id="slow", task=False)(lambda turn: started.set() or turn.sleep(60))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(app.test_client().post, "/message:send", json=sending())
        assert started.wait(30)
        app.close(grace_seconds=0)
        assert "The server shut down" in reply.result().text


@pytest.mark.parametrize("count", [60, *slow(200)])
def test_a_queue_drains_with_one_claim_for_each_task(make_agent, monkeypatch, count):
    app, gate, lost_claims = make_agent(max_concurrent_tasks=20), threading.Event(), []
    caller = LocalCaller(app)
    app.skill(id="gated")(lambda turn: str(gate.wait(30)))
    store = app.mount.tasks.store
    commit = store.commit

    def counting(appends, *arguments, **keywords):
        commit(appends, *arguments, **keywords)
        lost_claims.extend(each for each in appends if not each.seq)

    monkeypatch.setattr(store, "commit", counting)
    for _ in range(count):
        caller.start("hi")
    gate.set()
    completed = {"status": "TASK_STATE_COMPLETED", "pageSize": 1}
    eventually(lambda: caller.call("ListTasks", completed)["totalSize"] == count)
    assert lost_claims == []
