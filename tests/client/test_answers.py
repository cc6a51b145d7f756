"""No part of an answer is lost, wherever and however a server puts it."""

import json
import time

import pytest

from flask_a2a import RemoteError, Unreachable, discover
from support.scripted import Raw, chunk, in_turn, message, sse, status, streamed, task

TOTAL = "The total is 125."
CHUNKS = [{"message": message(*parts)} for parts in ([], ["The total is 1"], [], ["25."], [])]
HISTORY = [message("hi") | {"role": "ROLE_USER"}, *(each["message"] for each in CHUNKS)]
THOUGHT = {"text": "Let me see.", "metadata": {"adk_thought": True}}
DONE = task("COMPLETED", "yes")["task"]


def both_ways(scripted, *events, **replies):
    """The task, once a stream's pieces and its whole are found to agree."""
    server = scripted(SendStreamingMessage=sse(*events), **replies)
    updates = list(discover(server.url).stream("hi", timeout=10))
    assert "".join(update.text for update in updates) == updates[-1].task.text
    assert [update.state for update in updates].count("completed") == 1
    return updates[-1].task


@pytest.mark.parametrize(
    "result",
    [
        task("COMPLETED", "y", "es", said="Done"),
        task(said="yes"),
        task(history=[message("old"), message("hi") | {"role": "ROLE_USER"}, message("yes")]),
        {"message": message("yes")},
    ],
    ids=["artifact", "status", "history", "bare message"],
)
def test_the_answer_is_found_wherever_it_is(scripted, result):
    agent = discover(scripted(SendMessage=result, SendStreamingMessage=sse(result)).url)
    assert agent.send("hi").text == streamed(agent) == "yes"


@pytest.mark.parametrize(
    "result",
    [
        {"task": DONE | {"status": {"state": 3}}},
        {"task": None, "message": message("yes") | {"role": 2, "taskId": None}},
        {"task": DONE | {"history": None, "contextId": None}, "message": None},
        {"message": message("yes", *[""] * 1500)},
        {"message": message("yes") | {"messageId": "", "contextId": "c" * 300}},
        {"message": {"parts": [{"text": "yes"}]}},
        {"message": message({}, {"text": "yes", "url": "", "data": None})},
        {"task": DONE | {"history": [{"messageId": "m", "role": "ROLE_AGENT"}, None]}},
        {"task": DONE | {"status": {"state": "TASK_STATE_COMPLETED", "message": message()}}},
        {"task": DONE | {"artifacts": [{"artifactId": "b"}, {"parts": [{"text": "yes"}]}]}},
        DONE | {"kind": "task", "status": {"state": "completed"}},
    ],
)
def test_an_odd_piece_does_not_hide_the_answer(scripted, result, caplog):
    assert discover(scripted(SendMessage=result).url).send("hi").raise_for_state().text == "yes"
    assert both_ways(scripted, result).text == "yes"
    assert caplog.text == ""


def test_an_odd_piece_does_not_hide_the_answer_in_0_3(scripted):
    parts = [{"kind": "text", "text": "yes"}, {"kind": "file", "file": {"bytes": "aGk="}}]
    said = {"kind": "message", "role": "agent", "parts": []}
    result = DONE | {"status": {"state": "completed", "message": said}}
    server = scripted(**{"message/send": result | {"artifacts": [{"parts": parts}]}})
    answer = discover(server.url, version="0.3").send("hi")
    assert (answer.text, answer.files[0].content) == ("yes", b"hi")


@pytest.mark.parametrize("part", [{"raw": "*"}, {"video": "…"}, {"text": 5}])
def test_a_part_that_cannot_be_read_is_named_and_the_rest_is_kept(scripted, part, caplog):
    assert both_ways(scripted, task("COMPLETED", part, "yes")).text == "yes"
    assert "cannot be read" in caplog.text


def test_updates_in_snake_case_are_read_and_data_is_left_alone(scripted):
    artifact = {"artifact_id": "a", "parts": [{"text": "yes"}, {"data": {"a_b": None}}]}
    answer = both_ways(
        scripted,
        {"artifact_update": {"task_id": "t-1", "artifact": artifact, "append": None}},
        {"status_update": {"task_id": "t-1", "status": {"state": 3}}},
    )
    assert (answer.id, answer.text, answer.data) == ("t-1", "yes", {"a_b": None})


def test_a_list_is_paged_in_snake_case_and_one_bad_task_spoils_no_other(scripted, caplog):
    pages = iter([{"tasks": [DONE, 3], "next_page_token": "2"}, {"tasks": None}])
    server = scripted(ListTasks=lambda: next(pages))
    assert [each.text for each in discover(server.url).list()] == ["yes"]
    assert server.asked.count("ListTasks") == 2
    assert "left out" in caplog.text


