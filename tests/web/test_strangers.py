"""Without credentials, a caller who is not local reaches only what it names by a long id."""

import re
import socket
import sys
import threading
import uuid
from contextlib import suppress

import grpc
import pytest
import requests
from a2a.types import a2a_pb2 as types
from flask import Flask

from flask_a2a import A2A
from flask_a2a.testing import connect
from support import grpc as over_grpc
from support.gunicorn import Gunicorn
from support.replies import events_of, rpc, sending
from support.servers import LAB, Process, eventually, free_port
from support.wire import Caller, said, state, text

PROXIED = {"X-Forwarded-For": "203.0.113.7"}
PUBLIC_URL = "https://agents.example"


@pytest.fixture
def app(client):
    return client.application


@pytest.fixture
def stranger(app):
    client = app.test_client()
    client.environ_base["REMOTE_ADDR"] = "203.0.113.7"
    return client


def send_0_1(client, words="hi", **options):
    return rpc(client, "tasks/send", sending(words, "0.1", **options)).json


def lists(url, **headers):
    return requests.get(f"{url}/tasks", headers=headers, timeout=30).status_code == 200


# Who is local.


@pytest.mark.parametrize(
    ("settings", "request_has", "is_local"),
    [
        ({}, {}, True),
        ({}, {"REMOTE_ADDR": "::1", "HTTP_HOST": "[::1]:8000"}, True),
        ({}, {"REMOTE_ADDR": "::ffff:127.0.0.1", "HTTP_HOST": "lab.localhost"}, True),
        ({"A2A_PUBLIC_URL": "http://localhost:8000"}, {}, True),
        ({"A2A_PUBLIC_URL": "http://[::1]"}, {}, True),
        ({"A2A_PUBLIC_URL": PUBLIC_URL}, {}, False),
        ({"A2A_GRPC_PUBLIC_ADDRESS": "grpc.example:443"}, {}, False),
        ({"A2A_TRUST_PROXY": "true"}, {}, False),
        ({}, {"REMOTE_ADDR": "192.168.1.7"}, False),
        ({}, {"REMOTE_ADDR": ""}, False),
        ({}, {"HTTP_HOST": "agents.example"}, False),
        ({}, {"SERVER_PROTOCOL": "HTTP/1.0"}, False),
        ({}, {"HTTP_FORWARDED": "for=127.0.0.1"}, False),
        ({}, {"HTTP_X_FORWARDED_PROTO": "https"}, False),
        ({}, {"HTTP_X_REAL_IP": "127.0.0.1"}, False),
        ({}, {"HTTP_VIA": "1.1 proxy"}, False),
    ],
)
def test_a_caller_is_local_only_if_nothing_says_otherwise(
    shared_client, settings, request_has, is_local
):
    reply = shared_client(**settings).get("/tasks", environ_overrides=request_has)
    assert reply.status_code == (200 if is_local else 403)
    assert is_local or "A2A_TOKENS" in reply.json["error"]["message"]


def test_callers_are_local_under_serve_and_flasks_server(lab, app, listen):
    for url in (lab, listen(app)):
        assert lists(url) and not lists(url, **PROXIED)


@pytest.mark.external
def test_callers_are_local_under_flask_run(tmp_path):
    port = free_port()
    flask_run = [sys.executable, "-m", "flask", "--app", LAB, "run", "--port", port]
    with Process(tmp_path, flask_run) as server:
        server.wait_until(lambda: "Running on" in server.log)
        assert lists(f"http://127.0.0.1:{port}")


def test_under_plain_gunicorn_nobody_is_local(tmp_path):
    with Gunicorn(tmp_path, "--pythonpath", LAB.parent, "lab_agent:app") as server:
        assert not lists(server.url, **{"User-Agent": "Werkzeug/3.1"})
        assert text(Caller(server.url).send("hi")) == "hi"


def test_in_a_host_app_nobody_is_local_but_connect_still_lists():
    agent, site = A2A("Support"), Flask(__name__)
    agent.skill(id="echo")(lambda turn: turn.text)
    agent.init_app(site, "/agent")
    assert site.test_client().get("/agent/tasks").status_code == 403
    with connect(site) as caller:
        task = caller.send("hi", context_id="demo")
        assert [each.id for each in caller.list()] == [task.id]


