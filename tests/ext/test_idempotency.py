"""A send that repeats its Idempotency-Key gets the first one's task, and runs nothing again."""

import re
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from flask_a2a import InputRequired
from support.deployments import CELERY, POSTGRESQL, STORES, deploy
from support.replies import rpc, sending
from support.servers import eventually, slow
from support.wire import VERSIONS, Caller, LocalCaller, Refused, state, text

URI = "urn:flask-a2a:idempotency-key:1"
KEY = {"Idempotency-Key": "k"}


def keyed(url, version="1.0", key=None):
    return Caller(url, version, {"Idempotency-Key": key or str(uuid.uuid4())})


@pytest.fixture(scope="module", params=["sqlite", *slow("sqlite-gevent"), POSTGRESQL, CELERY])
def lab(request, tmp_path_factory):
    with deploy(request.param, tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.mark.parametrize("version", VERSIONS)
def test_a_repeat_on_another_node_gives_the_same_task(lab, version):
    key, name = str(uuid.uuid4()), {"task": "mine"} if version == "0.1" else {}
    before = len(lab.lines("runs.txt"))
    first, again = (
        keyed(url, version, key).send("0", skill="blocking", **name) for url in lab.urls
    )
    assert (again, text(again)) == (first, "awake")
    assert len(lab.lines("runs.txt")) == before + 1


def test_twins_sent_at_once_run_once(lab):
    before = len(lab.lines("runs.txt"))
    with ThreadPoolExecutor(8) as pool:
        for key in [str(uuid.uuid4()) for _ in range(10)]:
            callers = [keyed(url, key=key) for url in lab.urls * 4]
            tasks = list(pool.map(lambda each: each.send("0.01", skill="blocking"), callers))
            assert {(task["id"], text(task)) for task in tasks} == {(tasks[0]["id"], "awake")}
    assert len(lab.lines("runs.txt")) == before + 10


def test_twin_answers_are_taken_once(lab):
    with ThreadPoolExecutor(8) as pool:
        for key in [str(uuid.uuid4()) for _ in range(5)]:
            task_id = Caller(lab.urls[0]).send("Hello", skill="greet")["id"]
            callers = [keyed(url, key=key) for url in lab.urls * 4]
            for task in pool.map(lambda each, id=task_id: each.send("Ada", task=id), callers):
                assert (text(task), len(task["history"])) == ("Hello, Ada", 3)
    with pytest.raises(Refused, match="is completed"):
        keyed(lab.urls[0]).send("Ada", task=task_id)


def test_a_repeat_waits_or_streams_or_returns_at_once_as_it_asks(lab):
    gate = str(uuid.uuid4())
    first, second = (keyed(url, key=gate) for url in lab.urls)
    task_id = first.start(gate, skill="gated")
    eventually(lambda: text(first.get(task_id)) == "A")
    assert second.start(gate, skill="gated") == task_id
    events = second.stream(gate, skill="gated")
    opening = next(events)
    assert (opening["id"], state(opening), text(opening)) == (task_id, "working", "A")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(second.send, gate, skill="gated")
        assert wait([waiting], timeout=0.3).not_done
        (lab.folder / gate).touch()
        assert text(waiting.result()) == "AB"
    *chunks, last = events
    assert ("".join(map(text, chunks)), state(last)) == ("B", "completed")


def test_a_repeated_stream_of_a_finished_task_gives_the_task_and_a_last_status(lab):
    caller = keyed(lab.urls[0], "0.3")
    task = caller.send("word", skill="spell")
    whole, last = caller.stream("word", skill="spell")
    assert (whole, state(last), last["final"]) == (task, "completed", True)


@pytest.mark.external
@pytest.mark.parametrize("kind", STORES)
def test_a_key_outlasts_a_restart_and_goes_with_its_task(kind, tmp_path):
    with deploy(kind, tmp_path, servers=1, A2A_KEEP_TASKS=1) as lab:
        task = keyed(lab.urls[0], key="k").send("hi")
        lab.servers[0].stop()
        caller = keyed(lab.add_server().url, key="k")
        assert caller.send("hi") == task
        Caller(caller.url).send("newer")
        eventually(lambda: caller.call("ListTasks", {})["totalSize"] == 1)
        assert text(caller.send("another message")) == "another message"


@pytest.fixture
def counting(make_agent):
    """An agent whose skills count their runs, and a function that sends to it with a key."""
    app, runs = make_agent(tokens="ada:a,bo:b"), []

    @app.skill(input_modes=["*/*"])
    def note(turn):
        runs.append(turn.text)
        if turn.text == "ask":
            raise InputRequired("What?")
        return "noted"

    app.skill(id="direct", task=False)(note)

    def send(params, key="k", token="a"):
        headers = {"Idempotency-Key": key, "Authorization": f"Bearer {token}"}
        return rpc(app.test_client(), "SendMessage", params, headers=headers).json

    return app, send, runs


def message(**changes):
    parts = [{"text": "hi"}, {"data": {"a": 1, "b": 2}}]
    return {"message": {"messageId": "1", "role": "ROLE_USER", "parts": parts} | changes}


@pytest.mark.parametrize(
    "other",
    [
        message(parts=[{"text": "hi"}]),
        message(parts=[{"text": "hi"}, {"data": {"a": 1, "b": 3}}]),
        message(metadata={"a": 1}),
        message() | {"metadata": {"a": 1}},
        message(contextId="c"),
        message(taskId="t"),
    ],
)
def test_the_same_key_with_another_message_is_refused(counting, other):
    _, send, runs = counting
    send(message())
    error = send(other)["error"]
    assert (error["code"], len(runs)) == (-32602, 1)
    assert "'k' came with another message" in error["message"]


def test_the_same_message_may_be_written_another_way(counting):
    _, send, runs = counting
    first = send(message())
    reordered = [{"text": "hi"}, {"data": {"b": 2, "a": 1}}]
    assert send(message(messageId="2", parts=reordered, metadata={}), key='"k"') == first
    assert len(runs) == 1


def test_each_user_has_keys_of_their_own(counting):
    _, send, runs = counting
    ids = {send(message(), token=token)["result"]["task"]["id"] for token in "abab"}
    assert (len(ids), len(runs)) == (2, 2)


def test_a_key_whose_task_is_gone_is_free(counting):
    _, send, runs = counting
    send(sending("one"))
    with closing(sqlite3.connect("a2a-tasks.db", isolation_level=None)) as store:
        store.execute("DELETE FROM tasks")  # With no foreign keys on, as in SQLite's own shell.
    assert send(sending("two")) == send(sending("two"))
    assert runs == ["one", "two"]


def test_a_refused_send_does_not_use_up_its_key(counting):
    _, send, _ = counting
    assert "no skill" in send(sending(skill="nope"))["error"]["message"]
    assert text(send(sending())["result"]["task"]) == "noted"


def test_a_skill_without_a_task_ignores_the_key(counting):
    _, send, runs = counting
    send(sending("stored"))
    for words in ("one", "one", "two"):
        assert text(send(sending(words, skill="direct"))["result"]["message"]) == "noted"
    assert runs == ["stored", "one", "one", "two"]


@pytest.mark.parametrize("key", ["", '""', "k" * 256, "a\tb"])
def test_a_key_that_cannot_be_one_is_refused(counting, key):
    _, send, runs = counting
    assert "1 to 255 printable" in send(sending(), key=key)["error"]["message"]
    assert runs == []


def test_the_card_lists_the_skills_that_a_key_covers(counting):
    card = counting[0].test_client().get("/.well-known/agent-card.json").json
    [listed] = card["capabilities"]["extensions"]
    assert (listed["uri"], listed["params"]) == (URI, {"skills": ["note"], "everySkill": False})
    assert not listed.get("required")


OLD_MESSAGE = {"role": "user", "parts": [{"type": "text", "text": "ask"}]}
BARE_MESSAGE = {"role": "user", "content": {"type": "text", "text": "ask"}}
OLD_SEND = {"jsonrpc": "2.0", "id": 1, "method": "tasks/send"}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/a2a", BARE_MESSAGE),
        ("/stream", BARE_MESSAGE),
        ("/api/v1/tasks/send", {"message": OLD_MESSAGE}),
        (
            "/tasks/send",
            OLD_SEND | {"params": {"id": "a", "sessionId": "s", "message": OLD_MESSAGE}},
        ),
    ],
)
def test_a_route_that_makes_up_the_tasks_name_still_knows_a_repeat(counting, path, body):
    app, _, runs = counting
    for _ in range(2):
        reply = app.test_client().post(path, json=body, headers=KEY | {"Authorization": "Bearer a"})
        assert "another message" not in reply.text
        eventually(lambda: not app.mount.tasks.runner.running)
    assert runs == ["ask"]


def test_in_0_1_another_name_for_the_task_is_another_message(client):
    caller = LocalCaller(client.application, "0.1", KEY)
    caller.send("hi", task="one")
    with pytest.raises(Refused, match="another message"):
        caller.send("hi", task="two")


def test_a_repeated_stream_takes_one_slot(lab_client):
    client = lab_client(A2A_MAX_STREAMS=1)
    for _ in range(3):
        with client.post("/message:stream", json=sending(), headers=KEY) as reply:
            assert "TASK_STATE_COMPLETED" in reply.text


def test_a_repeat_on_python_a2as_stream_gives_the_whole_text(make_agent):
    app = make_agent()
    app.skill(id="spell")(lambda turn: iter(turn.text))
    body = {"role": "user", "content": {"type": "text", "text": "abc"}}
    for _ in range(2):
        with app.test_client().post("/stream", json=body, headers=KEY) as reply:
            assert "".join(re.findall(r'"content": "(.*?)"', reply.text)) == "abc"