@pytest.mark.parametrize(
    "events",
    [
        CHUNKS,
        [*CHUNKS, "[DONE]"],
        [task("WORKING"), *CHUNKS, status("COMPLETED")],
        [task("WORKING"), *CHUNKS, status("COMPLETED", said="Done")],
        [*CHUNKS[:2], task("WORKING"), *CHUNKS[2:], task()],
        [status("WORKING", said="The total is 1"), status("WORKING", said="25."), task()],
        [status("WORKING", "The total is 1"), status("WORKING", "25."), status("COMPLETED")],
        [chunk("The total is 1"), chunk("25."), task()],
        [chunk(""), status("COMPLETED", said=TOTAL)],
        [chunk(THOUGHT), status("COMPLETED", said=TOTAL)],
        [task(history=HISTORY)],
    ],
)
def test_an_answer_in_pieces_is_whole(scripted, events):
    assert both_ways(scripted, *events, GetTask=task()).text == TOTAL


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_the_command_prints_a_stream_of_messages_whole(run, scripted, flags):
    server = scripted(SendMessage=sse(*CHUNKS), SendStreamingMessage=sse(*CHUNKS))
    done = run("send", server.url, "hi", *flags)
    assert (done.stdout, done.stderr, done.returncode) == (f"{TOTAL}\n", "", 0)


def test_a_stream_of_messages_that_breaks_off_is_no_answer(scripted):
    broken = sse(*CHUNKS[:3])
    broken.headers["Content-Length"] = "9999"
    with pytest.raises(Unreachable):
        streamed(discover(scripted(SendStreamingMessage=broken).url))


def test_messages_that_break_off_are_finished_from_the_stored_task(scripted):
    answer = both_ways(scripted, task("WORKING"), *CHUNKS[:2], GetTask=task(history=HISTORY))
    assert answer.text == TOTAL


def test_a_task_that_is_stored_late_is_polled_although_its_stream_stays_open(scripted):
    def pieces():
        yield from sse(task("WORKING"), status("INPUT_REQUIRED")).pieces
        time.sleep(20)

    stored = in_turn(task("WORKING"), task("INPUT_REQUIRED", said="Who?"))
    server = scripted(SendStreamingMessage=Raw(pieces(), headers=sse().headers), GetTask=stored)
    assert streamed(discover(server.url), timeout=15) == "Who?"


def test_data_and_files_in_the_status_belong_to_the_answer(run, scripted):
    result = task("COMPLETED", "yes", {"data": 1})
    result["task"]["status"]["message"] = message("Mind", {"data": 1}, {"raw": "aGk="})
    server = scripted(SendMessage=result)
    answer = discover(server.url).send("hi")
    assert (answer.text, answer.data, answer.files[0].content) == ("yes", 1, b"hi")
    done = run("send", server.url, "hi")
    assert (done.stdout, done.stderr) == ("yes\n", "Mind\nSaved file.bin\n")


@pytest.mark.parametrize(
    "events",
    [
        [task("COMPLETED", THOUGHT, "yes")],
        [chunk(THOUGHT), chunk("y"), chunk(THOUGHT), chunk("es"), status("COMPLETED")],
        [{"message": message(THOUGHT)}, {"message": message("yes")}],
    ],
)
def test_a_thought_is_left_out_of_the_text_and_kept_in_the_artifacts(scripted, events):
    answer = both_ways(scripted, *events)
    assert answer.text == "yes"
    assert answer.artifacts[0].parts[0].to_wire() == THOUGHT


def test_joining_chunks_keeps_what_describes_each_part(scripted):
    described = {"mediaType": "text/markdown", "filename": "a.md", "metadata": {"lang": "en"}}
    table = {"text": "1,2", "mediaType": "text/csv"}
    parts = [
        {"text": "# A"} | described,
        {"text": "B", "metadata": {"lang": "en"}},
        "C",
        "D",
        table,
    ]
    [artifact] = both_ways(scripted, *map(chunk, parts), status("COMPLETED")).artifacts
    assert artifact.to_wire()["parts"] == [{"text": "# AB"} | described, {"text": "CD"}, table]


@pytest.mark.parametrize(
    ("streams", "result", "text"),
    [
        (True, task("COMPLETED", "1", "2"), "12"),
        (False, task("COMPLETED", "1", "2"), "1\n2"),
        (True, {"message": message("1", "2")}, "1\n2"),
        (True, task(history=[message("1", "2"), message("3")]), "1\n23"),
    ],
    ids=["may be chunks", "no stream", "message", "history"],
)
def test_another_servers_parts_get_a_line_each_unless_they_may_be_chunks(
    scripted, streams, result, text
):
    server = scripted(SendMessage=result, SendStreamingMessage=sse(result))
    server.card["capabilities"]["streaming"] = streams
    agent = discover(server.url)
    assert agent.send("hi").text == streamed(agent) == text


