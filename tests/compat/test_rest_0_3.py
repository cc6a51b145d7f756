"""A2A 0.3 over HTTP+JSON, whose bodies are the JSON form of that version's proto."""

import base64

import pytest

from support.receiver import Receiver
from support.replies import events_of, task_count
from support.wire import Caller, LocalCaller, state, text, unwrap

SDK = {"User-Agent": "python-httpx/0.28.1"}
WAITING = {"blocking": True}


@pytest.fixture
def client(shared_client):
    return shared_client()


def sending(*content, skill="repeat", configuration=None, **fields):
    message = {"messageId": "1", "role": "ROLE_USER", "content": list(content) or [{"text": "hi"}]}
    message |= {"metadata": {"skillId": skill}, **fields}
    return {"message": message} | (
        {} if configuration is None else {"configuration": configuration}
    )


def send(client, *content, headers=None, **options):
    reply = client.post("/v1/message:send", json=sending(*content, **options), headers=headers)
    assert reply.status_code == 200, reply.text
    return unwrap(reply.json)


def encoded(content, times):
    for _ in range(times):
        content = base64.b64encode(content)
    return content.decode()


def test_a_task_is_written_as_the_proto_has_it(client):
    link = {"fileWithUri": "urn:example:a", "mimeType": "text/plain", "name": "a.txt"}
    content = [{"text": "hi"}, {"data": {"data": {"content": [1]}}}, {"file": link}]
    task = send(client, *content, skill="mirror", referenceTaskIds=["earlier"])
    ids = {"taskId": task["id"], "contextId": task["contextId"]}
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"
    assert task["history"] == [sending(*content, skill="mirror")["message"] | ids]
    mirrored = [content[0], {"data": {"data": {"got": {"content": [1]}}}}, content[2]]
    assert task["artifacts"][0]["parts"] == mirrored
    assert client.get(f"/v1/tasks/{task['id']}").json == task


def test_the_protos_own_names_numbers_and_empty_values_are_read(client):
    message = {"message_id": "1", "role": 1, "task_id": "", "content": [{"text": "hi"}]}
    task = client.post("/v1/message:send", json={"request": message}).json["task"]
    assert (text(task), task["history"][0]["role"]) == ("hi", "ROLE_USER")


def test_a_stream_marks_its_last_event_as_final(client):
    body = sending({"text": "AB"}, skill="spell")
    events = events_of(client.post("/v1/message:stream", json=body))
    assert list(events[0]) == ["task"]
    assert "".join(text(unwrap(event)) for event in events) == "AB"
    updates = [event["statusUpdate"] for event in events if "statusUpdate" in event]
    assert [(state(each), each["final"]) for each in updates] == [
        ("working", False),
        ("completed", True),
    ]


@pytest.mark.parametrize(
    ("configuration", "reached"),
    [
        (None, "completed"),
        ({"blocking": True}, "completed"),
        ({"blocking": False}, "submitted"),
        ({}, "submitted"),
    ],
)
def test_a_send_with_a_configuration_waits_only_if_it_is_blocking(client, configuration, reached):
    assert state(send(client, configuration=configuration)) == reached


@pytest.mark.parametrize(("length", "kept"), [(0, 2), (1, 1)])
def test_a_history_length_of_0_is_no_limit(client, length, kept):
    task = send(client, skill="greet", configuration={"blocking": True, "historyLength": length})
    fetched = client.get(f"/v1/tasks/{task['id']}?historyLength={length}").json
    assert len(task["history"]) == len(fetched["history"]) == kept


BINARY, LIKE_BASE64 = b"\x00\xff", b"1234"
ONCE, TWICE = {"X-File-Base64": "once"}, {"X-File-Base64": "Twice"}


@pytest.mark.parametrize(
    ("headers", "configuration", "times", "contents"),
    [
        ({}, None, 1, [BINARY, b"hello world", b"word\n", b""]),
        (SDK, None, 1, [BINARY, b"hello world", b""]),
        (SDK, WAITING, 2, [BINARY, LIKE_BASE64, b""]),
        (TWICE, None, 2, [BINARY, LIKE_BASE64, b""]),
        (SDK | ONCE, WAITING, 1, [BINARY, LIKE_BASE64, b""]),
    ],
)
def test_a_file_is_in_base64_twice_only_for_those_who_need_that(
    client, headers, configuration, times, contents
):
    for content in contents:
        part = {"file": {"fileWithBytes": (raw := encoded(content, times))}}
        task = send(client, part, skill="mirror", headers=headers, configuration=configuration)
        assert task["artifacts"][0]["parts"][-1]["file"]["fileWithBytes"] == raw
        stored = client.get(f"/tasks/{task['id']}").json["history"][0]["parts"][0]
        assert stored["raw"] == encoded(content, 1)


@pytest.mark.parametrize(
    ("headers", "configuration", "raw"),
    [
        pytest.param(SDK, WAITING, encoded(b"hello world", 1), id="a script that uses httpx"),
        pytest.param(SDK, None, encoded(LIKE_BASE64, 1), id="its file that looks like base64"),
        pytest.param({}, WAITING, encoded(BINARY, 2), id="the SDK under another name"),
        pytest.param(TWICE, None, encoded(BINARY, 1), id="a header that is wrong"),
    ],
)
def test_a_file_that_may_be_misread_is_refused(client, headers, configuration, raw):
    body = sending({"file": {"fileWithBytes": raw}}, skill="mirror", configuration=configuration)
    before = task_count(client)
    reply = client.post("/v1/message:send", json=body, headers=headers)
    assert reply.status_code == 400
    assert "X-File-Base64" in reply.json["error"]["message"]
    assert task_count(client) == before


