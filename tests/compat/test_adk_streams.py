"""What google-adk is sent in a stream, and that nobody else is."""

import threading

import pytest

from support.replies import events_of, rpc, sending
from support.servers import LAB
from support.wire import LocalCaller, said, state, text, unwrap

MARKED = {"text": "Go", "metadata": {"is_user_input": True}}
QUOTING = {"text": "[writer] said:\n<<<BEGIN_QUOTED_AGENT_CONTENT>>>\nA draft."}
PREVIEW = [("One ", False, False), ("two ", True, False), ("three.", True, False)]
KEY = {"Idempotency-Key": "k"}
AS_LOGGED = [*PREVIEW, ("", True, True)]


@pytest.fixture
def client(shared_client):
    return shared_client(LAB.with_name("streaming_agent.py"))


def stream(client, part, version="1.0", **options):
    parts = [part if version == "1.0" else part | {"kind": "text"}]
    return list(LocalCaller(client.application, version).stream(parts, **options))


def results(reply):
    return [unwrap(event.get("result", event)) for event in events_of(reply)]


def chunks(events):
    """The text of each artifact update, and its flags `append` and `lastChunk`."""
    updates = [event for event in events if "artifact" in event]
    return [(text(e), e.get("append", False), e.get("lastChunk", False)) for e in updates]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("part", [MARKED, QUOTING])
def test_the_last_chunk_replaces_the_others_with_the_whole_text(client, part, version):
    events = stream(client, part, version)
    assert chunks(events) == [*PREVIEW, ("One two three.", False, True)]
    artifacts = [event["artifact"] for event in events if "artifact" in event]
    assert len({artifact["artifactId"] for artifact in artifacts}) == 1
    assert artifacts[-1]["metadata"] == {"by": "count"}


@pytest.mark.parametrize(
    "part", [{"text": "Go"}, {"text": "For context: go"}, {"text": "Go", "metadata": {"a": 1}}]
)
def test_other_callers_get_each_chunk_once(client, part):
    assert chunks(stream(client, part)) == AS_LOGGED


def test_the_log_is_as_for_any_caller(client):
    task_id = stream(client, MARKED)[0]["id"]
    assert chunks(results(client.get(f"/a2a/v1/tasks/{task_id}/stream"))) == AS_LOGGED


def test_data_in_mid_stream_passes_as_it_is(client):
    *_, data, words, _ = stream(client, MARKED, skill="with_data")
    assert data["artifact"]["parts"][0]["data"] == {"count": 3}
    assert chunks([words]) == [("One two three.", False, True)]


def test_an_answer_with_no_mark_is_known_by_its_task(client):
    task_id = stream(client, MARKED, skill="greet")[0]["id"]
    events = stream(client, {"text": "Ada"}, task=task_id)
    assert chunks(events)[-1] == ("Hello, Ada.", False, True)


@pytest.mark.parametrize(
    ("part", "words"), [(MARKED, "The task was canceled."), ({"text": "Go"}, "")]
)
def test_only_adk_is_told_of_a_cancel_in_words(client, part, words):
    last = stream(client, part, "0.3", skill="cancel")[-1]
    assert (state(last), said(last), last["final"]) == ("canceled", words, True)


def test_a_stream_that_repeats_its_key_is_also_as_adk_reads_it(make_agent):
    app, gate = make_agent(), threading.Event()
    app.skill(id="late")(lambda turn: gate.wait(30) and iter(["One ", "two."]))
    first, again = (
        rpc(app.test_client(), "SendStreamingMessage", sending([MARKED]), headers=KEY)
        for _ in range(2)
    )
    gate.set()
    assert chunks(results(again))[-1] == chunks(results(first))[-1] == ("One two.", False, True)
