"""What each release stored and queued, taken up by this code.

The releases come from the repository's history.
"""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import redis
import requests

from flask_a2a import File, discover
from support.deployments import STORES, connect, deploy
from support.model_server import ModelServer, calls, says
from support.receiver import Receiver
from support.releases import RELEASES, unpack
from support.replies import sending
from support.servers import LAB, Server, eventually
from support.wire import VERSIONS, Caller, Refused, context_of, state, text

pytestmark = pytest.mark.external

ALICE, BOB = ({"Authorization": f"Bearer {secret}"} for secret in ("a", "b"))
SETTINGS = {"A2A_TOKENS": "alice:a,bob:b", "A2A_PUSH_HOSTS": "127.0.0.1"}


@pytest.fixture(scope="module", params=RELEASES)
def released_server(request, tmp_path_factory):
    """Starts a release's `serve` on a deployment's store, by default with its own lab agent."""
    command, its_own = unpack(request.param, folder := tmp_path_factory.mktemp("release"))

    def start(lab, agent=folder / "tests" / "agents" / "lab_agent.py", **changes):
        return Server(lab.folder, agent, command=command, **lab.environment | changes | its_own)

    start.folder, start.release = folder, request.param
    return start


def completes(caller, task_id):
    eventually(lambda: state(caller.get(task_id)) == "completed")
    return caller.get(task_id)


def ended_tasks(url):
    """The metrics of tasks that have ended."""
    lines = requests.get(f"{url}/metrics", headers=ALICE).text.splitlines()
    return {line for line in lines if line.startswith(("a2a_tasks_total", "a2a_task_duration"))}


@pytest.mark.parametrize("kind", STORES)
def test_finished_and_waiting_tasks_open_whole(kind, tmp_path, released_server):
    def everything(url):
        callers = [Caller(url, version, ALICE) for version in VERSIONS]
        searches = [{}, {"status": "TASK_STATE_COMPLETED"}, {"contextId": "trip"}]
        return {
            "tasks": [caller.get(task["id"]) for caller in callers for task in tasks],
            "by alias": [callers[2].get(alias) for alias in ("my-task", "my-question")],
            "lists": [
                callers[0].call("ListTasks", search | {"includeArtifacts": True})
                for search in searches
            ],
            "bob's": Caller(url, headers=BOB).call("ListTasks", {}),
            "metrics": ended_tasks(url),
        }

    with deploy(kind, tmp_path, servers=0, **SETTINGS) as lab:
        with released_server(lab) as old:
            caller, oldest = Caller(old.url, headers=ALICE), Caller(old.url, "0.1", ALICE)
            parts = [{"text": "日本語"}, {"data": {"n": 1}}, {"raw": "AP8=", "filename": "a.bin"}]
            tasks = [
                caller.send("Hello", skill="greet"),
                caller.send("Paris", context="trip"),
                caller.send("chunks " * 100, skill="spell"),
                caller.send("hi", skill="mixed"),
                caller.send(parts, skill="mirror"),
                *(caller.send(way, skill="end") for way in ("auth", "reject", "fail", "crash")),
                caller.cancel(caller.send("Hi", skill="greet")["id"]),
            ]
            oldest.send("by name", task="my-task")
            oldest.send("Welcome", skill="greet", task="my-question")
            Caller(old.url, headers=BOB).send("private")
            before = everything(old.url)
        assert (before["lists"][0]["totalSize"], before["bob's"]["totalSize"]) == (12, 1)
        assert any('state="completed"} 6.0' in line for line in before["metrics"])

        url = lab.add_server().url
        assert everything(url) == before
        assert everything(lab.add_server().url) == before
        caller, oldest = Caller(url, headers=ALICE), Caller(url, "0.1", ALICE)
        assert text(caller.send("Ada", task=tasks[0]["id"])) == "Hello, Ada"
        assert text(oldest.send("Bo", task="my-question")) == "Welcome, Bo"
        [described] = caller.send("?", skill="describe", context="trip")["artifacts"][0]["parts"]
        assert [words for _, words in described["data"]["history"]] == ["Paris", "Paris"]
        assert any('state="completed"} 9.0' in line for line in ended_tasks(url))
        with pytest.raises(Refused, match="not found"):
            Caller(url, headers=BOB).get(tasks[1]["id"])
        assert "Traceback" not in lab.log


