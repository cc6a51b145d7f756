"""ListTasks: its filters, its order and its pages."""

import time
from datetime import datetime, timedelta, timezone
from functools import partial

import pytest

from support.replies import rpc, sending
from support.wire import text


def send(client, *words, **options):
    time.sleep(0.02)  # So that no two tasks share a timestamp, even by the clock of Windows.
    return client.post("/message:send", json=sending(*words, **options)).json["task"]


@pytest.fixture(params=["rest", "json-rpc"])
def list_tasks(request):
    def over_rest(client, **params):
        return client.get("/tasks", query_string=params).json

    def over_json_rpc(client, **params):
        reply = rpc(client, "ListTasks", params).json
        return reply.get("result", reply)

    return over_rest if request.param == "rest" else over_json_rpc


@pytest.fixture
def listed(list_tasks, client):
    return partial(list_tasks, client)


def ids(tasks):
    return [task["id"] for task in tasks]


def test_an_empty_list_has_every_field(listed):
    assert listed() == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}


def test_each_filter_narrows_the_list_and_its_total(client, listed):
    a_done, a_waiting, b_done, b_waiting = (
        send(client, context=context, skill=skill)
        for context in "ab"
        for skill in ("repeat", "greet")
    )
    moment = datetime.fromisoformat(b_done["status"]["timestamp"].replace("Z", "+00:00"))
    in_tokyo = moment.astimezone(timezone(timedelta(hours=9))).isoformat()
    just_after = (moment + timedelta(microseconds=1)).isoformat()
    for filters, expected in [
        ({"status": "TASK_STATE_UNSPECIFIED"}, [b_waiting, b_done, a_waiting, a_done]),
        ({"contextId": "a"}, [a_waiting, a_done]),
        ({"contextId": "' OR ''='"}, []),
        ({"status": "TASK_STATE_COMPLETED"}, [b_done, a_done]),
        ({"context_id": "b", "status": "TASK_STATE_INPUT_REQUIRED"}, [b_waiting]),
        ({"statusTimestampAfter": b_done["status"]["timestamp"]}, [b_waiting, b_done]),
        ({"statusTimestampAfter": in_tokyo}, [b_waiting, b_done]),
        ({"statusTimestampAfter": just_after}, [b_waiting]),
    ]:
        page = listed(**filters)
        assert (ids(page["tasks"]), page["totalSize"]) == (ids(expected), len(expected)), filters


def test_the_order_is_by_the_latest_change_of_status(client, listed):
    older, newer = send(client, skill="greet"), send(client)
    send(client, "Ada", task=older["id"])
    assert ids(listed()["tasks"]) == ids([older, newer])


def test_artifacts_and_history_come_as_asked(client, listed):
    send(client, "Ada", task=send(client, "Hello", skill="greet")["id"])
    [plain] = listed()["tasks"]
    assert "artifacts" not in plain
    assert len(plain["history"]) == 3
    [full] = listed(includeArtifacts=True, historyLength=1)["tasks"]
    assert (text(full), [text(message) for message in full["history"]]) == ("Hello, Ada", ["Ada"])


def test_pages_skip_and_repeat_nothing_while_tasks_arrive(client, listed, monkeypatch):
    with monkeypatch.context() as clock:
        clock.setattr("flask_a2a.core.log.timestamp", lambda: "2020-01-01T00:00:00.000Z")
        tied = [send(client, context="c") for _ in range(6)]
    pages = [listed(contextId="c", pageSize=2)]
    while token := pages[-1]["nextPageToken"]:
        send(client, context="c")
        pages.append(listed(contextId="c", pageSize=2, pageToken=token))
    assert [page["totalSize"] for page in pages] == [6, 7, 8]
    assert ids(task for page in pages for task in page["tasks"]) == ids(reversed(tied))


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("pageSize", 0, "1"),
        ("pageSize", 101, "100"),
        ("pageToken", "2", "nextPageToken"),
        ("pageToken", "世界", "nextPageToken"),
        ("status", "completed", "TASK_STATE_COMPLETED"),
        ("historyLength", -1, "0"),
        ("statusTimestampAfter", "2026", "2026-01-31T09:00:00Z"),
        ("statusTimestampAfter", "2026-01-01T09:00:00", "2026-01-31T09:00:00Z"),
        ("statusTimestampAfter", "2026-01-01T09:00:00 09:00", "%2B"),
        ("statusTimestampAfter", "2026-13-01T09:00:00Z", "month"),
        ("statusTimestampAfter", "0001-01-01T00:00:00+09:00", "out of range"),
    ],
)
def test_a_bad_filter_is_named_with_what_is_allowed(list_tasks, shared_client, name, value, hint):
    error = list_tasks(shared_client(), **{name: value})["error"]
    assert error["code"] in (400, -32602)
    assert error["message"].startswith(name)
    assert hint in error["message"]


@pytest.mark.external
def test_a_page_of_large_tasks_ends_early_and_skips_none(client, listed):
    sent = ids(send(client, "x" * 6 * 2**20) for _ in range(4))[::-1]
    first = listed()
    rest = listed(pageToken=first["nextPageToken"])
    assert (ids(first["tasks"]), ids(rest["tasks"])) == (sent[:3], sent[3:])
    assert rest["nextPageToken"] == ""
    assert ids(listed(historyLength=0)["tasks"]) == sent
