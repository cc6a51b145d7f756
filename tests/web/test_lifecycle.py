"""A task from start to end, in every version, under real gunicorn."""

import base64
import uuid

import pytest

from support.deployments import CELERY, POSTGRESQL, deploy
from support.servers import eventually, slow
from support.wire import VERSIONS, Caller, Refused, context_of, said, state, text


@pytest.fixture(scope="module", params=["sqlite", *slow("sqlite-gevent"), POSTGRESQL, CELERY])
def lab(request, tmp_path_factory):
    with deploy(request.param, tmp_path_factory.mktemp("lab")) as deployment:
        yield deployment


@pytest.fixture(params=VERSIONS)
def caller(request, lab):
    return Caller(lab.urls[0], request.param)


@pytest.fixture
def elsewhere(caller, lab):
    """The same version, on another server process with the same database."""
    return Caller(lab.urls[1], caller.version)


@pytest.fixture
def gate(lab):
    return lab.folder / str(uuid.uuid4())


def start_at_gate(caller, gate):
    task_id = caller.start(gate.name, skill="gated")
    eventually(lambda: text(caller.get(task_id)) == "A")
    return task_id


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as caught:
        call(*arguments, **options)
    return caught.value


def test_a_returned_string_completes_the_task_with_one_artifact(caller, elsewhere):
    task = caller.send("hello")
    assert (state(task), text(task), len(task["artifacts"])) == ("completed", "hello", 1)
    assert task["status"]["timestamp"].endswith("Z")
    assert elsewhere.get(task["id"]) == task


def test_chunks_stream_as_one_artifact_and_are_joined_in_a_get(caller):
    events = list(caller.stream("ABC", skill="spell"))
    chunks = [event | event["artifact"] for event in events if "artifact" in event]
    assert [text(chunk) for chunk in chunks] == ["A", "B", "C", ""]
    assert len({chunk.get("artifactId", chunk.get("index")) for chunk in chunks}) == 1
    assert [chunk.get("append", False) for chunk in chunks] == [False, True, True, True]
    assert [chunk.get("lastChunk", False) for chunk in chunks] == [False, False, False, True]
    assert [state(each) for each in events if state(each)] == ["submitted", "working", "completed"]
    finals = [event for event in events if event.get("final")]
    assert finals == ([] if caller.version == "1.0" else events[-1:])
    [artifact] = caller.get(events[0]["id"])["artifacts"]
    assert artifact["parts"] == [caller.part("text", "ABC")]


def test_a_yielded_dict_or_file_is_an_artifact_of_its_own(caller):
    streamed, data, file = caller.send("go", skill="mixed")["artifacts"]
    assert text(streamed) == "AB"
    assert data["parts"] == [caller.part("data", {"n": 1})]
    assert base64.b64encode(b"hi").decode() in str(file["parts"])


def test_any_text_comes_back_equal(caller):
    words = '日本語 🙂 \u2028 \u0085 \x00 "quoted" \\ \r\n %s ?'
    assert text(caller.send(words)) == words
    assert "".join(map(text, caller.stream(words, skill="spell"))) == words


def test_data_comes_back_equal(caller):
    value = [1, 2.0, 9007199254740993, {"snake_case": None, "kind": "text"}]
    part = caller.part("data", value)
    if caller.version != "1.0":
        part = caller.part("data", {"value": value}) | {"metadata": {"data_part_compat": True}}
    task = caller.send([part], skill="mirror")
    assert repr(task["artifacts"][0]["parts"][1]["data"]["got"]) == repr(value)
    assert repr(task["history"][0]["parts"][0]["data"]) == repr(part["data"])


def test_files_come_back_equal(caller):
    raw, url = base64.b64encode(bytes(range(256))).decode(), "https://files.invalid/b.pdf"
    parts = [
        {"raw": raw, "filename": "é.png", "mediaType": "image/png"},
        {"url": url, "mediaType": "application/pdf"},
    ]
    if caller.version != "1.0":
        parts = [
            caller.part("file", {"bytes": raw, "name": "é.png", "mimeType": "image/png"}),
            caller.part("file", {"uri": url, "mimeType": "application/pdf"}),
        ]
    assert caller.send(parts, skill="mirror")["artifacts"][0]["parts"][2:] == parts


