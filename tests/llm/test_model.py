"""Model in an agent of its own, through the real openai package, against a scripted server."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from flask_a2a import File
from flask_a2a.llm import Model, Overflow
from flask_a2a.settings import SettingError
from support.model_server import ModelServer, Reply, calls, counts, delta, events, refuses, says
from support.servers import eventually
from support.wire import (
    MARKDOWN,
    Caller,
    LocalCaller,
    context_of,
    file_part,
    metadata,
    said,
    state,
    text,
)

SILENCE = Reply(None, then_stall=True)


@pytest.fixture
def start(make_agent, model):
    def ask(turn):
        return model.stream(turn, "Be kind.", turn.text, files=turn.files, history=turn.history)

    def start(skill=ask, task=True, **settings):
        app = make_agent(**settings)
        app.skill(skill, task=task, input_modes=["*/*"])
        return LocalCaller(app)

    return start


def test_arguments_come_before_the_environment_and_that_before_the_env_file(
    server, start, monkeypatch
):
    Path(".env").write_text(f"OPENAI_BASE_URL={server.url}\nOPENAI_API_KEY=a\nOPENAI_MODEL=a\n")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "b")
    model = Model(name="c")  # No Agent has read the file yet.
    start(lambda turn: model.stream(turn, "", "Hi")).send("Hi")
    assert (server.requests[0]["model"], server.authorizations) == ("c", ["Bearer b"])


@pytest.fixture
def secrets(monkeypatch):
    """Each variable that openai can turn into a header."""
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-1\n x-team : secret-2")


@pytest.mark.parametrize("environments_url", ["", "http://127.0.0.1:1/v1"])
@pytest.mark.parametrize(("key", "sent"), [(None, "none"), ("", "none"), ("own", "own")])
def test_another_server_gets_none_of_the_environments_secrets(
    server, start, secrets, monkeypatch, environments_url, key, sent
):
    monkeypatch.setenv("OPENAI_BASE_URL", environments_url)
    model = Model(base_url=server.url, api_key=key)
    assert text(start(lambda turn: model.stream(turn, "", "Hi")).send("Hi")) == "A summary."
    assert server.authorizations == [f"Bearer {sent}"] and "secret" not in str(server.headers[0])


@pytest.mark.parametrize("name", ["Authorization", "authorization"])
def test_a_custom_header_does_not_replace_another_servers_key(server, start, monkeypatch, name):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"{name}: Bearer secret")
    model = Model(base_url=server.url, api_key="own")
    start(lambda turn: model.stream(turn, "", "Hi")).send("Hi")
    assert server.headers[0].get_all("Authorization") == ["Bearer own"]


def test_the_environments_server_gets_its_secrets_at_any_path(server, start, secrets, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    model = Model(base_url=server.url)
    start(lambda turn: model.stream(turn, "", "Hi")).send("Hi")
    names = ["Authorization", "OpenAI-Organization", "OpenAI-Project", "X-Gateway"]
    sent = [server.headers[0][name] for name in names]
    assert sent == ["Bearer secret-API_KEY", "secret-ORG_ID", "secret-PROJECT_ID", "secret-1"]


def test_a_redirect_to_another_server_takes_no_secret_along(server, start, secrets, monkeypatch):
    with ModelServer() as moved:
        monkeypatch.setenv("OPENAI_BASE_URL", moved.url)
        moved.answer = lambda _: Reply("", 307, headers={"Location": f"{server.url}/there"})
        assert text(start(lambda turn: Model().stream(turn, "", "Hi")).send("Hi")) == "A summary."
    assert "secret-1" in str(moved.headers[0]) and "secret" not in str(server.headers[0])


def test_openai_has_the_key_only_if_the_environment_names_no_other_server(secrets, monkeypatch):
    assert Model(base_url="https://api.openai.com:443/v1").endpoint.api_key
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert not Model(base_url="https://api.openai.com/v1").endpoint.api_key
    assert not Model(base_url="").endpoint.api_key


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_by_another_server_says_that_the_key_was_kept_from_it(server, start, status):
    server.answer = lambda _: refuses(status, "No")
    agent = start()
    refused = agent.send("Hi")
    assert "Check Model's api_key, since OPENAI_API_KEY goes only to" in said(refused)
    agent.send("Again", context=context_of(refused))
    assert "api_key" not in str(server.conversations[1])


def test_a_bad_argument_is_named_and_not_repeated():
    with pytest.raises(SettingError, match=r"^Model's api_key must be the key alone") as raised:
        Model(api_key="Bearer secret")
    assert "secret" not in str(raised.value)


def test_calling_a_model_that_is_not_configured_names_the_settings(start):
    model = Model()
    assert not model.configured and Model(api_key="k").configured
    task = start(lambda turn: model.stream(turn, "", "Hi")).send("Hi")
    assert state(task) == "failed"
    assert "OPENAI_API_KEY" in said(task) and "OPENAI_BASE_URL" in said(task)


def test_making_a_model_does_not_import_openai():
    script = "import sys, flask_a2a.llm as m; m.Model(api_key='k'); print('openai' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_the_history_goes_before_the_question_with_its_data_and_files(server, start):
    agent = start()
    first = agent.send([{"text": "Read"}, {"data": {"a": 1}}, file_part("Notes", "n.txt")])
    agent.send("And?", context=context_of(first))
    assert server.prompts[0] == "Read\n\nNotes"
    assert [(each["role"], each["content"]) for each in server.requests[1]["messages"]] == [
        ("system", "Be kind."),
        ("user", 'Read\n\n{"a": 1}\n\nNotes'),
        ("assistant", "A summary."),
        ("user", "And?"),
    ]


def test_a_file_that_cannot_be_read_is_rejected_and_spoils_no_later_turn(server, start):
    agent = start()
    first = agent.send([file_part(b"\xff", "old.txt")])
    assert state(first) == "rejected" and "UTF-8" in said(first)
    assert state(agent.send("Hi", context=context_of(first))) == "completed"
    assert "old.txt" in server.conversations[0][0]


def test_messages_in_a_row_from_one_side_are_joined_and_its_images_are_named(server, model, start):
    def skill(turn):
        if not turn.history:
            turn.progress("Drawing")
            return File(b"\x89PNG", "a.png")
        return model.stream(turn, "", turn.text, history=turn.history)

    agent = start(skill)
    agent.send("Nice", context=context_of(agent.send("Draw")))
    roles = [each["role"] for each in server.requests[0]["messages"]]
    assert roles == ["system", "user", "assistant", "user"]
    assert server.conversations[0][1].endswith("not shown: a.png)")


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (["Hel", "lo", " wor", "ld"], ["Hello ", "world"]),
        (["\n", "При", "вет,\nми", "р"], ["Привет,\n", "мир"]),
        (["안녕", "하세요", " 여러", "분"], ["안녕하세요 ", "여러분"]),
        (["電車", "です", "。"], ["電車", "です", "。"]),
        (["สวัส", "ดี"], ["สวัส", "ดี"]),
        (["用Py", "thon", "写"], ["用", "Python写"]),
        (["x" * 150] * 3, ["x" * 300, "x" * 150]),
    ],
)
def test_chunks_are_whole_words_where_the_script_has_spaces(
    server, model, agent_of, tokens, expected
):
    server.answer = lambda _: says(*tokens)
    updates = agent_of(lambda turn: model.stream(turn, "", turn.text)).stream("Hi")
    assert [update.text for update in updates if update.text] == expected


@pytest.mark.parametrize(
    "reply",
    [
        events(delta("Half a wo"), {"error": {"message": "Out of context window"}}),
        events(delta("Half a wo")),
        events(delta("Half a wo"), headers={"Content-Length": "9999"}),
    ],
    ids=["an error", "no ending", "a dropped connection"],
)
def test_a_fault_in_mid_answer_keeps_the_text_so_far_and_is_not_tried_again(server, start, reply):
    server.answer = lambda _: reply
    task = start().send("Hi")
    assert (state(task), text(task), len(server.requests)) == ("failed", "Half a wo", 1)
    assert said(task).startswith("The model's server")


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "eos_token", "end_turn"])
def test_a_reason_known_to_mean_whole_gives_the_answer_alone(server, start, reason):
    server.answer = lambda _: says("Done.", finish=reason)
    [artifact] = start().send("Hi")["artifacts"]
    assert text(artifact) == "Done." and artifact["metadata"] == MARKDOWN


@pytest.mark.parametrize(
    "reason", ["length", "content_filter", "model_length", "insufficient_system_resource", "new"]
)
def test_any_other_reason_marks_the_answer_as_cut_short(server, start, reason):
    server.answer = lambda _: says("Half", finish=reason)
    task = start().send("Hi")
    assert metadata(task) == MARKDOWN | {"cutShort": True}
    assert text(task).startswith("Half\n\n(Cut short")


def test_a_bare_message_that_is_cut_short_says_so(server, start):
    server.answer = lambda _: says("Half", finish="length")
    assert "(Cut short" in text(start(task=False).send("Hi"))


def test_a_refusal_rejects_the_task_with_the_models_words(server, start):
    refusals = [{"choices": [{"delta": {"refusal": words}}]} for words in ("I can", "not help.")]
    server.answer = lambda _: events(*refusals, delta(None, "stop"))
    task = start().send("Hi")
    assert (state(task), said(task)) == ("rejected", "The model refused: I cannot help.")


@pytest.mark.parametrize(("reason", "blamed"), [("length", True), ("content_filter", False)])
def test_an_empty_answer_is_put_down_to_thinking_only_if_tokens_ran_out(
    server, start, reason, blamed
):
    server.answer = lambda _: says(finish=reason)
    words = said(start().send("Hi"))
    assert reason in words and ("reasoning" in words) == blamed and "SUMMARIZER" not in words


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens must be at least 1, got -212.",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        "This model's maximum context length is 128 tokens.",
    ],
)
def test_an_overflow_can_be_caught_and_otherwise_fails_the_task(server, model, start, words):
    def careful(turn):
        try:
            return "".join(model.stream(turn, "", turn.text))
        except Overflow:
            return "Caught"

    server.answer = lambda _: refuses(400, words)
    assert text(start(careful, name="Careful").send("Hi")) == "Caught"
    task = start().send("Hi")
    assert state(task) == "failed" and "context window of the model m1" in said(task)


@pytest.mark.parametrize(("status", "requests"), [(429, 3), (503, 3), (400, 1), (401, 1)])
def test_only_a_passing_fault_is_tried_again(server, start, status, requests):
    server.answer = lambda _: refuses(status, "No")
    assert f"HTTP {status}" in said(start().send("Hi")) and len(server.requests) == requests


def test_an_answer_after_a_passing_fault_counts(server, start):
    server.answer = lambda _: says("Yes") if server.requests[1:] else refuses(503, "Busy")
    assert text(start().send("Hi")) == "Yes"


@pytest.mark.parametrize("status", [429, 503])
def test_a_wait_that_would_outlast_the_task_is_not_begun(server, start, status):
    server.answer = lambda _: replace(refuses(status, "Slow down"), headers={"Retry-After": "60"})
    assert "Slow down" in said(start(task_timeout=30).send("Hi")) and len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        (SILENCE, ""),
        pytest.param(events(delta("Hal"), then_stall=True), "Hal", marks=pytest.mark.external),
    ],
)
def test_a_silent_model_is_named_just_before_the_deadline(server, start, reply, kept):
    server.answer = lambda _: reply
    agent, started = start(task_timeout=2), time.monotonic()
    task = agent.send("Hi")
    assert time.monotonic() - started > 1.5
    assert (state(task), text(task), len(server.requests)) == ("failed", kept, 1)
    assert "The model m1" in said(task) and "A2A_TASK_TIMEOUT" in said(task)
    eventually(lambda: server.hang_ups)


def test_a_skill_that_stops_reading_hangs_up(server, model, start):
    server.answer = lambda _: events(delta("One two"), then_stall=True)
    assert text(start(lambda turn: next(model.stream(turn, "", "Hi"))).send("Hi")) == "One "
    eventually(lambda: server.hang_ups, seconds=5)


@pytest.mark.external
@pytest.mark.parametrize("flags", [[], ["--gevent"]], ids=["threads", "gevent"])
def test_a_cancel_hangs_up_on_a_model_that_has_said_nothing(server, serve, flags):
    by_name = server.url.replace("127.0.0.1", "localhost")  # The loop looks it up on a thread.
    agent = Caller(serve("summarizer", *flags, OPENAI_BASE_URL=by_name).url)
    assert text(agent.send("Trams run.")) == "A summary."
    server.answer = lambda _: SILENCE
    task_id = agent.start("Trams run.")
    eventually(lambda: server.requests[1:])
    assert not server.hang_ups and state(agent.cancel(task_id)) == "canceled"
    eventually(lambda: server.hang_ups, seconds=5)
    assert len(server.requests) == 2


def test_a_calls_keywords_go_over_the_models_and_none_leaves_a_field_out(server, start):
    model = Model(base_url=server.url, temperature=0, top_k=5, seed=1)
    start(lambda turn: model.stream(turn, "", "Hi", seed=2, top_k=None)).send("Hi")
    start(lambda turn: model.chat(turn, "", stop=["."]), name="Other").send("Hi")
    ours = {"model", "messages", "stream", "stream_options"}
    assert [{name: each[name] for name in each.keys() - ours} for each in server.requests] == [
        {"temperature": 0, "seed": 2},
        {"temperature": 0, "top_k": 5, "seed": 1, "stop": ["."]},
    ]


@pytest.mark.parametrize(
    ("field", "words"),
    [({"model": "m"}, "takes name="), ({"stream": False}, "stream="), ({"stop": {1}}, "JSON")],
)
def test_a_keyword_that_cannot_be_a_field_is_refused_at_once(field, words):
    with pytest.raises(TypeError, match=words):
        Model(**field)


def test_usage_is_the_sum_of_the_turns_requests(server, model, start):
    # Some servers send the count so far with each chunk.
    server.answer = lambda _: events(delta("A "), counts(7, 1), delta("b", "stop"), counts(7, 2))
    agent = start(
        lambda turn: "".join([*model.stream(turn, "", "1"), *model.stream(turn, "", "2")])
    )
    assert metadata(agent.send("Hi"))["usage"] == {"inputTokens": 14, "outputTokens": 4}
    streamed = start(name="Streamed").send("Hi")
    assert metadata(streamed)["usage"] == {"inputTokens": 7, "outputTokens": 2}


def test_a_refusal_that_only_repeats_the_request_does_not_end_the_counting(server, start):
    server.act_as(lambda sent: refuses(422, str(sent)) if "Bad" in str(sent) else says("Fine"))
    agent = start()
    assert [state(agent.send(each)) for each in ("Bad", "Good")] == ["failed", "completed"]
    assert "stream_options" in server.requests[-1]


def test_a_tools_call_is_no_answer_where_there_are_no_tools(server, start):
    server.answer = lambda _: calls(("add", {}))
    assert "was empty" in said(start().send("Hi"))


def test_a_stop_does_not_undo_a_length(server, start):
    server.answer = lambda _: events(delta("Half", "length"), delta(None, "stop"))
    assert metadata(start().send("Hi")) == MARKDOWN | {"cutShort": True}
