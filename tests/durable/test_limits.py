"""Each limit refuses quickly, names itself, and lets go again."""

import http.client
import json
import threading
import uuid

import pytest
import requests

from support.deployments import CELERY, STORES, deploy
from support.servers import eventually, free_port, skip_on_windows
from support.wire import Caller, LocalCaller, Refused, said, state, text

MAX_BODY = 50_000


@pytest.fixture(scope="module", params=[*STORES, CELERY])
def lab(request, tmp_path_factory):
    limits = {
        "A2A_MAX_BODY_BYTES": MAX_BODY,
        "A2A_MAX_OUTPUT_BYTES": 5000,
        "A2A_MAX_CONCURRENT_TASKS": 2,
        "A2A_MAX_QUEUED_TASKS": 3,
        "A2A_MAX_STREAMS": 2,
        "A2A_MAX_WEBHOOKS": 2,
        "A2A_PUSH_HOSTS": "127.0.0.1",
    }
    with deploy(request.param, tmp_path_factory.mktemp("lab"), 1, 1, **limits) as lab:
        yield lab


@pytest.fixture
def caller(lab):
    return Caller(lab.urls[0])


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 413), (MAX_BODY, 413)])
def test_a_body_may_reach_its_limit_and_no_more(caller, chunked, excess, status):
    body = json.dumps(caller.params("hi")).encode().ljust(MAX_BODY + excess)
    reply = requests.post(f"{caller.url}/message:send", iter([body]) if chunked else body)
    assert reply.status_code == status
    assert (f"{MAX_BODY} bytes (A2A_MAX_BODY_BYTES)" in reply.text) == (status == 413)


@pytest.mark.parametrize("path", ["/", "/message:stream", "/a2a/stream", "/api/v1/tasks/send"])
def test_a_body_over_the_limit_is_refused_before_any_of_it_is_sent(caller, path):
    skip_on_windows("gunicorn")
    connection = http.client.HTTPConnection(caller.url.removeprefix("http://"), timeout=30)
    connection.request("POST", path, headers={"Content-Length": str(50 * 2**20)})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize("skill", ["repeat", "spell"])
def test_output_over_the_limit_fails_the_task(caller, skill):
    task = caller.send("x" * 6000, skill=skill)
    assert state(task) == "failed"
    assert "5000 bytes (A2A_MAX_OUTPUT_BYTES)" in said(task)
    assert len(text(task)) < 5000


def test_a_task_takes_only_so_many_webhooks(caller):
    hook = {"taskId": caller.send("hi")["id"], "url": f"http://127.0.0.1:{free_port()}"}
    for name in "aba":
        caller.call("CreateTaskPushNotificationConfig", hook | {"id": name})
    with pytest.raises(Refused, match="A2A_MAX_WEBHOOKS"):
        caller.call("CreateTaskPushNotificationConfig", hook | {"id": "c"})


def test_tasks_run_then_queue_then_are_refused_and_the_queue_drains(caller, lab):
    gate = lab.folder / str(uuid.uuid4())
    ids = [caller.start(gate.name, skill="gated") for _ in range(2)]
    eventually(lambda: [text(caller.get(each)) for each in ids] == ["A", "A"])
    ids += [caller.start(gate.name, skill="gated") for _ in range(3)]
    refused = caller.post("send", caller.params("hi", context=gate.name))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "A2A_MAX_QUEUED_TASKS" in refused.text
    assert caller.call("ListTasks", {"contextId": gate.name})["tasks"] == []
    assert [state(caller.get(each)) for each in ids] == ["working"] * 2 + ["submitted"] * 3
    gate.touch()
    eventually(lambda: [text(caller.get(each)) for each in ids] == ["AB"] * 5)


def hold_a_stream(caller, task_id):
    """An earlier stream may take a moment to give up its place."""
    return eventually(lambda: caller.post("subscribe", {"id": task_id}, stream=True))


def test_streams_are_counted_while_they_are_open(caller):
    for _ in range(3):
        assert "-32001" in caller.post("subscribe", {"id": "unknown"}).text
    task_id = caller.send("Hello", skill="greet")["id"]
    held = [hold_a_stream(caller, task_id) for _ in range(2)]
    refused = caller.post("stream", caller.params("hi"))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "A2A_MAX_STREAMS" in refused.text
    assert text(caller.send("a plain send")) == "a plain send"
    caller.cancel(task_id)
    assert all("CANCELED" in stream.text for stream in held)


@pytest.mark.external
def test_a_stream_whose_caller_hangs_up_gives_up_its_place(caller):
    task_id = caller.send("Hello", skill="greet")["id"]
    held = [hold_a_stream(caller, task_id) for _ in range(2)]
    held.pop().close()
    held.append(hold_a_stream(caller, task_id))
    caller.cancel(task_id)
    assert all("CANCELED" in stream.text for stream in held)


@pytest.mark.parametrize("skill", ["listening", "deaf"])
def test_a_task_out_of_time_fails_and_gives_up_its_slot(lab_agent, skill):
    app = lab_agent(task_timeout=1, max_concurrent_tasks=1, lease_seconds=1)
    caller, gate = LocalCaller(app), threading.Event()
    app.skill(id="listening")(lambda turn: turn.sleep(600))
    app.skill(id="deaf")(lambda turn: str(gate.wait(600)))
    task = caller.send("hi", skill=skill)
    assert state(task) == "failed"
    assert "1 seconds (A2A_TASK_TIMEOUT). Part of its work may be done" in said(task)
    assert text(caller.send("next")) == "next"
    gate.set()
