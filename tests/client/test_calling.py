"""The client against our own server, in each version and binding."""

import inspect
import socket
import subprocess
import sys
import uuid

import pytest

from flask_a2a import (
    A2AError,
    File,
    RemoteAgent,
    RemoteError,
    TaskError,
    Team,
    TimedOut,
    discover,
)


@pytest.fixture
def agent(lab, way):
    return discover(lab, **way)


def test_text_data_and_files_come_back_equal(agent, tmp_path):
    (tmp_path / "é.bin").write_bytes(b"\x00\xff")
    text, data = "世界 🎉\u2028\r\n", [1, 2.0, 9007199254740993]
    task = agent.send(text, data=data, files=["é.bin", File("hi", "a.txt")], skill="mirror")
    assert (task.text, task.data) == (text, {"got": data})
    assert [(f.name, f.content) for f in task.files] == [("é.bin", b"\x00\xff"), ("a.txt", b"hi")]


@pytest.mark.parametrize(
    ("name", "content", "media_type"),
    [
        ("NOTES", "\ufeffcafé\r\n".encode(), "text/plain"),
        ("a.csv", b"1,2", "text/csv"),
        ("dump", b"\xff\x00", "application/octet-stream"),
    ],
)
def test_a_file_of_no_known_type_goes_as_text_if_it_is_text(
    lab, tmp_path, name, content, media_type
):
    (tmp_path / name).write_bytes(content)
    [file] = discover(lab).send("hi", files=[name], skill="mirror").files
    assert (file.content, file.media_type) == (content, media_type)


def test_a_stream_gives_each_chunk_once(agent):
    updates = list(agent.stream("ABC", skill="spell"))
    assert [update.text for update in updates if update.text] == ["A", "B", "C"]
    assert (updates[-1].state, updates[-1].task.text) == ("completed", "ABC")


def test_a_bare_message_is_an_answer(agent):
    assert agent.send("hi", skill="direct").raise_for_state().text == "Direct: hi"
    assert "".join(update.text for update in agent.stream("hi", skill="direct")) == "Direct: hi"


def test_a_question_is_answered_on_the_same_task(agent):
    asked = agent.send("Hello", skill="greet")
    assert (asked.state, asked.message) == ("input-required", "Who are you?")
    *_, last = agent.stream("Ada", task=asked)
    assert (last.task_id, last.task.text) == (asked.id, "Hello, Ada")


def test_a_failed_task_is_a_value_and_has_no_answer(agent):
    task = agent.send("fail", skill="end")
    assert (task.state, task.text, task.message) == ("failed", "", "the author's words")
    with pytest.raises(TaskError, match="failed: the author's words"):
        task.raise_for_state()


def test_a_running_task_can_be_followed_and_canceled(agent):
    task_id = next(agent.stream("never", skill="gated")).task_id
    updates = agent.subscribe(task_id)
    assert next(update.text for update in updates if update.text) == "A"
    assert agent.cancel(task_id).state == "canceled"
    assert list(updates)[-1].state == "canceled"
    assert agent.get(task_id).text == ""


def test_subscribing_to_a_finished_task_gives_its_answer(agent):
    assert [update.text for update in agent.subscribe(agent.send("hi"))] == ["hi"]


@pytest.mark.parametrize("call", ["get", "cancel", "subscribe"])
def test_an_unknown_task_raises_with_its_code(agent, call):
    with pytest.raises(RemoteError) as raised:
        list(getattr(agent, call)("no such task?"))
    assert raised.value.code == -32001


def test_list_pages_through_a_conversation_in_each_binding(lab):
    agent, context = discover(lab), str(uuid.uuid4())
    for number in range(103):
        agent.send(str(number), context_id=context)
    for binding in "JSONRPC", "HTTP+JSON":
        agent = discover(lab, binding=binding)
        listed = agent.list(context_id=context, state="completed", limit=102)
        assert [task.text for task in listed] == [str(number) for number in range(102, 0, -1)]


def test_a_slow_reply_is_awaited_for_the_whole_default_timeout(lab, monkeypatch):
    """Many clients give up after 5 s. The socket's own limit shows that, with no need to wait."""
    agent, limits, set_limit = discover(lab), [], socket.socket.settimeout
    monkeypatch.setattr(
        socket.socket, "settimeout", lambda *given: limits.append(given[1]) or set_limit(*given)
    )
    assert agent.send("0", skill="blocking").text == "awake"
    assert min(limits) > 300


def test_a_timeout_of_none_is_no_deadline(lab):
    agent = discover(lab, timeout=None)
    task = agent.send("hi", timeout=None)
    assert task.text == agent.get(task, timeout=None).text == "hi"
    assert list(agent.stream("hi", timeout=None))[-1].task.text == "hi"


@pytest.mark.parametrize(
    "call", [RemoteAgent.stream, RemoteAgent.ask, Team.delegate, Team.broadcast]
)
def test_an_editor_is_shown_each_argument_of_send_with_its_type(call):
    sends, its = (inspect.signature(each).parameters for each in (RemoteAgent.send, call))
    assert {"data", "files", "skill", "task", "timeout"} < sends.keys() - {"wait"} <= its.keys()
    assert [name for name, each in its.items() if each.annotation is each.empty] == ["self"]
    assert all(each.kind is not each.VAR_KEYWORD for each in its.values())


@pytest.mark.external
def test_a_timeout_says_so_and_names_the_task(agent):
    with pytest.raises(TimedOut, match="timed out") as raised:
        list(agent.stream("never", skill="gated", timeout=3))
    assert raised.value.task_id in str(raised.value)
    assert agent.cancel(raised.value.task_id).state == "canceled"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({}, "nothing to send"),
        ({"data": float("nan")}, "not JSON compliant"),
        ({"data": {1, 2}}, "not JSON serializable"),
        ({"files": ["absent.txt"]}, "absent.txt"),
        ({"text": {"amount": 5}}, "Send a dict as data="),
        ({"files": "report.txt"}, "must be a list"),
        ({"text": "hi", "skill": "\udcff"}, "surrogates"),
        ({"text": "hi", "task": ""}, "id is empty"),
        ({"text": "hi", "context_id": " "}, "id is empty"),
        ({"text": "hi", "context_id": "x" * 300}, "256"),
    ],
)
def test_a_message_that_cannot_be_sent_names_the_cause(lab, message, cause):
    with pytest.raises(A2AError, match=cause):
        discover(lab).send(**message)


def test_an_agent_that_only_serves_does_not_load_the_client():
    code = "import sys, flask_a2a; sys.exit('flask_a2a.client' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0
