"""A2A 1.0 over HTTP+JSON."""

import json

import pytest

from support.replies import events_of, rpc, sending, task_count
from support.servers import eventually
from support.wire import state, text, unwrap

A2A_JSON = "application/a2a+json"


@pytest.fixture
def client(shared_client):
    return shared_client()


def send(client, *words, **options):
    return client.post("/message:send", json=sending(*words, **options)).json["task"]


def test_a_task_reads_the_same_over_rest_and_json_rpc(client):
    task = send(client, "héllo 世界")
    assert (state(task), text(task)) == ("completed", "héllo 世界")
    assert client.get(f"/tasks/{task['id']}").json == task
    assert rpc(client, "GetTask", {"id": task["id"]}).json["result"] == task
    assert "history" not in client.get(f"/tasks/{task['id']}?historyLength=0").json


def test_a_stream_is_the_task_and_then_its_updates_with_no_envelope(client):
    events = events_of(client.post("/message:stream", json=sending("ABC", skill="spell")))
    assert list(events[0]) == ["task"]
    assert "".join(text(unwrap(event)) for event in events) == "ABC"
    assert state(events[-1]["statusUpdate"]) == "completed"


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(("prefix", "spelled"), [("", "canceled"), ("/v1", "cancelled")])
def test_a_subscriber_sees_a_cancel_which_0_3_spells_with_two_ls(client, method, prefix, spelled):
    path = f"{prefix}/tasks/{send(client, skill='greet')['id']}"
    subscription = client.open(f"{path}:subscribe", method=method)
    assert state(client.post(f"{path}:cancel").json) == spelled
    states = [state(unwrap(event)) for event in events_of(subscription)]
    assert states == ["input-required", spelled]


def test_an_error_in_mid_stream_is_an_event_named_error(lab_client):
    client = lab_client()
    subscription = client.get(f"/tasks/{send(client, skill='greet')['id']}:subscribe")
    client.application.close(grace_seconds=0)
    name, data = subscription.text.strip().split("\n")[-2:]
    assert name == "event: error"
    assert json.loads(data.removeprefix("data: "))["error"]["status"] == "UNAVAILABLE"


def test_the_path_wins_over_the_body_and_the_query(client):
    named, other = (send(client, skill="greet")["id"] for _ in range(2))
    assert client.post(f"/tasks/{named}:cancel?id={other}", json={"id": other}).json["id"] == named
    assert state(client.get(f"/tasks/{other}").json) == "input-required"


def test_a_send_can_return_at_once(client, tmp_path):
    task = send(client, "gate", skill="gated", configuration={"returnImmediately": True})
    assert state(task) == "submitted"
    (tmp_path / "gate").touch()
    eventually(lambda: text(client.get(f"/tasks/{task['id']}").json) == "AB")


IMAGE = sending([{"raw": "aGk=", "mediaType": "image/png"}])
REFUSALS = [
    ("GET /tasks/nothing", None, 404, "NOT_FOUND", "TASK_NOT_FOUND"),
    ("POST /tasks/nothing:subscribe", None, 404, "NOT_FOUND", "TASK_NOT_FOUND"),
    ("POST /tasks/DONE:cancel", None, 400, "FAILED_PRECONDITION", "TASK_NOT_CANCELABLE"),
    ("GET /tasks/DONE:subscribe", None, 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"),
    ("GET /extendedAgentCard", None, 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"),
    ("GET /tasks?A2A-Version=99.0", None, 400, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"),
    ("GET /tasks/DONE?historyLength=-1", None, 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
    ("POST /message:send", IMAGE, 400, "INVALID_ARGUMENT", "CONTENT_TYPE_NOT_SUPPORTED"),
    ("POST /message:send", [], 400, "INVALID_ARGUMENT", "INVALID_REQUEST"),
    ("POST /message:stream", {}, 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
]


@pytest.mark.parametrize(("call", "body", "code", "status", "reason"), REFUSALS)
def test_a_refusal_is_a_google_rpc_status(client, call, body, code, status, reason):
    method, path = call.replace("DONE", send(client)["id"]).split()
    reply = client.open(path, method=method, json=body)
    error = reply.json["error"]
    assert (reply.status_code, error["code"], error["status"]) == (code, code, status)
    kind = "type.googleapis.com/google.rpc.ErrorInfo"
    assert error["details"] == [{"@type": kind, "reason": reason, "domain": "a2a-protocol.org"}]


@pytest.mark.parametrize(
    ("headers", "answered_as"),
    [
        ({}, "application/json"),
        ({"Content-Type": "application/x-www-form-urlencoded"}, "application/json"),
        ({"Content-Type": "application/json; charset=utf-8"}, "application/json"),
        ({"Content-Type": A2A_JSON}, A2A_JSON),
        ({"Accept": A2A_JSON}, A2A_JSON),
    ],
)
def test_the_protocols_own_media_type_goes_to_those_who_use_it(client, headers, answered_as):
    reply = client.post("/message:send", data=json.dumps(sending()), headers=headers)
    assert (reply.mimetype, text(reply.json["task"])) == (answered_as, "hi")
    assert client.get("/tasks/nothing", headers=headers).mimetype == answered_as


@pytest.mark.parametrize("body", ["hello", json.dumps(sending())], ids=["text", "json"])
def test_a_body_labelled_as_another_type_is_told_the_right_label(client, body):
    before = task_count(client)
    reply = client.post("/message:send", data=body, content_type="text/plain")
    assert reply.status_code == 415
    assert "Content-Type: application/" in reply.json["error"]["message"]
    assert task_count(client) == before
