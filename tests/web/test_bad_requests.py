"""A bad request gets an error that teaches, and stores nothing."""

import json
from pathlib import Path

import pytest

from support.replies import task_count
from support.servers import MAX_DEPTH
from support.wire import VERSIONS, Caller, LocalCaller

MESSAGE = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
MESSAGE_0_3 = {"messageId": "1", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}


@pytest.fixture
def client(shared_client):
    return shared_client(Path(__file__).with_name("picky_agent.py"))


def call(method, params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def sending(**changes):
    message = {name: value for name, value in (MESSAGE | changes).items() if value is not None}
    return call("SendMessage", {"message": message})


def nested(depth):
    """A request whose JSON nests exactly this deep."""
    value = "[" * (depth - 5) + "]" * (depth - 5)
    return sending(parts=[{"data": "VALUE"}]).replace('"VALUE"', value)


BAD = {
    "broken JSON": ('{"jsonrpc": ', -32700, "line 1 column 13"),
    "an empty body": ("", -32700, "not valid JSON"),
    "bytes that are no text": (b'"\xff"', -32700, "utf-8"),
    "NaN": (sending(parts=[{"data": float("nan")}]), -32700, "NaN"),
    "an overflowing number": ('{"a": 1e999}', -32700, "1e999"),
    "half an emoji": (sending(parts=[{"text": "\ud83d"}]), -32700, "surrogate"),
    "nesting past the limit": (nested(MAX_DEPTH + 1), -32700, f"limit of {MAX_DEPTH}"),
    "nesting past the stack": ("[" * 100_000, -32700, f"limit of {MAX_DEPTH}"),
    "a batch": (f"[{sending()}]", -32600, "one request at a time"),
    "a string": ('"hi"', -32600, "JSON object"),
    "an object as id": ('{"jsonrpc": "2.0", "id": {}, "method": "GetTask"}', -32600, '"id"'),
    "no jsonrpc": ('{"id": 1, "method": "GetTask"}', -32600, '"jsonrpc"'),
    "no method": ('{"jsonrpc": "2.0", "id": 1}', -32600, '"method"'),
    "a misspelt method": (call("sendMesage", {}), -32601, "'SendMessage'"),
    "a misspelt older method": (call("task/send", {}), -32601, "'tasks/send'"),
    "params as a list": (call("GetTask", []), -32602, "params must be a JSON object"),
    "no messageId": (sending(messageId=None), -32602, "message.messageId is required"),
    "no role": (sending(role=None), -32602, "message.role is required"),
    "an older role": (sending(role="user"), -32602, "ROLE_USER"),
    "the agent's role": (sending(role="ROLE_AGENT"), -32602, "message.role"),
    "no parts": (sending(parts=[]), -32602, "message.parts must not be empty"),
    "too many parts": (sending(parts=[{"text": "a"}] * 1001), -32602, "limit of 1000"),
    "an empty part": (sending(parts=[{}]), -32602, "message.parts[0] must hold"),
    "a 0.3 file in 1.0": (sending(parts=[{"kind": "file", "file": {"uri": "u"}}]), -32602, '"raw"'),
    "a number as text": (sending(parts=[{"text": 5}]), -32602, "message.parts[0].text"),
    "bad base64": (sending(parts=[{"raw": "é!"}]), -32602, "parts[0].raw must be the file's"),
    "snake_case": (sending(context_id=5), -32602, "message.context_id"),
    "no messageId in 0.3": (
        call("message/send", {"message": {"role": "user", "parts": MESSAGE_0_3["parts"]}}),
        -32602,
        "message.messageId is required",
    ),
    "bad base64 in 0.3": (
        call("message/send", {"message": MESSAGE_0_3 | {"parts": [{"file": {"bytes": "é"}}]}}),
        -32602,
        "message.parts[0].file.bytes",
    ),
    "no id in 0.1": (call("tasks/send", {"message": MESSAGE_0_3}), -32602, "id is required"),
    "a negative historyLength": (
        call("GetTask", {"id": "a", "historyLength": -1}),
        -32602,
        "historyLength",
    ),
    "an unknown skill": (sending(metadata={"skillId": "x"}), -32602, "repeat, look, read"),
    "a type that is not taken": (
        sending(parts=[{"raw": "aGk=", "mediaType": "audio/wav"}], metadata={"skillId": "look"}),
        -32005,
        "takes image/*",
    ),
    "a file for a skill that reads none": (
        sending(parts=[{"raw": "aGk=", "filename": "a.txt"}]),
        -32005,
        "text/plain, application/json",
    ),
}


@pytest.mark.parametrize(("body", "code", "hint"), BAD.values(), ids=BAD)
def test_a_bad_request_is_told_what_to_change(client, body, code, hint):
    before = task_count(client)
    reply = client.post("/", data=body, content_type="application/json")
    assert (reply.status_code, reply.json["error"]["code"]) == (200, code)
    assert hint in reply.json["error"]["message"]
    assert task_count(client) == before


@pytest.mark.parametrize("version", VERSIONS)
def test_the_params_that_a_refusal_suggests_work(client, version):
    caller = LocalCaller(client.application, version)
    advice = caller.post("send", {}).json["error"]["message"]
    suggested = json.loads(advice.split("send params like ")[1])
    assert "hello" in str(caller.call("send", suggested))


@pytest.mark.parametrize("path", ["/", "/tasks", "/tasks/", "/a2a/v1/tasks", "/a2a/v1/tasks/"])
@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_json_is_read_at_each_path_whatever_its_content_type(client, path, content_type):
    reply = client.post(path, data=sending(), content_type=content_type)
    assert reply.json["result"]["task"]["artifacts"][0]["parts"] == [{"text": "hi"}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_request_saved_by_a_windows_editor_is_read(client, encoding):
    assert "result" in client.post("/", data=sending().encode(encoding)).json


def test_nesting_at_the_limit_is_stored_and_comes_back(client):
    task_id = client.post("/", data=nested(MAX_DEPTH)).json["result"]["task"]["id"]
    stored = client.get(f"/tasks/{task_id}").json["history"][0]["parts"]
    assert stored == json.loads(nested(MAX_DEPTH))["params"]["message"]["parts"]


def test_a_0_3_text_part_in_a_1_0_call_is_read_and_not_dropped(client):
    reply = client.post("/", data=sending(parts=MESSAGE_0_3["parts"]))
    assert reply.json["result"]["task"]["artifacts"][0]["parts"] == [{"text": "hi"}]


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
def test_replies_are_readable_utf_8_with_line_separators_escaped(client, method):
    message = MESSAGE | {"parts": [{"text": "日本🙂\u2028\u0085"}]}
    reply = client.post("/", data=call(method, {"message": message}))
    assert "charset=utf-8" in reply.content_type
    assert "日本🙂\\u2028\\u0085" in reply.data.decode()


@pytest.mark.parametrize(
    ("file", "outcome"),
    [
        ({"raw": "77u/\naGk"}, "'text': 'hi'"),
        ({"raw": "//5oAGkA"}, "not UTF-8"),
        ({"url": "https://files.invalid/a.txt"}, "Send it inline"),
    ],
)
def test_a_text_file_is_read_or_the_task_says_why_not(client, file, outcome):
    body = sending(parts=[file | {"filename": "a.txt"}], metadata={"skillId": "read"})
    assert outcome in str(client.post("/", data=body).json["result"]["task"])


@pytest.mark.parametrize(
    ("method", "path", "status", "hint"),
    [
        ("GET", "/no", 404, "agent-card.json"),
        ("PUT", "/", 405, "agent-card.json"),
        ("GET", "/message:send", 405, "Did you mean POST /message:send?"),
        ("POST", "/message/send", 404, "Did you mean POST /message:send?"),
    ],
)
def test_a_wrong_route_gets_json_that_says_where_to_go(client, method, path, status, hint):
    reply = client.open(path, method=method)
    assert reply.status_code == status
    assert hint in reply.json["error"]["message"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_reply_repeats_the_calls_id(client, version):
    caller = Caller("", version)
    for call_id in (0, "", "abc"):
        for params in (caller.params("hi"), {}):
            body = caller.body("send", params) | {"id": call_id}
            assert client.post("/", json=body).json["id"] == call_id


@pytest.mark.parametrize("path", ["/", "/message:send", "/v1/message:send"])
def test_words_alone_as_a_body_are_shown_a_request_that_works(client, path):
    as_curl = {"content_type": "application/x-www-form-urlencoded"}
    advice = client.post(path, data="hi", **as_curl).json["error"]["message"]
    assert "COMPLETED" in client.post(path, data=advice.partition("looks like ")[2], **as_curl).text