@pytest.mark.parametrize("kind", STORES)
def test_queued_tasks_run_and_webhooks_carry_on(kind, tmp_path, released_server):
    with Receiver() as receiver, deploy(kind, tmp_path, servers=0, **SETTINGS) as lab:

        def webhook(path):
            secret = {"scheme": "Bearer", "credentials": "s3cret"}
            config = {"url": receiver.url + path, "token": "t0ken", "authentication": secret}
            return {"configuration": {"taskPushNotificationConfig": config}}

        receiver.answer = lambda path: 503 if path == "/behind" else 204
        with released_server(lab, A2A_MAX_CONCURRENT_TASKS=1, A2A_LEASE_SECONDS=2) as old:
            caller = Caller(old.url, headers=ALICE)
            waiting = caller.send("Hello", skill="greet", **webhook("/up-to-date"))["id"]
            caller.send("hi", **webhook("/behind"))
            configs = caller.call("ListTaskPushNotificationConfigs", {"taskId": waiting})
            running, queued = (caller.start(each, skill="blocking") for each in ("600", "0"))
            receiver.wait_for("input-required", "/up-to-date")
            eventually(lambda: old.log.count("HTTP 503") >= 2 and running in lab.lines("runs.txt"))
            assert state(caller.get(queued)) == "submitted"
        receiver.posts.clear()
        receiver.headers.clear()
        receiver.answer = lambda path: 204

        caller = Caller(lab.add_server().url, headers=ALICE)
        assert text(completes(caller, queued)) == "awake"
        eventually(lambda: state(caller.get(running)) == "failed")
        assert lab.lines("runs.txt") == [running, queued]
        assert caller.call("ListTaskPushNotificationConfigs", {"taskId": waiting}) == configs
        caller.send("Ada", task=waiting)
        for path in ("/behind", "/up-to-date"):
            assert receiver.wait_for("completed", path) == ["submitted", "working", "completed"]
        names = ("Authorization", "X-A2A-Notification-Token")
        sent = {tuple(headers[name] for name in names) for headers in receiver.headers}
        assert sent == {("Bearer s3cret", "t0ken")}


@pytest.mark.parametrize("kind", STORES)
def test_nodes_that_start_together_migrate_the_store_once(
    kind, tmp_path, released_server, make_agent
):
    with deploy(kind, tmp_path, servers=0) as lab:
        with released_server(lab) as old:
            task = Caller(old.url).send("before", context="c")
            store = {"database_url": lab.postgresql.url} if lab.postgresql else {}
            nodes, ready = [make_agent("Lab Agent", **store) for _ in range(6)], Barrier(6)

            def note(turn):  # Under a key of its own, since a race for one key fails a task.
                return turn.context_memory.setdefault(turn.task_id, turn.text)

            def remember(node):
                node.skill(note)
                ready.wait()
                return node.test_client().post("/message:send", json=sending(context="c")).json

            with ThreadPoolExecutor(6) as pool:
                assert [text(reply["task"]) for reply in pool.map(remember, nodes)] == ["hi"] * 6
        assert nodes[0].test_client().get(f"/tasks/{task['id']}").json == task
        for node in nodes:
            node.close()


def test_a_booking_that_a_release_left_waiting_is_finished(released_server, tmp_path, serve):
    booking = released_server.folder / "agents" / "booking_agent.py"
    with deploy("sqlite", tmp_path, servers=0) as lab, released_server(lab, booking) as old:
        openings = ["I would like to stay in Tokyo", "Find me something for a week", "Hello"]
        city, nights, neither = map(Caller(old.url).send, openings)

    caller = Caller(serve("booking").url)
    assert "Tokyo for 2 nights" in text(caller.send("2", context=context_of(city)))
    assert "Tokyo for 3 nights" in text(caller.send("3", task=city["id"]))
    assert "Oslo for 7 nights" in text(caller.send("Oslo", task=nights["id"]))
    assert "Rome for 1 night" in text(caller.send("1 night in Rome", task=neither["id"]))


def test_a_job_that_the_release_queued_is_run_by_this_worker(tmp_path, released_server):
    # With so long a lease nothing is published again, so only the release's message can do it.
    with deploy("postgresql-celery", tmp_path, servers=0, workers=0, A2A_LEASE_SECONDS=600) as lab:
        with released_server(lab) as old:
            task_id = Caller(old.url).start("0", skill="blocking")
        broker = redis.from_url(lab.redis.url)
        [queue] = broker.keys("flask-a2a.*")
        assert broker.llen(queue) == 1

        lab.add_worker()
        eventually(lambda: lab.lines("woke.txt"))
        assert text(completes(Caller(lab.add_server().url), task_id)) == "awake"
        assert (lab.lines("runs.txt"), broker.llen(queue)) == ([task_id], 0)


SLIPPING = """
from flask_a2a import Agent, Failed, InputRequired

app = Agent(__name__, "Slipping")

@app.skill
def act(turn):
    if turn.text == "ask":
        turn.memory["secret"] = "hunter2"
        raise InputRequired("What?")
    if turn.text == "refuse":
        raise Failed("My own words.")
    turn.artifact_metadata = [1] if turn.text == "odd" else {}
    return 1 / 0 if turn.text == "crash" else "|".join(each.text for each in turn.history)
"""


