"""`Model.chat`, through the real openai package, against a scripted server on loopback."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import pytest

from flask_a2a import Failed, File, InputRequired, Rejected, Turn
from flask_a2a.llm import Overflow
from flask_a2a.testing import connect
from support.bundled import bundled
from support.model_server import calls, delta, events, piece, refuses, says
from support.servers import eventually, slow
from support.wire import MARKDOWN, Caller, text


def add(a: int, b: int = 1) -> int:
    """Adds."""
    return a + b


async def later(word: str, turn: Turn) -> dict:
    await asyncio.sleep(0)
    return {"word": word, "asked": turn.text}


def ends(how: str):
    raise {"reject": Rejected, "fail": Failed}.get(how, KeyError)("its words")


def test_with_no_tools_it_streams_and_offers_none(chat, server):
    updates = list(chat().stream("hi"))
    assert [update.text for update in updates if update.text] == ["A ", "summary."]
    assert "tools" not in server.requests[0]


def test_plain_and_async_tools_are_described_called_and_shown_as_progress(chat, server):
    server.script(calls(("add", {"a": 2}), ("later", {"word": "x"}), before=["One moment."]))
    updates = list(chat(add, later).stream("hi"))
    offered = [tool["function"] for tool in server.requests[0]["tools"]]
    assert (offered[0]["name"], offered[0]["description"]) == ("add", "Adds.")
    assert [list(each["parameters"]["properties"]) for each in offered] == [["a", "b"], ["word"]]
    assert [update.message for update in updates if update.message] == [
        "Calling add",
        "Calling later",
    ]
    assert server.results == ["3", '{"word": "x", "asked": "hi"}']
    assert updates[-1].task.text == f"One moment.\n\n{server.results[1]}"


@pytest.mark.parametrize(
    "pieces",
    [
        [
            piece(0, "add", id="x"),
            piece(1, "add", '{"a"', "y"),
            piece(0, None, '{"a": 1}'),
            piece(1, None, ": 5}"),
        ],
        [piece(0, "add", '{"a": 1}', "x"), piece(0, "add", '{"a": 5}', "y")],
        [piece(0, "add", '{"a": 1}'), piece(1, "add", '{"a": 5}')],
        [piece(None, "add", '{"a": 1}', ""), piece(None, "add", '{"a": 5}', "")],
        [piece(None, "add", each) for each in ('{"a"', ": 1}", "", '{"a"', ": 5}")],
    ],
    ids=["interleaved", "one index", "no ids", "neither", "neither, and the name repeated"],
)
def test_calls_are_put_together_from_their_pieces(chat, server, pieces):
    server.script(events(*pieces, delta(None, "stop")))
    chat(add).send("hi")
    _, _, asked, *answered = server.requests[-1]["messages"]
    assert server.results == ["2", "6"]
    assert [call["id"] for call in asked["tool_calls"]] == [
        each["tool_call_id"] for each in answered
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (("add", {"a": "many"}), "a: Input should be a valid integer"),
        (("add", {"a": 1, "c": 2}), "c: Extra inputs"),
        (("add", '{"a": '), "one JSON object"),
        (("add", ""), "a: Field required"),
        (("subtract", {}), "no tool 'subtract'. The tools are: add, ends."),
        (("ends", {"how": "reject"}), "its words"),
        (("ends", {"how": "fail"}), "its words"),
    ],
)
def test_what_goes_wrong_goes_back_to_the_model_as_words(chat, server, call, words):
    server.script(calls(call))
    assert chat(add, ends).send("hi").state == "completed"
    assert words in server.results[0]


def arguments_sent(server):
    messages = server.requests[-1]["messages"]
    return [call["function"]["arguments"] for it in messages for call in it.get("tool_calls", [])]


@pytest.mark.parametrize("name", ["add", "subtract"])
@pytest.mark.parametrize("max_steps", [1, 10])
def test_broken_arguments_are_never_sent_back(chat, server, name, max_steps):
    """With one step, the calls are stored but never made."""
    server.script(calls((name, '{"a": '), ("add", {"a": 1})))
    agent = chat(add, max_steps=max_steps)
    agent.send("again", context_id=agent.send("hi").context_id)
    assert arguments_sent(server) == ["{}", '{"a": 1}']


def test_any_other_exceptions_text_stays_in_the_log(chat, server, caplog):
    server.script(calls(("ends", {"how": "crash"})))
    assert chat(ends).send("hi").text == "Error: The tool crashed."
    assert "its words" in caplog.text


@pytest.mark.parametrize(("options", "steps"), [({}, 10), ({"max_steps": 2}, 2)])
def test_the_loop_ends_after_a_stated_number_of_steps(chat, server, options, steps):
    server.answer = lambda _: calls(("add", {"a": 1}))
    task = chat(add, **options).send("hi")
    assert (task.state, len(server.requests)) == ("failed", steps)
    assert f"after {steps} steps" in task.message


def test_the_model_sees_the_conversation_with_its_earlier_tool_calls(chat, server):
    server.script(calls(("add", {"a": 2})), says("It is 3."))
    agent = chat(add)
    first = agent.send("What is 2 + 1?")
    agent.send("Thanks", context_id=first.context_id)
    sent = server.requests[-1]["messages"]
    assert [each["content"] for each in sent] == [
        "Be kind.",
        "What is 2 + 1?",
        "",
        "3",
        "It is 3.",
        "Thanks",
    ]
    assert sent[2]["tool_calls"][0]["function"]["name"] == "add"
    assert "call-0" not in str(agent.get(first).to_wire())


def test_the_calls_of_a_task_that_failed_are_remembered(chat, server):
    server.script(calls(("add", {"a": 2})), refuses(400, "Not now"))
    agent = chat(add)
    assert agent.send("Add", context_id="c").state == "failed"
    agent.send("Try again", context_id="c")
    assert server.conversations[-1] == ["Add", "", "3", "Try again"]


def test_a_skill_may_ask_its_own_question_after_a_chat(agent_of, model, server):
    def talk(turn):
        yield from model.chat(turn, "Be kind.", [add])
        raise InputRequired("More?")

    server.script(calls(("add", {"a": 2})), says("It is 3."))
    agent = agent_of(talk)
    agent.send("Thanks", task=agent.send("Add"))
    assert server.conversations[-1] == ["Add", "", "3", "It is 3.\n\nMore?", "Thanks"]


def test_bad_arguments_for_another_agents_typed_skill_go_back_to_the_model(chat, server):
    server.script(calls(("loan", {"principal": 1}), ("loan", {"amount": "many", "rate": 4})))
    with bundled("loan") as loan:
        assert chat(loan).send("hi").state == "completed"
    assert "no field 'principal'" in server.results[0] and "must be a number" in server.results[1]


def test_an_answer_is_not_lost_while_its_tool_is_away(agent_of, model, server):
    def confirm(turn: Turn):
        if turn.text == "hi":
            raise InputRequired("Sure?")
        return turn.text

    tools = [confirm]
    server.script(calls(("confirm", {})))
    agent = agent_of(lambda turn: model.chat(turn, "Be kind.", tools))
    asked = agent.send("hi")
    tools.clear()
    assert "Send your answer again" in agent.send("Yes", task=asked).message
    tools.append(confirm)
    assert agent.send("Yes", task=asked).text == "Yes"


def test_a_long_conversation_loses_its_oldest_turns_and_says_so(chat, server):
    agent = chat()
    for words in ("one", "two", "three"):
        agent.send(words, context_id="c")
    too_long = refuses(400, "over the context length")
    server.answer = lambda _: too_long if len(server.requests[-1]["messages"]) > 4 else says("OK")
    task = agent.send("four", context_id="c")
    assert server.conversations[-1] == ["three", "A summary.", "four"]
    assert task.artifacts[0].metadata == MARKDOWN | {"droppedTurns": 2}
    server.answer = lambda _: too_long
    assert "does not fit" in agent.send("five", context_id="c").message


@pytest.mark.parametrize(
    ("pieces", "answer"),
    [
        (["<think>Hm.</think>\n\nHello"], "Hello"),
        (["\n<th", "ink>", "Hm <b> ", "</thi", "nk> ", "Hel", "lo"], "Hello"),
        (["<", "b>Write <think> tags"], "<b>Write <think> tags"),
        (["<"], "<"),
    ],
)
def test_thinking_is_not_part_of_the_answer(chat, server, pieces, answer):
    server.script(says(*pieces))
    assert chat().send("hi").text == answer


def test_a_tools_question_pauses_the_loop_and_no_call_is_made_twice(chat, server):
    made = []

    def note(word: str):
        made.append(word)

    def confirm(turn: Turn):
        if not turn.history:
            raise InputRequired("Sure?")
        return turn.text, File("Signed", "form.txt")

    server.script(calls(("note", {"word": "a"}), ("confirm", {}), ("note", {"word": "b"})))
    agent = chat(note, confirm)
    done = agent.send("Yes", task=agent.send("hi"))
    assert (made, len(server.requests), done.files[0].name) == (["a", "b"], 2, "form.txt")
    assert server.results[1] == "Yes\n(The user has been given the file form.txt.)"


def test_a_cancel_reaches_an_async_tool(chat, server):
    seen = []

    async def hang():
        try:
            seen.append("started")
            await asyncio.sleep(600)
        finally:
            seen.append("ended")

    server.script(calls(("hang", {})))
    agent = chat(hang)
    task = agent.send("hi", wait=False)
    eventually(lambda: seen)
    agent.cancel(task)
    eventually(lambda: "ended" in seen, seconds=5)


@pytest.fixture
def bookers(make_agent):
    """Two agents whose skills have the same id."""

    def make(name):
        app = make_agent(name)

        @app.skill
        def book(turn):
            if turn.text.endswith("?"):
                raise InputRequired("How many?")
            return f"{name} took {turn.text}"

        return connect(app)

    with make("Hotels") as hotels, make("Flights") as flights:
        yield hotels, flights


@pytest.fixture
def changing_team(agent_of, model):
    """An agent, and the list of tools that it takes on each turn."""
    tools = []
    return agent_of(lambda turn: model.chat(turn, "Be kind.", tools)), tools


def test_a_tool_keeps_its_name_when_another_agent_comes_back(changing_team, bookers, server):
    (agent, tools), (hotels, flights) = changing_team, bookers
    server.script(calls(("book", {"text": "Rome?"}), ("book", {"text": "Oslo"})))
    tools[:] = [flights]
    asked = agent.send("hi")
    tools[:] = [hotels, flights]
    agent.send("3", task=asked)
    assert server.results == ["Flights took 3", "Flights took Oslo"]
    assert (len(flights.list()), hotels.list()) == (2, [])


def test_a_tool_keeps_its_name_when_another_agent_goes_down(changing_team, bookers, server):
    (agent, tools), (hotels, flights) = changing_team, bookers
    server.script(calls(("book_2", {"text": "Rome?"}), ("book", {"text": "Ritz"})))
    tools[:] = [hotels, flights]
    asked = agent.send("hi")
    tools[:] = [hotels]
    again = agent.send("3", task=asked)
    assert again.message == "Flights cannot be reached. Send your answer again."
    tools[:] = [flights]
    agent.send("3", task=asked)
    assert server.results == ["Flights took 3", "Error: Hotels cannot be reached."]


@pytest.mark.parametrize("reason", ["length", "content_filter"])
@pytest.mark.parametrize("arguments", ["", '{"custo', '{"customer": "Ada"}'])
def test_a_call_in_a_reply_that_was_cut_short_is_not_made(chat, server, reason, arguments):
    made = []

    def cancel_orders(customer: str = "everyone"):
        made.append(customer)

    cut = events(piece(0, "cancel_orders", arguments, "x"), delta(None, reason))
    server.script(cut, calls(("cancel_orders", {"customer": "Bob"})), says("Done."))
    task = chat(cancel_orders).send("hi")
    assert (made, task.text, task.artifacts[0].metadata) == (["Bob"], "Done.", MARKDOWN)
    assert "cut short" in server.results[0]
    [call] = server.requests[-1]["messages"][2]["tool_calls"]
    assert isinstance(json.loads(call["function"]["arguments"]), dict)


DAYS = '{"days": 90}'
BROKEN_REPLIES = {
    "the id changes": [piece(0, "purge", "", "x"), piece(0, None, DAYS, "y")],
    "the index changes": [piece(0, "purge", "", "x"), piece(1, None, DAYS)],
    "with the name again": [piece(0, "purge", "", "x"), piece(0, "purge", DAYS, "y")],
    "in mid-arguments": [piece(0, "purge", DAYS[:5], "x"), piece(1, "purge", DAYS[5:], "y")],
    "the name changes": [piece(0, "purge", "", "x"), piece(0, "count", DAYS)],
    "one id twice": [piece(0, "purge", "{}", "x"), piece(1, "purge", DAYS, "x")],
    "length, then stop": [piece(0, "purge", "", "x"), delta(None, "length")],
}


@pytest.mark.parametrize("pieces", BROKEN_REPLIES.values(), ids=BROKEN_REPLIES)
def test_no_call_of_a_broken_reply_is_made(chat, server, pieces):
    made = []

    def purge(days: int = 0):
        made.append(days)

    sound = piece(7, "purge", '{"days": 1}', "w")
    server.script(events(sound, *pieces, delta(None, "stop")), calls(("purge", DAYS)))
    assert chat(purge).send("hi").state == "completed"
    assert made == [90] and all("None of these calls" in each for each in server.results[:-1])
    assert all(call["function"]["name"] for call in server.requests[1]["messages"][2]["tool_calls"])


def test_a_call_that_begins_after_the_end_and_has_none_itself_is_not_made(chat, server):
    server.script(events(delta("Hm", "stop"), piece(0, "ends", "", "x")))
    assert "broke off" in chat(ends).send("hi").message


def test_an_async_tool_may_ask_the_model_only_from_a_thread(chat, model, server, caplog):
    def ask(turn):
        return "".join(model.stream(turn, "", "Inner"))

    async def blocks(turn: Turn):
        return ask(turn)

    async def waits(turn: Turn):
        return await asyncio.to_thread(ask, turn)

    server.script(calls(("blocks", {}), ("waits", {})))
    chat(blocks, waits).send("hi")
    assert server.results == ["Error: The tool crashed.", "Inner"] and "to_thread" in caplog.text


def test_calls_that_have_no_arguments_are_made(chat, server):
    def now():
        return "Noon"

    server.script(calls(("now", ""), ("now", ""), ("add", {"a": 1})))
    chat(now, add).send("hi")
    assert server.results == ["Noon", "Noon", "2"] and arguments_sent(server)[:2] == ["{}", "{}"]


def test_once_a_step_has_been_taken_too_much_is_no_overflow(agent_of, model, server):
    def careful(turn):
        with suppress(Overflow):
            yield from model.chat(turn, "Be kind.", [add])

    server.script(calls(("add", {"a": 1}), before=["Wait."]), refuses(400, "prompt is too long"))
    agent = agent_of(careful)
    assert "does not fit" in agent.send("hi").message


def test_an_agent_keeps_its_context_through_one_users_conversation(make_agent, model, server):
    other, app = make_agent("Notes"), make_agent(tokens="ada:a,bo:b")
    other.skill(id="note")(lambda turn: "|".join(each.text for each in turn.history[::2]) or "-")

    def notes(user, words, context):
        server.script(calls(("note", {"text": words})))
        reply = app.test_client().post(
            "/message:send",
            json={"message": Caller("").params("hi", context=context)["message"]},
            headers={"X-API-Key": user},
        )
        return text(reply.json["task"])

    with connect(other) as remote:
        app.skill(id="chat")(lambda turn: model.chat(turn, "Be kind.", [remote]))
        assert [notes("a", each, "first") for each in "123"] == ["-", "1", "1|2"]
        assert (notes("b", "4", "first"), notes("a", "5", "second")) == ("-", "-")


def test_a_last_step_that_is_cut_short_says_so(chat, server):
    server.script(calls(("add", {"a": 2})), says("It is", finish="length"))
    task = chat(add).send("hi")
    assert task.text.startswith("It is\n\n(Cut short")
    assert task.artifacts[0].metadata == MARKDOWN | {"cutShort": True}


def test_an_emoji_that_is_split_over_two_chunks_is_put_together(chat, server):
    halves = [piece(0, "later", '{"word": "\ud83d', "x"), piece(0, None, '\ude00"}')]
    server.script(events(*halves, delta(None, "stop")), says("Hi \ud83d", "\ude00 and \ud83d"))
    assert chat(later).send("hi").text == "Hi 😀 and \ufffd"
    assert json.loads(server.results[0])["word"] == "😀"


def cancel(agent, task_id):
    agent.cancel(task_id)


def shut_down(agent, task_id):
    for turn in agent._turns.copy():
        turn.shut_down()


def time_out(agent, task_id):
    eventually(lambda: "timed out" in agent.get(task_id).message)


@pytest.mark.parametrize("end", [cancel, shut_down, *slow(time_out)])
def test_a_tool_that_finished_is_seen_in_later_turns_however_its_own_ended(
    agent_of, model, server, end
):
    begun, may_return = [], Event()

    def pay(order: str):
        begun.append(order)
        may_return.wait(20 if order == "B" else 0)
        return f"Paid {order}"

    server.script(calls(*(("pay", {"order": order}) for order in "ABC")))
    agent = agent_of(
        lambda turn: model.chat(turn, "Be kind.", [pay]),
        {"task_timeout": 5 if end is time_out else 60},
    )
    task = agent.send("Pay", context_id="c", wait=False)
    eventually(lambda: "B" in begun)
    end(agent, task.id)
    may_return.set()
    eventually(lambda: not agent._turns)
    agent.send("Again", context_id="c")
    assert begun == ["A", "B"]
    assert server.results[:2] == ["Paid A", "Paid B"] and "not completed" in server.results[2]


@pytest.fixture
def paid():
    return []


@pytest.fixture(params=["confirm", "confirm on a thread", "its own question"])
def refund(request, paid):
    def confirming(order: str, turn: Turn):
        if not turn.confirm(f"Refund {order}?"):
            return "Refused"
        return turn.step("pay", lambda: paid.append(order) or f"Paid {order}")

    def on_a_thread(order: str, turn: Turn):
        with ThreadPoolExecutor() as pool:
            return pool.submit(confirming, order, turn).result()

    def asking(order: str, turn: Turn):
        if turn.text not in ("yes", "no"):
            raise InputRequired(f"Refund {order}?")
        return paid.append(order) or f"Paid {order}" if turn.text == "yes" else "Refused"

    tool = {"confirm": confirming, "confirm on a thread": on_a_thread}.get(request.param, asking)
    tool.__name__ = "refund"
    return tool


@pytest.mark.parametrize("second", ["B2", "A1"])
def test_two_calls_of_a_tool_need_two_approvals(chat, server, refund, paid, second):
    server.script(calls(("refund", {"order": "A1"}), ("refund", {"order": second})))
    agent = chat(refund)
    asked = agent.send("Refund both")
    assert (asked.message, paid) == ("Refund A1?", [])
    assert (agent.send("yes", task=asked).message, paid) == (f"Refund {second}?", ["A1"])
    assert agent.send("no", task=asked).state == "completed"
    assert (paid, server.results) == (["A1"], ["Paid A1", "Refused"])


def test_a_chat_before_an_approval_is_not_held_again(agent_of, model, server):
    def draft(turn):
        first, second = ("".join(model.chat(turn, each, [add])) for each in ("Draft.", "Shorten."))
        return f"{first}|{second}|{turn.confirm(f'Send {second}')}"

    server.script(calls(("add", {"a": 2}), before=["Hm."]), says("It is 3."), says("3."))
    agent = agent_of(draft)
    assert agent.send("yes", task=agent.send("hi")).text == "Hm.\n\nIt is 3.|3.|True"
    assert len(server.requests) == 3


def test_a_tools_question_about_a_field_goes_to_the_model(chat, server):
    def book(time: str):
        raise InputRequired(f"{time} is full.", field="time")

    server.script(calls(("book", {"time": "20:00"})))
    assert chat(book).send("hi").text == "Error: 20:00 is full."


def test_a_yes_that_came_before_the_chat_is_shown_to_no_tool(agent_of, model, server, refund, paid):
    server.script(calls(("refund", {"order": "A1"})))
    agent = agent_of(lambda turn: turn.confirm("Go?") and model.chat(turn, "-", [refund]))
    assert (agent.send("yes", task=agent.send("hi")).message, paid) == ("Refund A1?", [])


def test_a_tools_question_may_be_put_in_other_words(agent_of, model, server):
    def sign(turn: Turn):
        if not turn.history:
            raise InputRequired("Sign here.")
        return turn.text

    def shop(turn):
        try:
            yield from model.chat(turn, "Be kind.", [sign])
        except InputRequired as question:
            raise InputRequired(f"Shop: {question}") from None

    server.script(calls(("sign", {})))
    agent = agent_of(shop)
    agent.send("Ada", task=agent.send("hi"))
    assert server.results == ["Ada"]


def test_a_tools_file_counts_once_towards_the_output_limit(agent_of, model, server):
    def report():
        return File("x" * 45_000)

    server.script(calls(("report", {})))
    agent = agent_of(
        lambda turn: model.chat(turn, "Be kind.", [report]), {"max_output_bytes": 100_000}
    )
    assert agent.send("hi").state == "completed"
