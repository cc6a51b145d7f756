"""The summarizer through the real openai package, against a scripted server on loopback."""

import subprocess
import sys
import traceback

import pytest

from support.model_server import ModelServer, Reply, delta, events, refuses, says
from support.servers import ROOT, Server, clean_environment, eventually, free_port
from support.wire import Caller, context_of, file_part, metadata, said, state, text

SUMMARIZER = ROOT / "agents" / "summarizer_agent.py"
KEY = "sk-test-0123456789"
PIECE = 2000
TEXT = "The tram line opened on Monday. It joins the harbour to the university."
LONG_TEXT = " ".join(f"Fact {number} is about 電車." for number in range(400))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    settings = {"OPENAI_API_KEY": f"{KEY}\n", "OPENAI_MODEL": "m1", "SUMMARIZER_PIECE_BYTES": PIECE}
    # Each request to a model loads every trusted certificate, which is most of its cost here.
    settings |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": folder}
    with (
        ModelServer() as model,
        Server(folder, "summarizer", OPENAI_BASE_URL=model.url, **settings) as server,
    ):
        yield model, server


@pytest.fixture
def model(running):
    running[0].reset()
    return running[0]


@pytest.fixture
def summarizer(running):
    yield Caller(running[1].url)
    assert KEY not in running[1].log


def failure(task):
    assert state(task) == "failed", task
    assert KEY not in str(task) and "extractive" not in str(task)
    return said(task)


def test_the_answer_is_the_summary_alone_and_the_metadata_names_the_model(summarizer, model):
    streamed = list(summarizer.stream(TEXT))
    assert [text(event) for event in streamed if text(event)] == ["A ", "summary."]
    task = summarizer.get(streamed[0]["id"])
    assert (state(task), text(task), metadata(task)["model"]) == ("completed", "A summary.", "m1")
    assert model.prompts == [TEXT]


def test_no_token_limit_is_sent(summarizer, model):
    summarizer.send(TEXT)
    assert model.requests[0].keys() == {"model", "messages", "stream", "stream_options"}


def test_a_key_with_a_trailing_newline_works(summarizer, model):
    summarizer.send(TEXT)
    assert model.authorizations == [f"Bearer {KEY}"]


def test_a_local_server_needs_no_key(load, model):
    assert text(load(SUMMARIZER, OPENAI_BASE_URL=model.url).send(TEXT)) == "A summary."


def test_empty_and_null_chunks_are_skipped(summarizer, model):
    empty = [{}, {"choices": []}, {"choices": None}, {"choices": [{"delta": None}]}, None]
    chunks = [*empty, delta(None), delta(""), delta("A"), *empty, delta("B", "stop"), *empty]
    model.answer = lambda _: events(*chunks)
    assert text(summarizer.send(TEXT)) == "AB"


FAULTS = {
    "200 with an error": (refuses(200, "Out of credit"), "Out of credit"),
    "200 with HTML": (Reply("<h1>Log in</h1>", content_type="text/html"), "text/html"),
    "an error in the stream": (events(delta("A"), {"error": {"message": "No GPU"}}), "No GPU"),
    "no finish_reason": (events(delta("Half a")), "finish_reason"),
    "an error for a finish_reason": (says("Half a", finish="error"), "finish_reason"),
    "broken JSON": (Reply("data: {oops\n\n"), "not JSON"),
    "an abort for a finish_reason": (says("Half a", finish="abort"), "finish_reason"),
    "a chunk that is no object": (events("hello"), "chat completion"),
    "content that is no text": (says(7), "chat completion"),
    "only thinking": (says("\n\n", finish="length"), "reasoning model"),
    "no reply": (Reply(None), "OPENAI_BASE_URL"),
    "400": (refuses(400, "No images"), "No images"),
    "401": (refuses(401, f"Incorrect key {KEY}"), "OPENAI_API_KEY"),
    "404": (refuses(404, "No such model"), "OPENAI_MODEL"),
    "429": (refuses(429, "Slow down"), "OPENAI_API_KEY"),
    "500 that repeats the key": (refuses(500, f"Bad header: Bearer {KEY}"), "Bad header"),
    "an overflow at any size": (refuses(400, "over the context length"), "context window"),
}