@pytest.mark.external
def test_in_a_host_app_nobody_is_local_under_serve_either(serve):
    assert not lists(serve(f"{LAB.with_name('hosted_agent.py')}:create_app()").url + "/agent")


def test_a_caller_with_credentials_is_no_stranger(lab_agent):
    client = lab_agent(tokens="ada:secret", public_url=PUBLIC_URL).test_client()
    client.environ_base["HTTP_X_API_KEY"] = "secret"
    asked = send_0_1(client, "Hello", skill="greet", task="task-001", context="demo")
    assert state(asked["result"]) == "input-required"
    assert client.get("/tasks").json["totalSize"] == 1


# What a stranger can do.


def test_a_stranger_lists_and_opens_one_context_by_its_id(stranger):
    other = stranger.post("/message:send", json=sending("another's")).json["task"]
    first = stranger.post("/message:send", json=sending("one")).json["task"]
    context = first["contextId"]
    second = stranger.post("/message:send", json=sending("two", context=context)).json["task"]
    listed = stranger.get(f"/tasks?contextId={context}").json
    assert {task["id"] for task in listed["tasks"]} == {first["id"], second["id"]}
    assert listed["totalSize"] == 2
    opened = stranger.get(f"/playground/conversation?id={first['id']}").json
    assert [task["id"] for task in opened["tasks"]] == [first["id"], second["id"]]
    assert text(stranger.get(f"/tasks/{other['id']}").json) == "another's"


@pytest.mark.parametrize("length", [1, 19, 20])
def test_a_name_that_a_stranger_chooses_has_twenty_characters(stranger, length):
    name = "n" * length
    replies = [
        rpc(stranger, "SendMessage", sending(context=name)),
        rpc(stranger, "SendMessage", sending(context=name, skill="direct")),
        rpc(stranger, "message/send", sending(version="0.3", context=name)),
        rpc(stranger, "tasks/send", sending(version="0.1", context=name)),
        rpc(stranger, "SendMessage", sending(), headers={"Idempotency-Key": f'"{name}"'}),
        rpc(stranger, "ListTasks", {"contextId": name}),
        stranger.get(f"/playground/conversation?id={name}"),
        stranger.get(f"/playground/running?id={name}"),
    ]
    assert ["Use a UUID" in reply.text for reply in replies] == [length < 20] * len(replies)


def test_two_strangers_who_send_task_001_each_get_their_own_answer(app, stranger):
    waiting = send_0_1(app.test_client(), "Secret", skill="greet", task="task-001")["result"]
    for words in ("one", "two"):
        task = send_0_1(stranger, words, task="task-001")["result"]
        assert (task["id"], state(task), text(task)) == ("task-001", "completed", words)
        assert task["sessionId"] != waiting["sessionId"]
    refusal = rpc(stranger, "tasks/get", {"id": "task-001"}).json["error"]
    assert refusal["code"] == -32001 and "Use a UUID" in refusal["message"]
    assert text(send_0_1(app.test_client(), "Ada", task="task-001")["result"]) == "Secret, Ada"


@pytest.mark.parametrize(("skill", "words"), [("greet", "Hello"), ("end", "auth")])
def test_a_task_with_a_short_id_fails_where_it_would_ask(stranger, skill, words):
    short = sending(words, "0.1", skill=skill, task="task-001")
    streamed = events_of(rpc(stranger, "tasks/sendSubscribe", short))[-1]["result"]
    for task in (rpc(stranger, "tasks/send", short).json["result"], streamed):
        assert (task["id"], state(task)) == ("task-001", "failed") and "UUID" in said(task)


def test_a_task_with_a_long_0_1_id_is_answered_by_it(stranger):
    name = str(uuid.uuid4())
    send_0_1(stranger, "Hello", skill="greet", task=name)
    assert text(send_0_1(stranger, "Ada", task=name)["result"]) == "Hello, Ada"


def test_agentles_caller_is_given_an_id_by_which_to_get_the_answer(stranger):
    sent = stranger.post("/api/v1/tasks/send", json=sending("hi", "0.1", task="task-001")).json

    def result():
        return stranger.post("/api/v1/tasks/get", json={"id": sent["id"]}).json["result"]

    eventually(lambda: result()["status"] == "COMPLETED")
    assert text(result()["history"][1]) == "hi"