def test_the_inner_base64_may_have_line_breaks_if_the_header_says_twice(client):
    part = {"file": {"fileWithBytes": encoded(base64.encodebytes(BINARY * 99), 1)}}
    task = send(client, part, skill="mirror", headers=TWICE)
    assert task["artifacts"][0]["parts"][-1]["file"]["fileWithBytes"] == encoded(BINARY * 99, 2)


def test_an_idempotency_key_holds_across_bindings_and_encodings_of_a_file(client):
    key, parts = {"Idempotency-Key": "k"}, [{"raw": encoded(BINARY, 1)}]
    message = {"messageId": "2", "role": "ROLE_USER", "metadata": {"skillId": "mirror"}}
    body = {"message": message | {"parts": parts}}
    first = client.post("/message:send", json=body, headers=key).json["task"]
    for headers, times in (ONCE, 1), (TWICE, 2):
        part = {"file": {"fileWithBytes": encoded(BINARY, times)}}
        assert send(client, part, skill="mirror", headers=key | headers)["id"] == first["id"]


def test_a_list_is_an_array_of_tasks_with_the_newest_first(lab_client):
    client = lab_client()
    assert client.get("/v1/tasks").json == []
    first, second = send(client, skill="greet"), send(client, skill="greet")
    assert client.get("/v1/tasks").json == [second, first]
    canceled = client.post(f"/v1/tasks/{first['id']}:cancel").json
    assert client.get("/v1/tasks?status=TASK_STATE_CANCELLED").json == [canceled]


HOOK = {"url": "http://127.0.0.1:9/hook"}  # It is set on a task that has ended, so it never fires.
UNSET = {"id": "", "authentication": {}}


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("", {"config": {"pushNotificationConfig": HOOK | {"id": "a"}}}),
        ("", {"configId": "a", "config": {"pushNotificationConfig": HOOK}}),
        ("", {"config_id": "a", "config": {"push_notification_config": HOOK | UNSET}}),
        ("?configId=a", {"pushNotificationConfig": HOOK}),
        ("", {"name": "tasks/t/pushNotificationConfigs/a", "pushNotificationConfig": HOOK}),
    ],
)
def test_a_push_config_is_a_named_resource_wherever_its_id_was_given(shared_client, query, body):
    client = shared_client(A2A_PUSH_HOSTS="127.0.0.1")
    configs = f"tasks/{send(client)['id']}/pushNotificationConfigs"
    expected = {"name": f"{configs}/a", "pushNotificationConfig": HOOK | {"id": "a"}}
    assert client.post(f"/v1/{configs}{query}", json=body).json == expected
    assert client.get(f"/v1/{configs}/a").json == expected
    assert client.get(f"/v1/{configs}").json == {"configs": [expected]}
    assert client.delete(f"/v1/{configs}/a").json == {}
    assert client.get(f"/v1/{configs}").json == {"configs": []}


def test_a_webhook_outlasts_a_restart_and_is_posted_the_task_of_0_3(lab_client):
    with Receiver() as receiver:
        before = lab_client(A2A_PUSH_HOSTS="127.0.0.1")
        task = send(before, skill="greet")
        config = {"pushNotificationConfig": {"url": f"{receiver.url}/hook", "token": "t0ken"}}
        path = f"/v1/tasks/{task['id']}/pushNotificationConfigs"
        assert before.post(path, json={"config": config}).status_code == 200
        before.application.close(grace_seconds=0)
        after = lab_client(A2A_PUSH_HOSTS="127.0.0.1")
        done = LocalCaller(after.application, "0.3").send("Ada", task=task["id"])
        assert receiver.wait_for("completed") == ["submitted", "working", "completed"]
    assert receiver.posts["/hook"][-1] == done
    assert receiver.headers[-1]["X-A2A-Notification-Token"] == "t0ken"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (Caller("", "0.3").params("hi"), "message.content is required"),
        (sending({"data": {"a": 1}}), 'content[0].data must hold an object under a second "data"'),
        (sending({"file": {"bytes": "aGk="}}), 'exactly one of "fileWithBytes" and "fileWithUri"'),
        (sending({"file": {"fileWithBytes": "!"}}), "fileWithBytes must be the file's bytes"),
        (sending({"raw": "aGk="}), 'content[0] must hold exactly one of "text"'),
        ([], "must be a JSON object"),
    ],
)
def test_a_body_in_another_shape_is_told_the_cause_and_the_right_shape(client, body, cause):
    before = task_count(client)
    reply = client.post("/v1/message:send", json=body)
    assert reply.status_code == 400
    assert cause in reply.json["error"]["message"]
    assert '"content": [{"text": "hello"}]' in reply.json["error"]["message"]
    assert task_count(client) == before


def test_an_unknown_file_encoding_is_refused(client):
    reply = client.post("/v1/message:send", json=sending(), headers={"X-File-Base64": "2"})
    assert "once or twice" in reply.json["error"]["message"]


@pytest.mark.parametrize("way", ["0.3 rest", "0.3", "0.1"])
def test_output_modes_references_and_extensions_reach_the_operation(lab_client, way):
    client = lab_client()
    calls, modes = [], {"acceptedOutputModes": ["text/csv"]}
    client.application.mount.wrap(
        client.application.mount.methods, lambda proceed, call: calls.append(call) or proceed(call)
    )
    about = {"referenceTaskIds": ["earlier"], "extensions": ["urn:example:tone"]}
    if way == "0.3 rest":
        send(client, configuration=modes, **about)
    else:
        caller = LocalCaller(client.application, way)
        params = caller.params("hi") | (modes if way == "0.1" else {"configuration": modes})
        params["message"] |= about
        caller.post("send", params)
    [call] = calls
    assert call.params.configuration.accepted_output_modes == ["text/csv"]
    assert about.items() <= call.params.message.to_wire().items()