PICTURE = {"url": "http://127.0.0.1/cat.png", "mediaType": "image/png"}


@pytest.mark.parametrize("in_the_stream", ["task", "progress"])
def test_a_picture_in_the_artifacts_does_not_hide_the_words_in_the_history(scripted, in_the_stream):
    result = task("COMPLETED", PICTURE, history=[message("A cat.")])
    updates = [status("WORKING", said="A cat."), chunk(PICTURE), status("COMPLETED")]
    events = [result] if in_the_stream == "task" else updates
    sent = discover(scripted(SendMessage=result).url).send("hi")
    for answer in sent, both_ways(scripted, *events, GetTask=result):
        assert (answer.text, [file.url for file in answer.files]) == ("A cat.", [PICTURE["url"]])


def test_beside_data_the_history_is_only_progress(scripted):
    """a2a-sdk moves each status message to the history."""
    answer = both_ways(scripted, task("COMPLETED", {"data": 1}, history=[message("Counting")]))
    assert (answer.text, answer.data) == ("", 1)


def test_beside_a_file_several_messages_are_progress_too(scripted):
    history = [message("Thinking"), message("Drawing")]
    assert both_ways(scripted, task("COMPLETED", PICTURE, history=history)).text == ""


def test_a_preview_that_is_never_sent_whole_is_the_answer(scripted):
    pieces = [{"text": each, "metadata": {"adk_partial": True}} for each in ("It is 1", "25.")]
    answer = both_ways(scripted, task("WORKING"), *map(chunk, pieces), status("COMPLETED"))
    assert answer.text == "It is 125."


def test_a_preview_and_then_the_whole_is_given_once(run, scripted):
    """As Go's ADK streams: each piece replaces the last, and it empties that artifact at last."""
    mark = {"metadata": {"adk_partial": True}}
    pieces = [{"text": "The total is 1"}, {"text": "25."}, {"data": {}}]
    *previews, emptied = (chunk(each | mark, append=False) for each in pieces)
    whole = chunk(TOTAL, append=False)
    whole["artifactUpdate"]["artifact"]["artifactId"] = "b"
    events = [task("WORKING"), *previews, whole, emptied, status("COMPLETED")]
    answer = both_ways(scripted, *events)
    assert (answer.text, answer.data) == (TOTAL, None)
    done = run("send", scripted(SendStreamingMessage=sse(*events)).url, "hi", "--stream")
    assert done.stdout == f"{TOTAL}\n"


@pytest.mark.parametrize("odd", ["{oops", {"artifactUpdate": 3}, {"novelty": {}}, "null"])
@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize("stored", [{"GetTask": task("COMPLETED", "AB")}, {}], ids=["get", "none"])
def test_an_unreadable_event_does_not_hide_the_answer(scripted, odd, position, stored):
    events = [task("WORKING"), chunk("A"), chunk("B"), status("COMPLETED")]
    events.insert(position, odd)
    assert both_ways(scripted, *events, **stored).text == "AB"


def test_a_chunk_that_cannot_be_read_is_made_up_for_or_else_reported(scripted, caplog):
    events = [chunk("A"), json.dumps(chunk("B"))[:-5], chunk("C"), status("COMPLETED")]
    assert both_ways(scripted, *events, GetTask=task("COMPLETED", "ABC")).text == "ABC"
    assert caplog.text == ""
    assert both_ways(scripted, *events).text == "AC"
    assert "may lack a part" in caplog.text


@pytest.mark.parametrize("reply", [{}, {"task": 3}, Raw([b"[]"])])
def test_an_unreadable_reply_to_an_answer_is_not_taken_for_the_old_question(scripted, reply):
    server = scripted(SendMessage=reply, GetTask=task("INPUT_REQUIRED", said="Who?"))
    with pytest.raises(RemoteError):
        discover(server.url).send("Ada", task="t-1")


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_a_form_is_asked_for_in_words_and_its_schema_is_data(run, scripted, flags):
    asked, form = task("INPUT_REQUIRED"), {"schema": {"required": ["rate"]}}
    asked["task"]["status"]["message"] = message("What is the rate?", {"data": form})
    server = scripted(SendMessage=asked, SendStreamingMessage=sse(asked))
    question = discover(server.url).send("hi")
    assert (question.text, question.message, question.data) == (*["What is the rate?"] * 2, form)
    done = run("send", server.url, "hi", *flags)
    assert (done.stdout, done.returncode) == ("", 6)
    assert done.stderr.startswith("What is the rate?\nTo answer: ")