def test_a_question_is_answered_on_another_process_with_memory_kept(caller, elsewhere):
    asked = caller.send("Hello", skill="greet")
    assert (state(asked), said(asked)) == ("input-required", "Who are you?")
    done = elsewhere.send("Ada", task=asked["id"])
    assert (state(done), text(done), done["id"]) == ("completed", "Hello, Ada", asked["id"])
    assert context_of(done) == context_of(asked)
    assert [text(message) for message in done["history"]] == ["Hello", "Who are you?", "Ada"]


def test_an_answer_in_the_wrong_context_is_refused_and_changes_nothing(caller):
    asked = caller.send("Hello", skill="greet")
    assert refusal(caller.send, "Ada", task=asked["id"], context="another").code == -32602
    assert caller.get(asked["id"]) == asked


def test_history_length_gives_none_or_the_newest(caller):
    task_id = caller.send("Hello", skill="greet")["id"]
    assert "history" not in caller.get(task_id, historyLength=0)
    assert [*map(text, caller.get(task_id, historyLength=1)["history"])] == ["Who are you?"]


@pytest.mark.parametrize(
    ("ending", "now", "in_0_1"),
    [
        ("auth", "auth-required", "input-required"),
        ("reject", "rejected", "failed"),
        ("fail", "failed", "failed"),
    ],
)
def test_an_exception_of_ours_gives_its_state_and_the_authors_words(caller, ending, now, in_0_1):
    task = caller.send(ending, skill="end")
    assert state(task) == (in_0_1 if caller.version == "0.1" else now)
    assert said(task) == "the author's words"


@pytest.mark.parametrize("ending", ["crash", "exit"])
def test_any_other_exception_fails_with_a_reference_and_none_of_its_text(lab, ending):
    task = Caller(lab.urls[0]).send(ending, skill="end")
    assert state(task) == "failed"
    assert "author's words" not in str(task)
    assert task["id"] in said(task)
    assert "the author's words" in lab.log.split(f"Reference: {task['id']}")[1]


@pytest.mark.parametrize("value", ["number", "none", "set", "nan"])
def test_a_value_of_another_type_fails_with_a_type_error(lab, value):
    task = Caller(lab.urls[0]).send(value, skill="wrong")
    assert state(task) == "failed"
    assert said(task).startswith("TypeError: ")


def test_a_skill_without_a_task_answers_with_a_message_and_stores_nothing(caller):
    context = str(uuid.uuid4())
    reply = caller.send("hi", skill="direct", context=context)
    assert text(reply) == "Direct: hi"
    assert state(reply) == ("completed" if caller.version == "0.1" else None)
    assert "".join(map(text, caller.stream("hi", skill="direct"))) == "Direct: hi"
    assert "Not that." in str(refusal(caller.send, "reject", skill="direct"))
    assert Caller(caller.url).call("ListTasks", {"contextId": context})["tasks"] == []


def test_a_turn_knows_its_conversation_and_runs_outside_the_request(caller):
    asked = caller.send("Hello", skill="greet")
    caller.send("Ada", task=asked["id"])
    context = context_of(asked)
    task = caller.send("now", skill="describe", context=context, metadata={"trace": 1})
    seen = task["artifacts"][0]["parts"][0]["data"]
    assert seen["history"] == [
        ["user", "Hello"],
        ["agent", "Who are you?"],
        ["user", "Ada"],
        ["agent", "Hello, Ada"],
    ]
    assert seen["metadata"] == {"trace": 1, "skillId": "describe"}
    assert (seen["ids"][1], seen["user"]) == (context, None)
    assert (seen["app"], seen["in_request"]) == ("lab_agent", False)


