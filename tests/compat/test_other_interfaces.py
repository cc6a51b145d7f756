"""The routes that python-a2a, Agentle and PMOVES use, called as their tutorials call them."""

import json
import uuid
from contextlib import closing

import pytest
import requests
from simple_websocket import Client, ConnectionClosed, ConnectionError

from support.replies import events_of, rpc, sending
from support.servers import LAB, ROOT, Server, eventually, skip_on_windows, slow
from support.wire import Caller, state, text, unwrap


@pytest.fixture(scope="module", params=["root", *slow("prefix", "gevent")])
def server(request, tmp_path_factory):
    more = {"root": [], "prefix": [ROOT / "agents" / "echo_agent.py"], "gevent": ["--gevent"]}
    with Server(tmp_path_factory.mktemp("lab"), LAB, *more[request.param]) as server:
        server.url += "/lab" if request.param == "prefix" else ""
        yield server


@pytest.fixture
def client(shared_client):
    return shared_client()


# python-a2a. other_clients/ runs the library itself.


def message(words, skill=None, **more):
    content = {"type": "text", "text": words}
    return {"role": "user", "content": content, "metadata": {"skillId": skill}} | more


def outcome(client, sent, path="/a2a/tasks/send"):
    task_id = str(uuid.uuid4())
    reply = rpc(client, "tasks/send", {"id": task_id, "message": sent}, path)
    assert (reply.status_code, reply.json["result"]["id"]) == (200, task_id)
    [artifact] = reply.json["result"]["artifacts"]
    [part] = artifact["parts"]
    return part


@pytest.mark.parametrize(
    ("sent", "kind", "words"),
    [
        (message("hi"), "text", "hi"),
        (message("AB", "spell"), "text", "AB"),
        (message("hi", "direct"), "text", "Direct: hi"),
        (message("hi", "describe"), "text", '"in_request": false'),
        (message("hi", "greet"), "text", "Who are you?"),
        (message("fail", "end"), "error", "the author's words"),
        (message("reject", "direct"), "error", "Not that."),
        (message("hi", "nothing"), "error", "no skill 'nothing'"),
        (
            message("hi", content={"type": "function_call"}),
            "error",
            "content.type should be 'text'",
        ),
    ],
)
def test_every_outcome_is_one_text_or_error_for_python_a2a(client, sent, kind, words):
    bare = client.post("/a2a", json=sent | {"message_id": "m1"}).json
    assert (bare["role"], bare["parent_message_id"]) == ("agent", "m1")
    for content in (outcome(client, sent), outcome(client, sent, "/tasks/send"), bare["content"]):
        assert content["type"] == kind
        assert words in content["text" if kind == "text" else "message"]
    chunks = events_of(client.post("/stream", json=sent))
    assert words in "".join(chunk["content" if kind == "text" else "error"] for chunk in chunks)


def test_python_a2a_is_given_whole_parts_on_a_line_each_and_chunks_run_together(make_agent):
    app = make_agent()
    app.skill(id="stock")(lambda turn: iter(["Hel", "lo", ("Items: 1", "2 are out")]))
    client, whole = app.test_client(), "Hello\nItems: 1\n2 are out"
    chunks = events_of(client.post("/stream", json=message("hi")))
    assert "".join(chunk["content"] for chunk in chunks) == whole
    assert outcome(client, message("hi"))["text"] == whole


def test_a_caller_that_is_not_python_a2a_gets_an_ordinary_error_on_its_routes(client):
    reply = rpc(client, "tasks/send", {"id": "1", "message": {"role": "user"}}, "/tasks/send")
    assert (reply.json["id"], reply.json["error"]["code"]) == (7, -32602)


def test_a_conversation_id_takes_an_answer_to_its_question(client):
    said = [
        outcome(client, message(words, "greet", conversation_id="c"))["text"]
        for words in ("Hello", "Ada", "Hello")
    ]
    assert said == ["Who are you?", "Hello, Ada", "Who are you?"]


def test_the_metadata_message_is_special_on_python_a2as_routes_alone(client):
    metadata = client.get("/a2a/metadata").json
    assert (metadata["name"], metadata["url"]) == ("Lab Agent", "http://localhost/a2a")
    assert json.loads(outcome(client, message("__metadata__"))["text"]) == metadata
    [chunk] = events_of(client.post("/a2a/stream", json=message("__metadata__")))
    assert json.loads(chunk["content"]) == metadata
    elsewhere = rpc(client, "tasks/send", sending("__metadata__", "0.1"), "/tasks")
    assert text(elsewhere.json["result"]) == "__metadata__"


# Agentle.


def agentle(url, verb, **body):
    return requests.post(f"{url}/api/v1/tasks/{verb}", json=body, timeout=30)


def start(url, words, skill=None):
    sent = sending(words, "0.1", skill=skill)["message"]
    return agentle(url, "send", message=sent).json()["id"]


def poll(url, task_id, until=("COMPLETED", "FAILED")):
    def resting():
        result = agentle(url, "get", id=task_id).json()["result"]
        return result["status"] in until and result

    return eventually(resting)