@pytest.mark.parametrize(("reply", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_the_task_and_names_its_cause(summarizer, model, reply, cause):
    model.answer = lambda _: reply
    assert cause in failure(summarizer.send(TEXT))


def test_a_refused_connection_names_the_setting(load):
    summarizer = load(SUMMARIZER, OPENAI_BASE_URL=f"http://127.0.0.1:{free_port()}/v1")
    assert "OPENAI_BASE_URL" in failure(summarizer.send(TEXT))


@pytest.mark.parametrize("sent", [TEXT, LONG_TEXT], ids=["the summary", "one piece"])
def test_an_answer_that_ran_out_of_tokens_is_marked_as_cut_short(summarizer, model, sent):
    model.answer = lambda _: says("Half", finish="stop" if model.requests[1:] else "length")
    task = summarizer.send(sent)
    assert state(task) == "completed" and metadata(task)["cutShort"] is True
    assert text(task).startswith("Half\n\n(Cut short") and text(task).count("Cut short") == 1


def test_a_long_text_goes_in_pieces_whose_summaries_are_combined(summarizer, model):
    model.answer = lambda _: says(f"Note {len(model.requests)}.")
    streamed = list(summarizer.stream(LONG_TEXT))
    *pieces, last = model.prompts
    assert "".join(pieces).replace(" ", "") == LONG_TEXT.replace(" ", "")
    assert all(len(piece.encode()) <= PIECE and piece.endswith("電車.") for piece in pieces)
    assert last.split("\n\n") == [f"Note {number + 1}." for number in range(len(pieces))]
    assert "".join(map(text, streamed)) == f"Note {len(pieces) + 1}."
    progress = [said(event) for event in streamed if state(event) == "working"]
    assert f"Summarizing piece 2 of {len(pieces)}" in progress


@pytest.mark.parametrize(
    "overflow",
    [
        refuses(400, "This model's maximum context length is 128 tokens."),
        refuses(400, "request (531 tokens) exceeds the available context size (128 tokens)"),
        refuses(413, "nginx"),
        events({"error": {"message": "prompt is too long"}}),
    ],
)
@pytest.mark.parametrize("facts", [60, 100], ids=["one piece at first", "several"])
def test_pieces_shrink_after_an_overflow_and_nothing_is_dropped(summarizer, model, overflow, facts):
    model.answer = lambda prompt: overflow if len(prompt) > 400 else says("Note.")
    sent = " ".join(f"Fact {number} is about trams." for number in range(facts))
    assert text(summarizer.send(sent)) == "Note."
    read = [prompt for prompt in model.prompts if len(prompt) <= 400 and "Note." not in prompt]
    assert " ".join(read).split() == sent.split()


def test_summaries_that_are_still_too_long_are_summarized_again(summarizer, model):
    model.answer = lambda prompt: says(prompt[: len(prompt) // 2])
    streamed = list(summarizer.stream(LONG_TEXT))
    assert state(streamed[-1]) == "completed"
    assert [said(event) for event in streamed if state(event)].count("Combining the pieces") > 1
    assert max(len(prompt.encode()) for prompt in model.prompts) <= PIECE


def test_a_model_that_shortens_nothing_is_not_asked_for_ever(summarizer, model):
    model.answer = says
    assert "does not shorten" in failure(summarizer.send(LONG_TEXT))


def test_an_inline_image_is_passed_on_with_the_request(summarizer, model):
    summarizer.send([{"text": "In French"}, file_part(b"\x89PNG", "chart.png")])
    assert model.prompts[0] == [
        {"type": "text", "text": "In French"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}},
    ]


@pytest.mark.parametrize("sent", [TEXT, LONG_TEXT], ids=["short", "long"])
def test_a_follow_up_is_one_request_about_the_latest_summary(summarizer, model, sent):
    context = context_of(summarizer.send(sent))
    model.answer = lambda _: says("Un résumé.")
    summarizer.send("in French", context=context)
    model.reset()
    summarizer.send("shorter", context=context)
    [[original, *since]] = model.conversations
    assert since == ["A summary.", "in French", "Un résumé.", "shorter"]
    assert (sent in original) == (sent == TEXT)


@pytest.mark.parametrize("sent", ["Thanks! Now put it in French.", "Cats sleep. Dogs bark. " * 20])
def test_the_model_sees_the_conversation_and_judges_what_is_a_follow_up(summarizer, model, sent):
    summarizer.send(sent, context=context_of(summarizer.send(TEXT)))
    assert model.conversations[-1] == [TEXT, "A summary.", sent.strip()]
    told = ["last summary" in request["messages"][0]["content"] for request in model.requests]
    assert told == [False, True]


def test_progress_and_failures_are_not_shown_to_the_model(summarizer, model):
    context = context_of(summarizer.send(LONG_TEXT))
    summarizer.send([file_part(b"\xff", "a.txt")], context=context)
    summarizer.send("shorter", context=context)
    assert model.conversations[-1][1:] == ["A summary.", "shorter"]


def test_a_long_conversation_loses_its_oldest_turns_first(summarizer, model):
    context = context_of(summarizer.send(TEXT))
    for number in range(6):
        summarizer.send(f"Text {number}. {TEXT * 8}", context=context)
    shown = "".join(model.conversations[-1])
    assert "Text 4." in shown and "Text 0." not in shown and len(shown) < PIECE + 50


def test_a_follow_up_that_overflows_keeps_the_summary_and_drops_its_text(summarizer, model):
    context = context_of(summarizer.send(TEXT * 10))
    too_long = refuses(400, "prompt is too long")
    model.answer = lambda _: too_long if TEXT in model.conversations[-1][0] else says("Less.")
    assert text(summarizer.send("shorter", context=context)) == "Less."
    assert model.conversations[-1][1:] == ["A summary.", "shorter"]


def test_a_follow_up_is_never_sent_without_its_summary(summarizer, model):
    model.answer = lambda _: says(LONG_TEXT)
    context = context_of(summarizer.send(TEXT))
    model.reset()
    model.answer = lambda _: refuses(400, "prompt is too long")
    assert "context window" in failure(summarizer.send("shorter", context=context))
    assert all(shown[-2:] == [LONG_TEXT, "shorter"] for shown in model.conversations)


def test_a_transcript_reaches_the_model_as_who_said_what(summarizer, model):
    vtt = "WEBVTT\n\nc1\n00:01.000 --> 00:02.000\n<v Ada>We ship on Friday.</v>\n"
    summarizer.send([file_part(vtt, "a.vtt", mediaType="text/vtt")])
    assert model.prompts == ["Ada: We ship on Friday."]


STALLS = {
    "in mid-answer": events(delta("A"), then_stall=True),
    "before its headers": Reply(None, then_stall=True),
}


@pytest.mark.parametrize("stall", STALLS.values(), ids=STALLS)
def test_a_cancel_hangs_up_on_a_silent_model(summarizer, model, stall):
    model.answer = lambda _: stall
    task_id = summarizer.start(TEXT)
    eventually(lambda: model.requests)
    assert model.hang_ups == 0
    summarizer.cancel(task_id)
    eventually(lambda: model.hang_ups)
    assert state(summarizer.get(task_id)) == "canceled"


@pytest.mark.external
def test_the_deadline_hangs_up_and_nothing_is_asked_again(load, model):
    summarizer = load(SUMMARIZER, OPENAI_BASE_URL=model.url, A2A_TASK_TIMEOUT=5)
    eventually(lambda: state(summarizer.send(TEXT)) == "completed")  # openai is slow to import.
    model.reset()
    model.answer = lambda _: STALLS["before its headers"]
    words = failure(summarizer.send(TEXT))
    assert "A2A_TASK_TIMEOUT" in words and "gpt-5.4-mini" in words
    eventually(lambda: model.hang_ups)
    assert len(model.requests) == 1


def start_up(**settings):
    """What loading the agent prints. It calls no model."""
    load = "import runpy, sys; runpy.run_path(sys.argv[1]); print('openai' in sys.modules)"
    command = [sys.executable, "-c", load, SUMMARIZER]
    return subprocess.run(
        command, env=clean_environment(**settings), capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("settings", "back_end"),
    [
        ({}, "key sentences"),
        ({"OPENAI_API_KEY": KEY}, "gpt-5.4-mini at https://api.openai.com/v1"),
        ({"OPENAI_BASE_URL": f"http://me:{KEY}@127.0.0.1:1/v1"}, "at http://127.0.0.1:1/v1"),
    ],
)
def test_start_up_logs_the_back_end_and_does_not_import_openai(settings, back_end):
    started = start_up(**settings)
    assert back_end in started.stderr and KEY not in started.stderr
    assert started.stdout == "False\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_API_KEY", f"Bearer {KEY}"),
        ("OPENAI_BASE_URL", "localhost:11434"),
        ("SUMMARIZER_PIECE_BYTES", "8k"),
        ("SUMMARIZER_PIECE_BYTES", "0"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(load, name, value):
    with pytest.raises(ValueError, match=f"{name} must be") as raised:
        load(SUMMARIZER, **{name: value})
    assert KEY not in "".join(traceback.format_exception(raised.value))