@pytest.mark.parametrize("kind", STORES)
def test_the_migration_marks_notices_and_drops_spent_memory(kind, tmp_path, released_server):
    (agent := tmp_path / "slipping.py").write_text(SLIPPING)
    with deploy(kind, tmp_path, servers=0, agent=agent) as lab:
        with released_server(lab, agent) as old:
            caller = Caller(old.url)
            for words in ("crash", "refuse"):
                caller.send(words, context="c")
            caller.send("this", task=caller.send("ask")["id"])
            waiting = caller.send("ask")["id"]
            if released_server.release == RELEASES[0]:  # The next one refuses such metadata.
                odd = caller.start("odd")
                eventually(lambda: f"task={odd}" in old.log)

        caller = Caller(lab.add_server().url)
        assert text(caller.send("recall", context="c")) == "crash|refuse|My own words."
        with connect(lab) as store:
            rows = store.execute("SELECT id, memory FROM tasks").fetchall()
        assert [task_id for task_id, memory in rows if "hunter2" in memory] == [waiting]
        if released_server.release == RELEASES[0]:
            assert caller.get(odd)["artifacts"][0]["metadata"] == {"value": [1]}


def test_a_key_that_the_last_release_stored_still_holds(tmp_path, released_server):
    if released_server.release == RELEASES[0]:
        pytest.skip("This release has no Idempotency-Key.")
    parts = {"1.0": [{"raw": "AP8", "filename": "a"}, {"data": None}], "0.3": "hi", "0.1": "hi"}

    def send_each(url):
        callers = [Caller(url, version, {"Idempotency-Key": version}) for version in VERSIONS]
        names = {"0.1": {"task": "mine"}}
        return [
            each.send(parts[each.version], skill="mirror", **names.get(each.version, {}))
            for each in callers
        ]

    with deploy("sqlite", tmp_path, servers=0) as lab:
        with released_server(lab) as old:
            first = send_each(old.url)
        assert send_each(lab.add_server().url) == first


WAITING = """
import os
from flask_a2a import Agent, File, InputRequired, Team, Turn, discover
from flask_a2a.llm import Model

app = Agent(__name__, "Waiting")

@app.skill
def form(file: File, city: str, nights: int, rooms: int = 1) -> str:
    return f"{file.text} {city} {nights} {rooms}"

@app.skill
def own(turn: Turn, a: int, b: int) -> str:
    if not turn.history:
        raise InputRequired("Why?")
    return f"{a} {b} {turn.text}"

@app.skill
def relay(turn: Turn, greeting: str) -> str:
    child = discover(os.environ["CHILD"])
    first = child.ask(turn, "0", skill="blocking")
    return f"{first.text} {child.ask(turn, greeting, skill='greet').text}"

@app.skill
def chat(turn):
    def pay(order: str):
        with open("paid.txt", "a") as file:
            file.write(order + " ")
        return f"Paid {order}"

    def sign(turn: Turn):
        if turn.text != "Signed":
            raise InputRequired("Sign here.")
        return turn.text

    yield from Model().chat(turn, "Be kind.", [pay, sign, discover(os.environ["CHILD"])])
"""


@pytest.mark.parametrize("kind", STORES)
def test_forms_asks_and_tools_that_were_left_waiting_are_finished(
    kind, tmp_path, released_server, serve
):
    if released_server.release == RELEASES[0]:
        pytest.skip("This release has none of them.")
    (agent := tmp_path / "waiting.py").write_text(WAITING)
    child = discover(serve(LAB, A2A_DATABASE_URL="sqlite:///child.db").url)
    with ModelServer() as model:
        replies = {
            "Pay": calls(("pay", {"order": "A"})),
            "Remote": calls(("pay", {"order": "B"}), ("greet", {"text": "Hey"})),
            "Local": calls(("sign", {}), ("pay", {"order": "C"})),
        }
        model.answer = lambda prompt: replies.get(prompt) or says(prompt)
        settings = {"CHILD": child.url, "OPENAI_BASE_URL": model.url}
        with deploy(kind, tmp_path, servers=0, agent=agent, **settings) as lab:
            with released_server(lab, agent) as old:
                send = discover(old.url).send
                form = send("city=Oslo rooms=many", files=[File("Map", "a.txt")], skill="form")
                own = send("a=1 b=2", skill="own")
                relay, to_cancel = (send(words, skill="relay") for words in ("Hello", "Bye"))
                paid, remote, local = (send(prompt, skill="chat") for prompt in replies)
            started = len(child.list())

            new = discover(lab.add_server().url)
            assert new.send("3", task=new.send("2", task=form)).text == "Map Oslo 3 2"
            assert new.send("a: 5", task=own).text == "1 2 a: 5"
            assert new.send("Ada", task=relay).text == "awake Hello, Ada"
            assert new.send("Bo", task=remote).text == "Hey, Bo"
            assert model.conversations[-1] == ["Remote", "", "Paid B", "Hey, Bo"]
            assert new.send("Signed", task=local).text == "Paid C"
            new.send("Thanks", skill="chat", context_id=paid.context_id)
            assert model.conversations[-1] == ["Pay", "", "Paid A", "Paid A", "Thanks"]
            assert (lab.lines("paid.txt"), len(child.list())) == (["A", "B", "C"], started)
            new.cancel(to_cancel)
            eventually(lambda: child.list(state="canceled"))
            assert "Traceback" not in lab.log
