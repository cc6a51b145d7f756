"""The core alone. A test with `client` or `caller` also runs on the whole of `flask_a2a`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from flask import Flask

import flask_a2a
from flask_a2a import core
from support.replies import events_of, rpc, sending
from support.servers import LAB, eventually
from support.wire import LocalCaller, said, state, text, unwrap

SOURCE = LAB.with_name("core_agent.py").read_text()


def load(module):
    names = {"__name__": __name__}
    exec(SOURCE.replace("flask_a2a.core", module), names)
    return names["app"]


@pytest.fixture(params=["flask_a2a.core", "flask_a2a"])
def client(request):
    yield (app := load(request.param)).test_client()
    if request.param == "flask_a2a":
        app.close(grace_seconds=0)


@pytest.fixture
def caller(client):
    return LocalCaller(client.application)


@pytest.fixture
def alone():
    return load("flask_a2a.core").test_client()


def stream(reply):
    return [unwrap(event["result"]) for event in events_of(reply)]


def code(reply):
    return reply.json["error"]["code"]


def test_the_exceptions_are_the_very_classes_of_the_whole_package():
    for name in ("InputRequired", "AuthRequired", "Rejected", "Failed"):
        assert getattr(core, name) is getattr(flask_a2a, name)


def test_the_card_describes_the_skills_and_names_a_url_that_answers(client):
    card = client.get("/.well-known/agent-card.json").json
    assert (card["name"], card["capabilities"]["streaming"]) == ("Core Agent", True)
    echo = {"id": "echo", "name": "Echo", "description": "Repeats it.", "tags": ["echo"]}
    assert card["skills"][0] == echo | {"examples": ["hello a2a"]}
    url = card["supportedInterfaces"][0]["url"]
    assert text(LocalCaller(client.application, path=url).send("hi")) == "Echo: hi"


@pytest.mark.parametrize("path", ["/", "/tasks", "/tasks/"])
def test_a_send_gives_a_task_that_can_be_got_again(client, caller, path):
    task = LocalCaller(client.application, path=path).send("日本語 🙂")
    assert (state(task), text(task)) == ("completed", "Echo: 日本語 🙂")
    assert caller.get(task["id"]) == task
    assert "history" not in caller.get(task["id"], historyLength=0)


def test_a_stream_gives_progress_chunks_and_data_in_order(caller):
    task, *events = caller.stream("ab", skill="spell")
    shown = [(state(each) and said(each)) or state(each) or text(each) for each in events]
    assert shown == ["working", "Spelling", "a", "b", "", "", "completed"]
    letters, count = caller.get(task["id"])["artifacts"]
    assert (letters["parts"], count["parts"]) == ([{"text": "ab"}], [{"data": {"letters": 2}}])


def test_data_comes_back_equal(caller):
    value = [1, 2.0, 9007199254740993, None, {"snake_case": "x"}]
    [artifact] = caller.send([{"data": value}], skill="mirror")["artifacts"]
    assert repr(artifact["parts"]) == repr([{"data": {"got": value}}])


def test_a_question_is_answered_with_memory_kept_and_a_subscriber_sees_it(client, caller):
    asked = caller.send("Hello", skill="greet")
    assert (state(asked), said(asked)) == ("input-required", "Who are you?")
    subscription = rpc(client, "SubscribeToTask", {"id": asked["id"]})
    assert code(rpc(client, "SendMessage", sending(task=asked["id"], context="other"))) == -32602
    done = caller.send("Ada", task=asked["id"])
    assert [text(each) for each in done["history"]] == ["Hello", "Who are you?", "Ada"]
    seen = [state(each) or text(each) for each in stream(subscription)]
    assert seen == ["input-required", "submitted", "working", "Hello, Ada", "completed"]
    assert code(rpc(client, "SendMessage", sending(task=asked["id"]))) == -32004
    assert code(rpc(client, "SubscribeToTask", {"id": asked["id"]})) == -32004
    assert code(rpc(client, "CancelTask", {"id": asked["id"]})) == -32002


def test_of_many_answers_at_once_one_is_taken(caller):
    task_id, ready = caller.send("Hello", skill="greet")["id"], threading.Barrier(8)

    def answer(name):
        ready.wait()
        return caller.post("send", sending(name, task=task_id))

    with ThreadPoolExecutor(8) as pool:
        assert sum("result" in reply.json for reply in pool.map(answer, "abcdefgh")) == 1


def test_a_cancel_stops_the_skill_and_ends_its_stream(client, caller):
    task_id = caller.start("hi", skill="wait")
    eventually(lambda: text(caller.get(task_id)) == "A")
    subscription = rpc(client, "SubscribeToTask", {"id": task_id})
    canceled = caller.cancel(task_id)
    assert state(canceled) == state(stream(subscription)[-1]) == "canceled"
    eventually(lambda: client.application.config.get("STOPPED") == task_id)
    assert caller.cancel(task_id) == canceled


@pytest.mark.parametrize(
    ("way", "outcome"), [("auth", "auth-required"), ("reject", "rejected"), ("fail", "failed")]
)
def test_an_ending_gives_its_state_and_words_whatever_a_finished_task_remembers(
    caller, way, outcome
):
    task = caller.send(way, skill="end")
    assert (state(task), said(task)) == (outcome, "the author's words")


def test_a_crash_is_logged_and_its_text_is_not_shown(caller, caplog):
    task = caller.send("crash", skill="end")
    assert (state(task), task["id"] in said(task)) == ("failed", True)
    assert "author's words" in caplog.text and "author's words" not in str(task)


@pytest.mark.parametrize("value", ["none", "nan", "half an emoji"])
def test_a_value_that_cannot_be_sent_fails_its_task_and_leaves_it_readable(caller, value):
    task = caller.send(value, skill="wrong")
    assert (state(task), caller.get(task["id"])) == ("failed", task)


def test_a_task_that_gets_no_thread_fails_and_the_next_works(client, caller, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    rpc(client, "GetTask", {"id": "opens the store"})
    with monkeypatch.context() as exhausted:
        exhausted.setattr(threading.Thread, "start", refuse)
        tasks = [caller.send("hi") for _ in range(101)]  # More than it has slots.
        assert {state(task) for task in tasks} == {"failed"}
    assert text(caller.send("hi")) == "Echo: hi"


@pytest.mark.parametrize(
    ("method", "params", "expected", "hint"),
    [
        ("sendMessage", {}, -32601, "SendMessage"),
        ("SendMessage", {"message": {}}, -32602, "message.messageId is required"),
        ("SendMessage", sending(skill="fly"), -32602, "echo, spell"),
        ("SendMessage", sending([{"raw": "aGk="}]), -32005, "no files"),
        ("SendMessage", sending([{"data": float("inf")}]), -32700, "not a finite number"),
        ("GetTask", {"id": "nothing"}, -32001, "not found"),
        (
            "SendMessage",
            sending(configuration={"taskPushNotificationConfig": {"url": "http://127.0.0.1:9"}}),
            -32003,
            "otifications",
        ),
    ],
)
def test_a_refusal_says_what_is_wrong(client, method, params, expected, hint):
    error = rpc(client, method, params).json["error"]
    assert (error["code"], hint in error["message"]) == (expected, True)


def test_a_body_that_is_no_json_is_shown_a_request_that_works(client):
    advice = client.post("/", data="hi").json["error"]["message"]
    reply = client.post("/", data=advice.partition("looks like ")[2])
    assert text(reply.json["result"]["task"]) == "Echo: hello"


def test_it_lists_nothing_and_serves_one_version(alone):
    assert code(rpc(alone, "ListTasks", {})) == code(rpc(alone, "message/send", {})) == -32601
    assert code(rpc(alone, "SendMessage", sending(), headers={"A2A-Version": "0.3"})) == -32009
    assert alone.get("/tasks").status_code == 405


def test_it_keeps_every_waiting_task_and_the_newest_thousand_that_have_finished(alone):
    caller = LocalCaller(alone.application)
    waiting = caller.send("Hello", skill="greet")["id"]
    finished = [caller.send("hi")["id"] for _ in range(1001)]
    assert code(caller.post("get", {"id": finished[0]})) == -32001
    assert state(caller.get(finished[1])) == "completed"
    assert text(caller.send("Ada", task=waiting)) == "Hello, Ada"


@pytest.mark.parametrize(("size", "status"), [(4 * 2**20, 200), (4 * 2**20 + 1, 413)])
def test_it_limits_the_body(alone, size, status):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": sending()})
    assert alone.post("/", data=body.ljust(size)).status_code == status


@pytest.mark.parametrize(
    ("origin", "host", "peer", "status"),
    [
        ("http://localhost:5000", "localhost:5000", "127.0.0.1", 200),
        ("https://shop.example", "shop.example", "192.0.2.1", 200),
        ("https://other.example", "localhost:5000", "127.0.0.1", 403),
        ("http://localhost:5001", "localhost:5000", "127.0.0.1", 403),
        ("null", "localhost:5000", "127.0.0.1", 403),
        ("http://other.example:5000", "other.example:5000", "127.0.0.1", 403),
        ("http://other.example:5000", "other.example:5000", "::ffff:127.0.0.1", 403),
    ],
)
def test_it_refuses_the_pages_of_other_sites(alone, origin, host, peer, status):
    options = {"headers": {"Origin": origin, "Host": host}, "environ_base": {"REMOTE_ADDR": peer}}
    assert rpc(alone, "SendMessage", sending(), **options).status_code == status


@pytest.mark.parametrize("verb", ["GET", "OPTIONS"])
def test_the_pages_of_other_sites_may_read_the_card(client, verb):
    headers = {"Origin": "https://other.example", "Access-Control-Request-Method": "GET"}
    reply = client.open("/.well-known/agent-card.json", method=verb, headers=headers)
    assert reply.status_code < 300 and reply.headers["Access-Control-Allow-Origin"] == "*"
    assert "Access-Control-Allow-Credentials" not in reply.headers


def test_it_can_be_added_to_an_app_under_a_prefix():
    app, support = Flask(__name__), core.A2A("Support")
    support.skill(lambda turn: "Helped")
    support.init_app(app, "/support")
    card = app.test_client().get("/support/.well-known/agent-card.json").json
    assert card["supportedInterfaces"][0]["url"] == "http://localhost/support/"
    for path in ("/support/", "/support", "/support/tasks"):
        assert text(LocalCaller(app, path=path).send("hi")) == "Helped"
