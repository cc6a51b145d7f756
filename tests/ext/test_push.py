"""Push notifications: the config operations, and delivery to a real receiver on loopback."""

import time

import pytest

from support.deployments import CELERY, PGBOUNCER, POSTGRESQL, deploy
from support.receiver import Receiver
from support.replies import rpc, sending, task_count
from support.servers import LAB, eventually, slow
from support.wire import VERSIONS, Caller, Refused, text, unwrap

SET = {
    "1.0": "CreateTaskPushNotificationConfig",
    "0.3": "tasks/pushNotificationConfig/set",
    "0.1": "tasks/pushNotification/set",
}


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(
    scope="module", params=["sqlite", *slow("sqlite-gevent"), POSTGRESQL, CELERY, PGBOUNCER]
)
def lab(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("push")
    with deploy(request.param, folder, A2A_PUSH_HOSTS="127.0.0.1") as deployment:
        yield deployment


@pytest.fixture
def client(lab_client):
    return lab_client(A2A_PUSH_HOSTS="127.0.0.1")


def config(version, url):
    scheme = {"scheme": "Bearer"} if version == "1.0" else {"schemes": ["Bearer"]}
    return {"url": url, "token": "t0ken", "authentication": scheme | {"credentials": "s3cret"}}


def in_send(version, url):
    """What a send adds to its params to bring a webhook with it."""
    if version == "0.1":
        return {"pushNotification": config(version, url)}
    name = "taskPushNotificationConfig" if version == "1.0" else "pushNotificationConfig"
    return {"configuration": {name: config(version, url)}}


def to_set(version, task_id, url):
    if version == "1.0":
        return {"taskId": task_id} | config(version, url)
    return {"taskId" if version == "0.3" else "id": task_id} | {
        "pushNotificationConfig": config(version, url)
    }


def send(client, url=None, **options):
    webhook = in_send("1.0", url) if url else {}
    return client.post("/message:send", json=sending(**options, **webhook)).json["task"]["id"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_webhook_in_a_plain_send_fires_in_its_version_with_its_credentials(
    lab, receiver, version
):
    caller = Caller(lab.urls[0], version)
    task = caller.send("ABC", skill="spell", **in_send(version, f"{receiver.url}/hook"))
    assert receiver.wait_for("completed") == ["submitted", "working", "completed"]
    posts = receiver.posts["/hook"]
    if version == "1.0":
        assert {unwrap(post)["taskId"] for post in posts} == {task["id"]}
        assert "".join(text(unwrap(post)) for post in posts) == "ABC"
    else:
        assert [text(post) for post in posts] == ["", "", "ABC"]
        assert posts[-1] == task
    names = ("Authorization", "X-A2A-Notification-Token", "Content-Type")
    media_type = "application/a2a+json" if version == "1.0" else "application/json"
    sent = {tuple(headers[name] for name in names) for headers in receiver.headers}
    assert sent == {("Bearer s3cret", "t0ken", media_type)}


def test_webhooks_of_each_version_on_one_task_get_what_follows_in_their_own(lab, receiver):
    task_id = Caller(lab.urls[0]).send("Hello", skill="greet")["id"]
    for version, method in SET.items():
        params = to_set(version, task_id, f"{receiver.url}/{version}")
        params.get("pushNotificationConfig", params)["id"] = version
        reply = Caller(lab.urls[1], version).call(method, params)
        assert "t0ken" in str(reply)
        assert "s3cret" not in str(reply)
    Caller(lab.urls[0]).send("Ada", task=task_id)
    for version, field in {"1.0": "statusUpdate", "0.3": "kind", "0.1": "sessionId"}.items():
        states = receiver.wait_for("completed", f"/{version}")
        assert states == ["submitted", "working", "completed"]
        assert field in receiver.posts[f"/{version}"][-1]


def test_a_failed_post_is_tried_again_before_the_next(lab, receiver):
    statuses, times = iter([204, 500, 404]), []
    receiver.answer = lambda path: times.append(time.monotonic()) or next(statuses, 204)
    Caller(lab.urls[0]).send("hi", **in_send("1.0", f"{receiver.url}/hook"))
    assert receiver.wait_for("completed") == ["submitted", *["working"] * 3, "completed"]
    assert times[2] - times[1] >= 0.5
    assert times[3] - times[2] >= 1


def test_a_webhook_repeated_with_each_message_fires_once(client, receiver):
    url = f"{receiver.url}/hook"
    task_id = send(client, url, task=send(client, url, skill="greet"))
    assert receiver.wait_for("completed").count("submitted") == 2
    assert len(client.get(f"/tasks/{task_id}/pushNotificationConfigs").json["configs"]) == 1


@pytest.mark.parametrize("fault", ["redirect", *slow("silence")])
def test_retries_are_bounded_and_follow_no_redirect(client, receiver, monkeypatch, caplog, fault):
    monkeypatch.setattr("flask_a2a.ext.webhooks.delivery.RETRY_WAITS", (0.01, 0.01))
    if fault == "silence":
        monkeypatch.setattr("flask_a2a.ext.webhooks.posting.POST_SECONDS", 1)
    receiver.answer = lambda path: 307 if fault == "redirect" else receiver.closed.wait() and 204
    task_id = send(client, skill="greet")
    path = f"/tasks/{task_id}/pushNotificationConfigs"
    client.post(path, json=config("1.0", f"{receiver.url}/hook?key=hidden"))
    client.post(f"/tasks/{task_id}:cancel")
    eventually(lambda: "Gave up" in caplog.text and len(receiver.headers) >= 3)
    assert receiver.states("/hook?key=hidden") == ["canceled"] * 3
    assert "/elsewhere" not in receiver.posts
    assert "hidden" not in caplog.text


def test_a_slow_receiver_holds_up_neither_tasks_nor_other_webhooks(client, receiver):
    receiver.answer = lambda path: (path == "/hook" or receiver.closed.wait()) and 204
    for _ in range(20):
        send(client, f"{receiver.url}/slow")
    send(client, f"{receiver.url}/hook")
    receiver.wait_for("completed")
    assert set(receiver.states("/slow")) == {"submitted"}
    assert len(receiver.posts["/slow"]) <= 16


@pytest.mark.external
def test_what_was_undelivered_at_a_kill_arrives_after_a_restart(serve, receiver):
    receiver.answer = lambda path: 503
    server = serve(LAB, A2A_PUSH_HOSTS="127.0.0.1")
    Caller(server.url).send("hi", **in_send("1.0", f"{receiver.url}/hook"))
    eventually(lambda: server.log.count("HTTP 503") >= 2)
    time.sleep(0.2)  # Killed in the middle of a post, it would keep the webhook for 15 s.
    server.stop()
    receiver.posts.clear()
    receiver.answer = lambda path: 204
    serve(LAB, A2A_PUSH_HOSTS="127.0.0.1")
    assert receiver.wait_for("completed") == ["submitted", "working", "completed"]


def test_configs_are_created_read_replaced_and_deleted(client, receiver):
    task_id = send(client, skill="greet")
    path = f"/tasks/{task_id}/pushNotificationConfigs"
    kept = client.post(path, json={"url": f"{receiver.url}/hook"}).json
    for name in ("first", "second"):
        named = client.post(path, json={"id": "a/b", "url": f"{receiver.url}/{name}"}).json
    assert named == {"id": "a/b", "taskId": task_id, "url": f"{receiver.url}/second"}
    assert client.get(f"{path}/a%2Fb").json == client.get(f"{path}/a%2Fb/").json == named
    assert client.get(path).json == {"configs": [kept, named]}
    assert [client.delete(f"{path}/a%2Fb").status_code for _ in range(2)] == [200, 200]
    assert client.get(f"{path}/a%2Fb").status_code == 404
    send(client, task=task_id)
    receiver.wait_for("completed")
    assert list(receiver.posts) == ["/hook"]


def test_older_configs_are_read_and_deleted_in_their_own_words(lab, receiver):
    old, oldest = Caller(lab.urls[0], "0.3"), Caller(lab.urls[1], "0.1")
    for caller in (oldest, old):
        task_id = caller.send("Hello", skill="greet")["id"]
        stored = caller.call(SET[caller.version], to_set(caller.version, task_id, receiver.url))
        assert stored["taskId" if caller is old else "id"] == task_id
        assert stored["pushNotificationConfig"]["authentication"] == {"schemes": ["Bearer"]}
        assert caller.call(SET[caller.version].replace("/set", "/get"), {"id": task_id}) == stored
    named = {"id": task_id, "pushNotificationConfigId": "default"}
    assert old.call("tasks/pushNotificationConfig/list", {"id": task_id}) == [stored]
    assert old.call("tasks/pushNotificationConfig/delete", named) is None
    with pytest.raises(Refused, match="no push config 'default'"):
        old.call("tasks/pushNotificationConfig/get", named)


@pytest.mark.parametrize("version", VERSIONS)
def test_push_is_off_until_hosts_are_listed(shared_client, receiver, version):
    client = shared_client()
    assert client.get("/.well-known/agent.json").json["capabilities"]["pushNotifications"] is False
    error = rpc(client, SET[version], to_set(version, send(client), receiver.url)).json["error"]
    assert error["code"] == -32003
    assert "A2A_PUSH_HOSTS" in error["message"]


@pytest.fixture
def strict(shared_client, closed_port):
    """An agent that lists one port of one host."""
    return shared_client(A2A_PUSH_HOSTS=f"127.0.0.1:{closed_port}")


# Only 127.0.0.1:PORT is listed. However these are parsed, they lead to the test's own port.
@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:PORT/",
        "http://127.0.0.1:PORT@localhost:PORT/",
        "http://localhost:PORT\\@127.0.0.1:PORT/",
        "http://localhost:PORT#@127.0.0.1:PORT/",
        "http://localhost:PORT/127.0.0.1:PORT",
        "http://127.0.0.%31:PORT/",
        "http://127.0.0.1:PORT/\r\nX-Extra: 1",
        "ftp://127.0.0.1:PORT/",
        "127.0.0.1:PORT",
    ],
)
def test_a_url_off_the_list_is_refused_and_nothing_is_stored(strict, closed_port, url):
    before = task_count(strict)
    params = sending(**in_send("1.0", url.replace("PORT", str(closed_port))))
    error = rpc(strict, "SendMessage", params).json["error"]
    assert error["code"] == -32602
    assert "A2A_PUSH_HOSTS" in error["message"]
    assert task_count(strict) == before


def test_a_listed_port_admits_no_other(strict, closed_port, receiver):
    path = f"/tasks/{send(strict)}/pushNotificationConfigs"
    urls = (f"http://127.0.0.1:{closed_port}", receiver.url)
    assert [strict.post(path, json={"url": url}).status_code for url in urls] == [200, 400]


def test_a_token_cannot_add_a_header(strict, closed_port):
    path = f"/tasks/{send(strict)}/pushNotificationConfigs"
    webhook = {"url": f"http://127.0.0.1:{closed_port}", "token": "a\r\nX-Extra: 1"}
    reply = strict.post(path, json=webhook)
    assert reply.json["error"]["message"].startswith("token holds a character")
