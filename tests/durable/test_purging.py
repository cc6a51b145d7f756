"""A2A_KEEP_TASKS: which tasks are purged, and what their callers are told."""

import signal
from pathlib import Path

import pytest

from support.deployments import STORES, deploy
from support.servers import eventually, skip_on_windows
from support.wire import Caller, LocalCaller, Refused


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    """The settings for a new store of each kind."""
    with deploy(request.param, tmp_path, servers=0) as lab:
        yield {"database_url": lab.postgresql.url} if lab.postgresql else {}


def test_the_oldest_finished_tasks_are_purged_and_never_an_unfinished_one(store, lab_agent):
    app, other_node = (lab_agent(keep_tasks=3, **store) for _ in range(2))
    caller = LocalCaller(app)
    assert other_node.test_client().get("/health").status_code == 200  # Now it purges too.
    kept = [caller.send("Hello", skill="greet")["id"], caller.start("never", skill="gated")]
    done = [caller.send(each, skill="end")["id"] for each in ["fail", "reject"] * 5]
    eventually(lambda: caller.call("ListTasks", {})["totalSize"] <= 5)
    listed = caller.call("ListTasks", {})["tasks"]
    assert {task["id"] for task in listed} == {*kept, *done[-3:]}
    assert 'state="failed"} 5.0' in app.test_client().get("/metrics").text


def test_one_users_tasks_purge_neither_anothers_task_nor_her_key(store, lab_agent):
    app = lab_agent(keep_tasks=3, tokens="ada:a,bo:b", lease_seconds=1, **store)
    ada = LocalCaller(app, headers={"X-API-Key": "a", "Idempotency-Key": "pay"})
    bo = LocalCaller(app, headers={"X-API-Key": "b"})
    paid = ada.send("0", skill="blocking")["id"]
    for _ in range(10):
        bo.send("hi")
    eventually(lambda: bo.call("ListTasks", {})["totalSize"] == 3)
    assert ada.send("0", skill="blocking")["id"] == paid
    assert Path("runs.txt").read_text().split() == [paid]


@pytest.mark.external
def test_a_subscriber_whose_task_is_purged_under_it_is_told_so(tmp_path):
    skip_on_windows("SIGSTOP")
    with deploy("sqlite", tmp_path, A2A_KEEP_TASKS=1) as lab:
        caller, stalled = Caller(lab.urls[0]), lab.servers[1]
        task_id = caller.send("Hello", skill="greet")["id"]
        events = Caller(stalled.url).subscribe(task_id)
        next(events)
        stalled.signal_group(signal.SIGSTOP)
        caller.cancel(task_id)
        caller.send("a newer task")
        eventually(lambda: "-32001" in caller.post("get", {"id": task_id}).text)
        stalled.signal_group(signal.SIGCONT)
        with pytest.raises(Refused, match="A2A_KEEP_TASKS"):
            list(events)