@pytest.mark.parametrize(
    ("words", "skill", "answer", "error"),
    [
        ("Plan a trip to 東京", None, "Plan a trip to 東京", None),
        ("ABC", "spell", "ABC", None),
        ("Hello", "greet", "Who are you?", None),
        ("fail", "end", None, "the author's words"),
        ("reject", "end", None, "the author's words"),
        ("auth", "end", None, "the author's words"),
    ],
)
def test_an_agentle_poll_always_ends_in_an_answer_or_an_error(server, words, skill, answer, error):
    result = poll(server.url, start(server.url, words, skill))
    assert (result["status"], result["error"]) == ("FAILED" if error else "COMPLETED", error)
    said = [each["parts"][0]["text"] for each in result["history"]]
    assert said == ([words, answer] if answer else [words])


def test_an_agentle_question_is_answered_by_sending_its_id(server):
    task_id = start(server.url, "Hello", "greet")
    assert poll(server.url, task_id)["state"] == "input-required"
    agentle(server.url, "send", **sending("Ada", "0.1", task=task_id))
    assert text(poll(server.url, task_id)["history"][1]) == "Hello, Ada"


def test_an_agentle_send_returns_at_once_and_can_be_canceled(server):
    task_id = start(server.url, "never", "gated")
    poll(server.url, task_id, until=["RUNNING"])
    assert agentle(server.url, "cancel", id=task_id).json()["result"]["status"] == "CANCELED"


@pytest.mark.parametrize(
    ("verb", "body", "status", "hint"),
    [
        ("send", {}, 400, "message is required"),
        ("send", [], 400, "must be a JSON object"),
        ("get", {}, 400, "id is required"),
        ("cancel", {"id": "nothing"}, 404, "'nothing'"),
    ],
)
def test_a_bad_agentle_call_is_told_why(client, verb, body, status, hint):
    reply = client.post(f"/api/v1/tasks/{verb}", json=body)
    assert reply.status_code == status
    assert hint in reply.json["error"]["message"]


def notifications(url):
    address = f"{url.replace('http', 'ws', 1)}/api/v1/notifications"
    return closing(Client.connect(address))


def changes(socket, count):
    received = [json.loads(socket.receive(timeout=30)) for _ in range(count)]
    return [(change["id"], change["status"]) for change in received]


def test_the_websocket_tells_each_change_of_status_from_the_moment_it_connects(server):
    skip_on_windows("WebSocket under serve")
    Caller(server.url).send("before")
    with notifications(server.url) as socket:
        first = start(server.url, "hi")
        assert changes(socket, 3) == [(first, each) for each in ("PENDING", "RUNNING", "COMPLETED")]
        second = Caller(server.url).send("fail", skill="end")["id"]
        assert changes(socket, 3) == [(second, each) for each in ("PENDING", "RUNNING", "FAILED")]
    poll(server.url, start(server.url, "after"))
    assert "Traceback" not in server.log


def test_a_websocket_counts_as_a_stream_until_it_closes(serve):
    url = serve(LAB, "--workers", "1", A2A_MAX_STREAMS=1).url

    def stream():
        return requests.post(f"{url}/message:stream", json=sending(), timeout=30)

    with notifications(url) as socket:
        start(url, "hi")
        changes(socket, 1)
        assert stream().status_code == 503
        with pytest.raises((ConnectionClosed, ConnectionError)), notifications(url) as second:
            second.receive(timeout=30)
    eventually(lambda: stream().ok)


# PMOVES.


def replay(url, task_id):
    with requests.get(f"{url}/a2a/v1/tasks/{task_id}/stream", stream=True, timeout=30) as reply:
        assert reply.headers["Content-Type"].startswith("text/event-stream")
        for line in reply.iter_lines(chunk_size=None):
            if line.startswith(b"data: "):
                yield json.loads(line[6:])


@pytest.mark.parametrize("version", ["0.1", "0.3"])
def test_a_pmoves_stream_gives_every_event_while_a_task_runs_and_after(server, tmp_path, version):
    assert requests.get(f"{server.url}/a2a/health", timeout=30).json()["status"] == "ok"
    gate = tmp_path / "gate"
    task_id = Caller(f"{server.url}/a2a/v1/tasks", version).start(str(gate), skill="gated")
    live = []
    for event in replay(server.url, task_id):
        live.append(event)
        gate.touch()
    assert "".join(map(text, live)) == "AB"
    assert (state(live[0]), state(live[-1]), live[-1]["final"]) == ("submitted", "completed", True)
    assert live[0]["id" if version == "0.1" else "taskId"] == task_id
    assert list(replay(server.url, task_id)) == live


def test_a_pmoves_stream_is_in_a_version_that_the_agent_serves(lab_client):
    client = lab_client(A2A_VERSIONS="1.0")
    task_id = client.post("/message:send", json=sending()).json["task"]["id"]
    last = events_of(client.get(f"/a2a/v1/tasks/{task_id}/stream"))[-1]
    assert unwrap(last)["status"]["state"] == "TASK_STATE_COMPLETED"
    assert client.get("/a2a/v1/tasks/nothing/stream").status_code == 404


def test_the_stream_of_pmoves_passes_the_middleware_as_any_call_does(lab_client):
    client = lab_client()
    task_id, seen = client.post("/message:send", json=sending()).json["task"]["id"], []
    client.application.mount.wrap(
        client.application.mount.methods,
        lambda proceed, call: seen.append(call.method) or proceed(call),
    )
    assert "completed" in client.get(f"/a2a/v1/tasks/{task_id}/stream").text
    assert seen == ["SubscribeToTask"]
