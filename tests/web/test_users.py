"""To one user, another's tasks, contexts, aliases and webhooks do not exist."""

import json
import uuid

import pytest
import requests
import simple_websocket

from support.deployments import STORES, deploy
from support.servers import eventually, skip_on_windows
from support.services import PASSWORD
from support.wire import VERSIONS, Caller, Refused, context_of, data, state, text

ALICE, BOB = {"Authorization": "Bearer alices-secret"}, {"X-API-Key": "bobs-secret"}


@pytest.fixture(scope="module", params=STORES)
def lab(request, tmp_path_factory):
    settings = {"A2A_TOKENS": "alice:alices-secret,bob:bobs-secret", "A2A_PUSH_HOSTS": "127.0.0.1"}
    with deploy(request.param, tmp_path_factory.mktemp("lab"), servers=1, **settings) as lab:
        yield lab


@pytest.fixture(params=VERSIONS)
def alice(request, lab):
    return Caller(lab.urls[0], request.param, ALICE)


@pytest.fixture
def bob(alice):
    return Caller(alice.url, alice.version, BOB)


def webhook_calls(version, task_id, closed_port):
    """The method and params of each operation on a task's webhooks. The first sets one."""
    hook = {"id": "hook", "url": f"http://127.0.0.1:{closed_port}"}
    if version == "1.0":
        ids = {"taskId": task_id, "id": "hook"}
        verbs = {"Create": hook | ids, "Get": ids, "Delete": ids}
        calls = {f"{verb}TaskPushNotificationConfig": params for verb, params in verbs.items()}
        return calls | {"ListTaskPushNotificationConfigs": ids}
    if version == "0.3":
        ids = {"id": task_id, "pushNotificationConfigId": "hook"}
        verbs = {"set": {"taskId": task_id, "pushNotificationConfig": hook}}
        verbs |= {"get": ids, "list": ids, "delete": ids}
        return {f"tasks/pushNotificationConfig/{verb}": params for verb, params in verbs.items()}
    verbs = {"set": {"id": task_id, "pushNotificationConfig": hook}, "get": {"id": task_id}}
    return {f"tasks/pushNotification/{verb}": params for verb, params in verbs.items()}


def test_anothers_task_is_refused_in_the_same_words_as_one_that_never_was(alice, bob, closed_port):
    def refusals(task_id):
        calls = {name: {"id": task_id} for name in ("get", "cancel", "subscribe")}
        calls |= webhook_calls(bob.version, task_id, closed_port)
        if bob.version != "0.1":
            calls["send"] = bob.params("Bob", task=task_id)
        return [bob.post(*call).text.replace(task_id, "ID") for call in calls.items()]

    asked = alice.send("Hello", skill="greet")
    alice.call(*next(iter(webhook_calls(alice.version, asked["id"], closed_port).items())))
    told = refusals(asked["id"])
    assert all("-32001" in each for each in told)
    assert told == refusals(str(uuid.uuid4()))
    assert alice.get(asked["id"]) == asked


@pytest.mark.parametrize(
    "call",
    [
        "GET /tasks/ID",
        "POST /tasks/ID:cancel",
        "GET /tasks/ID:subscribe",
        "GET /tasks/ID/pushNotificationConfigs",
        "GET /v1/tasks/ID",
        "POST /v1/tasks/ID:cancel",
        "GET /v1/tasks/ID:subscribe",
        "GET /v1/tasks/ID/pushNotificationConfigs",
        "GET /a2a/v1/tasks/ID/stream",
        "POST /api/v1/tasks/get",
        "POST /api/v1/tasks/cancel",
        "POST /a2a/tasks/get",
        "POST /tasks/cancel",
    ],
)
def test_the_other_bindings_keep_users_apart_too(lab, call):
    task_id = Caller(lab.urls[0], headers=ALICE).send("Hello", skill="greet")["id"]
    method, path = call.replace("ID", task_id).split()
    body = {"jsonrpc": "2.0", "id": task_id, "method": "tasks/get", "params": {"id": task_id}}
    options = {"json": body if method == "POST" else None, "stream": True}
    for headers, hidden in ((BOB, True), (ALICE, False)):
        with requests.request(method, lab.urls[0] + path, headers=headers, **options) as reply:
            assert (b"TASK_NOT_FOUND" in next(reply.iter_lines(chunk_size=None))) == hidden


def test_a_context_of_the_same_name_holds_nothing_of_anothers(alice, bob):
    context = context_of(alice.send("private"))
    seen = data(bob.send("hi", skill="describe", context=context))
    assert (seen["user"], seen["history"]) == ("bob", [])
    for query in ({"contextId": context}, {}):
        page = Caller(bob.url, headers=BOB).call("ListTasks", query | {"pageSize": 100})
        assert "private" not in str(page)
        assert page["totalSize"] == len(page["tasks"]) > 0


def test_two_users_may_each_have_a_task_of_the_same_name(lab):
    alice, bob = (Caller(lab.urls[0], "0.1", headers) for headers in (ALICE, BOB))
    alice.send("Hello", skill="greet", task="same")
    assert text(bob.send("Bob", task="same")) == "Bob"
    assert text(alice.send("Ada", task="same")) == "Hello, Ada"
    assert text(bob.get("same")) == "Bob"


def test_the_websocket_tells_only_of_its_own_users_tasks(lab):
    skip_on_windows("WebSocket under serve")
    url = f"{lab.urls[0].replace('http', 'ws')}/api/v1/notifications"
    socket, heard = simple_websocket.Client.connect(url, headers=BOB), []

    def hears():
        for name, headers in (("alices", ALICE), ("bobs", BOB)):
            Caller(lab.urls[0], "0.1", headers).send("hi", task=name)
        heard.extend(iter(lambda: socket.receive(timeout=0.2), None))
        return len(heard) > 6

    eventually(hears)
    socket.close()
    assert {json.loads(each)["id"] for each in heard} == {"bobs"}


def test_no_secret_reaches_the_log(lab, closed_port):
    alice = Caller(lab.urls[0], headers=ALICE)
    hook = {
        "url": f"http://127.0.0.1:{closed_port}/path-secret?key=query-secret",
        "token": "hook-secret",
        "authentication": {"scheme": "Bearer", "credentials": "credential-secret"},
    }
    task = alice.send("crash", skill="end", configuration={"taskPushNotificationConfig": hook})
    assert state(task) == "failed"
    with pytest.raises(Refused):
        Caller(alice.url, headers={"X-API-Key": "mistyped-secret"}).send("hi")
    # gunicorn itself refuses this one.
    requests.get(alice.url, headers={"Authorization Bearer malformed-secret": "x"})
    eventually(lambda: f"A webhook of task {task['id']}" in lab.log)
    assert "-secret" not in lab.log
    assert PASSWORD not in lab.log