def test_a_subscriber_on_another_process_gets_a_snapshot_then_events(caller, elsewhere, gate):
    task_id = start_at_gate(caller, gate)
    assert said(elsewhere.get(task_id)) == "at the gate"
    events = elsewhere.subscribe(task_id)
    assert text(next(events)) == "A"
    gate.touch()
    rest = list(events)
    assert ("".join(map(text, rest)), state(rest[-1])) == ("B", "completed")


def test_a_subscription_to_a_waiting_task_lasts_until_it_ends(caller, elsewhere):
    task_id = caller.send("Hello", skill="greet")["id"]
    events = elsewhere.subscribe(task_id)
    assert state(next(events)) == "input-required"
    caller.send("Ada", task=task_id)
    assert [state(each) or text(each) for each in events] == [
        "submitted",
        "working",
        "Hello, Ada",
        "completed",
    ]


def test_subscribing_to_a_finished_or_unknown_task_is_refused(caller):
    assert refusal(list, caller.subscribe(caller.send("hi")["id"])).code == -32004
    assert refusal(list, caller.subscribe("unknown")).code == -32001


def test_a_hang_up_strands_nothing(caller, elsewhere, gate):
    events = caller.stream(gate.name, skill="gated")
    task_id = next(events)["id"]
    events.close()
    gate.touch()
    eventually(lambda: state(elsewhere.get(task_id)) == "completed")
    assert text(elsewhere.get(task_id)) == "AB"


def test_a_cancel_on_another_process_stops_the_skill_and_its_stream(caller, elsewhere, gate, lab):
    events = caller.stream(gate.name, skill="gated")
    task_id = next(events)["id"]
    next(event for event in events if text(event) == "A")
    stopped_before = lab.lines("finally.txt")
    assert state(elsewhere.cancel(task_id)) == "canceled"
    assert state(list(events)[-1]) == "canceled"
    eventually(lambda: len(lab.lines("finally.txt")) > len(stopped_before))
    assert state(caller.cancel(task_id)) == "canceled"


def test_a_task_stays_canceled_when_its_skill_finishes(lab):
    caller = Caller(lab.urls[0])
    task_id = caller.start("1.5", skill="blocking")
    eventually(lambda: task_id in lab.lines("runs.txt"))
    canceled = caller.cancel(task_id)
    eventually(lambda: task_id in lab.lines("woke.txt"))
    caller.send("a later commit")
    assert (caller.get(task_id), state(canceled)) == (canceled, "canceled")


def test_a_completed_task_cannot_be_canceled(caller):
    assert refusal(caller.cancel, caller.send("hi")["id"]).code == -32002


def test_a_message_to_a_running_task_is_refused(caller, gate):
    task_id = start_at_gate(caller, gate)
    assert refusal(caller.send, "more", task=task_id).code == -32004
    caller.cancel(task_id)


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a_message_to_a_made_up_or_finished_task_is_refused(lab, version):
    caller = Caller(lab.urls[0], version)
    assert refusal(caller.send, "hi", task="made-up").code == -32001
    done = caller.send("hi")
    error = refusal(caller.send, "again", task=done["id"])
    assert error.code == -32004
    assert "new task in the same context" in str(error)
    assert done["contextId"] in str(error)


def test_a_0_1_name_starts_a_new_task_once_its_last_has_finished(lab):
    caller = Caller(lab.urls[0], "0.1")
    assert [text(caller.send(word, task="same")) for word in ("one", "two")] == ["one", "two"]
    found = caller.get("same")
    assert (found["id"], found["artifacts"][0]["parts"]) == ("same", [caller.part("text", "two")])


def test_tasks_are_listed_newest_first_and_paged_while_more_arrive(lab):
    caller, context = Caller(lab.urls[0]), str(uuid.uuid4())
    ids = [caller.send(str(number), context=context)["id"] for number in range(5)]
    query, seen = {"contextId": context, "pageSize": 2}, []
    for total in (5, 6, 7):
        page = caller.call("ListTasks", query)
        assert page["totalSize"] == total
        seen += [task["id"] for task in page["tasks"]]
        query["pageToken"] = page["nextPageToken"]
        caller.send("a late arrival", context=context)
    assert (seen, query["pageToken"]) == (ids[::-1], "")
