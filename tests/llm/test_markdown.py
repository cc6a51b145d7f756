"""Which text is marked as Markdown, and that the mark changes nothing else for a caller."""

import asyncio
import json
from dataclasses import dataclass

import pytest

from flask_a2a import Failed, File
from flask_a2a.testing import connect
from support.model_server import refuses, says
from support.servers import eventually
from support.wire import LocalCaller, said, text

PLAIN, MARKDOWN = "text/plain", "text/markdown"


@pytest.fixture
def app_with(make_agent):
    def make(skill, **options):
        app = make_agent()
        app.skill(id="it", **options)(skill)
        return app

    return make


def types_in(answer):
    """The media types of the parts of a task, a bare message or an artifact update."""
    holders = answer.get("artifacts") or [answer.get("artifact", answer)]
    return [part.get("mediaType") for holder in holders for part in holder["parts"]]


@pytest.mark.parametrize(
    ("modes", "of_its_own", "of_a_model"),
    [
        (None, None, MARKDOWN),
        ([MARKDOWN], MARKDOWN, MARKDOWN),
        (["text/markdown; charset=utf-8", "image/png"], MARKDOWN, MARKDOWN),
        ([PLAIN, MARKDOWN], None, MARKDOWN),
        ([PLAIN], None, None),
    ],
)
def test_the_output_modes_say_which_text_is_markdown(
    app_with, model, modes, of_its_own, of_a_model
):
    def skill(turn):
        return "".join(model.stream(turn, "", "Hi")) if turn.text == "ask" else "My own."

    caller = LocalCaller(app_with(skill, output_modes=modes))
    assert types_in(caller.send("ask")) == [of_a_model]
    assert types_in(caller.send("answer")) == [of_its_own]


@pytest.mark.parametrize(("own", "given"), [(None, MARKDOWN), ([PLAIN], None)])
def test_the_agents_modes_count_for_a_skill_that_lists_none(make_agent, own, given):
    app = make_agent(default_output_modes=[MARKDOWN])
    app.skill(id="it", output_modes=own)(lambda turn: turn.text)
    assert types_in(LocalCaller(app).send("Hi")) == [given]


def test_only_the_text_of_an_answer_is_marked(app_with):
    app = app_with(lambda turn: ("*a*", {"n": 1}, File("a", "a.txt")), output_modes=[MARKDOWN])
    assert types_in(LocalCaller(app).send("Hi")) == [MARKDOWN, None, PLAIN]


@pytest.mark.parametrize("task", [True, False])
def test_chunks_that_are_joined_keep_the_mark(app_with, model, task):
    caller = LocalCaller(app_with(lambda turn: model.chat(turn, ""), task=task))
    assert types_in(caller.send("Hi")) == [MARKDOWN]


def test_an_unfinished_answer_is_marked_when_it_is_followed_listed_fetched_or_canceled(app_with):
    def skill(turn):
        yield from ["*a* "] * 150  # A long log is stored added up.
        turn.progress("Resting")
        turn.sleep(60)

    caller = LocalCaller(app := app_with(skill, output_modes=[MARKDOWN]))
    task_id = caller.start("Hi")
    eventually(lambda: said(caller.get(task_id)))
    with caller.post("subscribe", {"id": task_id}) as stream:
        followed = json.loads(next(stream.response).removeprefix(b"data: "))["result"]["task"]
    [listed] = app.test_client().get("/tasks?includeArtifacts=true").json["tasks"]
    for task in (followed, listed, caller.get(task_id), caller.cancel(task_id)):
        assert types_in(task) == [MARKDOWN]


def test_a_chunk_before_the_models_is_part_of_one_markdown_text(app_with, model):
    def skill(turn):
        yield "In short: "
        yield from model.stream(turn, "", turn.text)

    with connect(app_with(skill)) as agent:
        *_, last = agent.stream("Hi")
        for task in (last.task, agent.get(last.task.id), agent.send("Hi")):
            [part] = task.artifacts[0].parts
            assert (task.text, part.media_type) == ("In short: A summary.", MARKDOWN)


@pytest.mark.parametrize(("first", "given"), [("ask", MARKDOWN), ("answer", None)])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_models_text_that_a_step_gives_again_is_marked(app_with, model, is_async, first, given):
    def write(turn):
        return "".join(model.stream(turn, "", "Hi")) if turn.text == "ask" else "My own."

    def skill(turn):
        draft = turn.step("draft", write, turn)
        return draft if turn.confirm("Send it?") else "Not sent."

    async def async_skill(turn):
        draft = await turn.step("draft", asyncio.to_thread, write, turn)
        return draft if turn.confirm("Send it?") else "Not sent."

    caller = LocalCaller(app_with(async_skill if is_async else skill))
    assert types_in(caller.send("yes", task=caller.send(first)["id"])) == [given]


def test_text_stays_plain_after_parse_and_after_a_model_that_never_spoke(app_with, model, server):
    @dataclass
    class Name:
        name: str

    def skill(turn):
        with pytest.raises(Failed):
            list(model.stream(turn, "", turn.text))
        return model.parse(turn, "", turn.text, Name).name

    server.script(refuses(401, "No."), says('{"name": "__init__"}'))
    assert LocalCaller(app_with(skill)).send("Hi")["artifacts"][0]["parts"] == [
        {"text": "__init__"}
    ]


def test_a_marked_answer_is_text_in_the_history_and_to_another_agent(app_with, model):
    def skill(turn):
        return turn.history[-1].text if turn.history else model.stream(turn, "", turn.text)

    caller = LocalCaller(app_with(skill))
    first = caller.send("Hi")
    later = caller.send("Again", context=first["contextId"])
    assert later["artifacts"][0]["parts"] == [{"text": "A summary."}]
    other = LocalCaller(app_with(lambda turn: turn.text))
    assert text(other.send(first["artifacts"][0]["parts"])) == "A summary."