def test_a_short_context_is_fine_beside_its_own_task_and_opens_no_other(app, stranger):
    local, name = app.test_client(), str(uuid.uuid4())
    local.post("/message:send", json=sending("Secret", context="demo"))
    asked = local.post("/message:send", json=sending("Hello", skill="greet", context="demo"))
    task_id = asked.json["task"]["id"]
    opened = stranger.get(f"/playground/conversation?id={task_id}").json
    assert [task["id"] for task in opened["tasks"]] == [task_id]
    assert stranger.get(f"/playground/conversation?id={task_id[-8:]}").status_code == 400
    answer = stranger.post("/message:send", json=sending("Ada", task=task_id, context="demo"))
    assert text(answer.json["task"]) == "Hello, Ada"

    send_0_1(local, "Hello", skill="greet", task=name, context="demo")
    assert text(send_0_1(stranger, "Bo", task=name, context="demo")["result"]) == "Hello, Bo"
    assert "error" in send_0_1(stranger, skill="describe", task=name, context="demo")


def test_a_stranger_is_not_shown_the_extended_skills(app, stranger):
    app.skill(id="hidden", extended=True)(lambda turn: "")
    assert "hidden" in app.test_client().get("/extendedAgentCard").text
    assert stranger.get("/extendedAgentCard").status_code == 403


def test_a_wrong_skill_is_told_only_the_public_ones(app):
    app.skill(id="hidden", extended=True)(lambda turn: "")
    refusal = app.test_client().post("/message:send", json=sending(skill="none")).text
    assert "one of: repeat, mirror" in refusal and "hidden" not in refusal


# gRPC.


@pytest.mark.external
def test_over_grpc_a_stranger_sends_and_gets_but_lists_nothing(serve):
    stub = over_grpc.stub_of(serve(LAB, *over_grpc.GRPC, A2A_PUBLIC_URL=PUBLIC_URL))
    task = stub.SendMessage(over_grpc.sending("hi")).task
    assert stub.GetTask(types.GetTaskRequest(id=task.id)).id == task.id
    assert stub.ListTasks(types.ListTasksRequest(context_id=task.context_id)).total_size == 1
    with over_grpc.refused("PERMISSION_DENIED", "PERMISSION_DENIED", "A2A_TOKENS"):
        stub.ListTasks(types.ListTasksRequest())
    with over_grpc.refused("INVALID_ARGUMENT", "INVALID_PARAMS", "Use a UUID"):
        stub.SendMessage(over_grpc.sending("hi", context_id="demo"))


def relay_from(source, listener, target):
    """Passes one connection on, from another address of the loopback network."""

    def copy(reader, writer):
        with suppress(OSError), reader:
            while data := reader.recv(2**16):
                writer.sendall(data)

    caller = listener.accept()[0]
    onward = socket.create_connection(target, source_address=(source, 0))
    threading.Thread(target=copy, args=[onward, caller], daemon=True).start()
    copy(caller, onward)


@pytest.mark.external
def test_over_grpc_the_peer_is_the_callers_whatever_it_claims(serve, tmp_path):
    (tmp_path / "peer_agent.py").write_text(
        "from flask_a2a import Agent\n"
        "app = Agent(__name__, 'Peer', auth_callback=lambda request: request.remote_addr)\n"
        "app.skill(id='peer')(lambda turn: turn.user)\n"
    )
    host, port = re.split(":", over_grpc.address_of(serve("peer_agent.py", *over_grpc.GRPC)))
    claims = [("x-bridge-peer", "127.0.0.1"), ("x-bridge-mark", "0"), ("x_bridge_mark", "0")]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relaying = ["127.0.0.7", listener, (host, int(port))]
        threading.Thread(target=relay_from, args=relaying, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with grpc.insecure_channel(address, over_grpc.OPTIONS) as channel:
            send = over_grpc.A2AServiceStub(channel).SendMessage
            assert over_grpc.text(send(over_grpc.sending(), metadata=claims)) == "127.0.0.7"
