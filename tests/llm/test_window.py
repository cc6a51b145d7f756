"""A server that cuts a prompt to its window and answers, as Ollama does."""

from dataclasses import dataclass
from itertools import takewhile
from pydoc_data.topics import topics

import pytest

from flask_a2a.llm import Overflow
from support.bundled import bundled
from support.model_server import counts, delta, events, piece, refuses
from support.servers import slow

PROSE = " ".join(topics["execmodel"].split() + topics["types"].split())
CHARS_PER_TOKEN = 4


def tokens(count, start=0):
    return PROSE[start * CHARS_PER_TOKEN :][: count * CHARS_PER_TOKEN]


def shared_start(one, other):
    return [*takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


@dataclass
class Cutting:
    """It leaves out the oldest messages, and then the middle of what is left."""

    window: int = 512
    drops_messages: bool = True
    counts_cached: bool = True
    reply: tuple = (delta("It "), delta("is so.", "stop"))
    cached: str = ""

    def __call__(self, request):
        texts = [each["content"] for each in request["messages"]]
        room = self.window * CHARS_PER_TOKEN
        while self.drops_messages and len(texts) > 2 and len("".join(texts)) > room:
            del texts[1]
        read = "".join(texts)[-room:]
        known = 0 if self.counts_cached else len(shared_start(read, self.cached))
        self.cached = read
        counted = [counts((len(read) - known) // CHARS_PER_TOKEN)]
        return events(*self.reply, *(counted if "stream_options" in request else []))


@pytest.fixture(params=["chat", "stream"])
def talker(request, chat, agent_of, model):
    if request.param == "chat":
        return chat()
    return agent_of(lambda turn: model.stream(turn, "Be kind.", turn.text, history=turn.history))


# Both ways share the code that finds a cut, so the quick tests sweep its cases through one.
sweep = pytest.mark.parametrize("talker", ["chat", *slow("stream")], indirect=True)


@sweep
@pytest.mark.parametrize(
    ("window", "text"),
    [
        (512, tokens(2048)),
        (512, tokens(520)),
        (511, tokens(520)),
        (700, tokens(1200)),
        (700, "電車は速いです。" * 1000),
        (512, "=" * 20_000),
        (700, "1,2.5,30\n" * 400),
    ],
    ids=[
        "four times",
        "just over",
        "one kept free",
        "any window",
        "no spaces",
        "no words",
        "a table",
    ],
)
def test_a_cut_prompt_fails_the_task_and_spoils_no_later_turn(talker, server, window, text):
    server.act_as(Cutting(window))
    task = talker.send(text)
    assert task.state == "failed" and "OLLAMA_CONTEXT_LENGTH" in task.message
    assert talker.send("Hi", context_id=task.context_id).state == "completed"
    talker.send("Again", context_id=task.context_id)
    assert server.conversations[-1] == ["Hi", "It is so.", "Again"]


def test_a_text_that_was_left_out_of_the_history_is_not_taken_for_read(talker, server):
    server.act_as(Cutting())
    context = talker.send(tokens(490)).raise_for_state().context_id
    assert "OLLAMA_CONTEXT_LENGTH" in talker.send(tokens(40), context_id=context).message
    again = talker.send(tokens(40), context_id=context)
    assert again.artifacts[0].metadata["droppedTurns"] == 1
    talker.send("And?", context_id=context).raise_for_state()
    assert server.conversations[-1] == [tokens(40), "It is so.", "And?"]
    assert talker.send(tokens(450), context_id=context).artifacts[0].metadata["droppedTurns"] == 3


def test_a_server_that_cuts_and_also_counts_only_what_is_new_is_found_out(talker, server):
    server.act_as(Cutting(counts_cached=False))
    assert "OLLAMA_CONTEXT_LENGTH" in talker.send(tokens(2048)).message


def test_a_tools_result_must_not_push_the_question_out(chat, server):
    def orders():
        return [{"id": number, "is": "paid"} for number in range(70)]

    cutting = Cutting()
    call = events(piece(0, "orders", "{}", "x"), delta(None, "stop"))
    server.act_as(lambda sent: cutting(sent) if server.requests[1:] else call)
    assert "OLLAMA_CONTEXT_LENGTH" in chat(orders).send(tokens(300)).message


@sweep
@pytest.mark.parametrize("drops_messages", [True, False])
def test_a_conversation_that_outgrows_the_window_fails_once_and_goes_on(
    talker, server, drops_messages
):
    server.act_as(Cutting(drops_messages=drops_messages))
    states = [talker.send(tokens(100, 100 * n), context_id="c").state for n in range(16)]
    assert states.count("failed") == 1 and states[-1] == "completed"
    assert server.conversations[-1][-3:] == [tokens(100, 1400), "It is so.", tokens(100, 1500)]


def test_the_summarizer_sends_smaller_pieces_the_second_time(server, monkeypatch):
    server.act_as(Cutting())
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with bundled("summarizer") as agent:
        states = [agent.send(tokens(1400), context_id="c").state for _ in range(2)]
    assert states == ["failed", "completed"]


@sweep
@pytest.mark.parametrize("size", [5, 200, 254, 400, 490])
@pytest.mark.parametrize("counts_cached", [True, False])
def test_a_prompt_that_fits_is_never_taken_for_a_cut_one(talker, server, size, counts_cached):
    server.act_as(Cutting(counts_cached=counts_cached))
    texts = [tokens(size), tokens(size), tokens(size - 3) + "and so?"]
    assert [talker.send(each).state for each in texts] == ["completed"] * 3


def test_nor_is_a_long_conversation_where_only_the_new_tokens_are_counted(talker, server):
    server.act_as(Cutting(window=100_000, counts_cached=False))
    for size in (3000, 510, 300, 10, 1022):
        talker.send(tokens(size, size), context_id="c").raise_for_state()


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (tokens(2000), counts(2002)),
        (tokens(2000), counts(0)),
        (tokens(2000), counts(300, prompt_tokens_details={"cached_tokens": 1700})),
        ("-" * 9000 + " " * 9000 + ".", counts(300)),
    ],
    ids=["all counted", "none counted", "the cached ones apart", "few tokens for its length"],
)
def test_a_count_that_gives_no_cause_for_doubt_costs_no_further_request(chat, server, text, count):
    server.answer = lambda _: events(delta("Yes", "stop"), count)
    assert (chat().send(text).state, len(server.requests)) == ("completed", 1)


@pytest.mark.parametrize(("size", "state"), [(400, "completed"), (2000, "failed")])
def test_if_the_server_will_not_count_again_one_sign_is_not_enough(chat, server, size, state):
    server.script(events(delta("Yes", "stop"), counts(512)), *[refuses(400, "No max_tokens")] * 2)
    assert chat().send(tokens(size)).state == state


@dataclass
class Verdict:
    is_so: bool


@pytest.mark.parametrize(
    ("ask", "reply", "state"),
    [
        (lambda m, turn: [*m.stream(turn, "", turn.text)], delta("So", "stop"), "failed"),
        (lambda m, turn: m.parse(turn, "", turn.text, Verdict), delta("{}", "stop"), "completed"),
        (lambda m, turn: [*m.chat(turn, "", [Verdict])], piece(0, "Verdict", "{}"), "completed"),
    ],
    ids=["stream", "parse", "a tool's call"],
)
def test_a_cut_is_an_overflow_only_if_nothing_was_yielded(
    agent_of, model, server, ask, reply, state
):
    def careful(turn):
        with pytest.raises(Overflow):
            ask(model, turn)
        return "Caught"

    server.act_as(Cutting(reply=(reply, delta(None, "stop"))))
    task = agent_of(careful).send(tokens(2000))
    assert task.state == state and (
        "OLLAMA_CONTEXT_LENGTH" in task.message or task.text == "Caught"
    )
