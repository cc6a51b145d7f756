"""`turn.step` and `turn.confirm`."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from decimal import Decimal
from threading import Event

import pytest

from flask_a2a import A2A, File, InputRequired, RemoteError, Turn
from flask_a2a.testing import connect
from support.servers import eventually
from support.wire import LocalCaller, state, text


@pytest.fixture
def done():
    return []


def converse(agent, first, *answers):
    task = agent.send(first)
    for answer in answers:
        task = agent.send(task=task, **{"data" if isinstance(answer, dict) else "text": answer})
    return task


def stored_journal():
    with closing(sqlite3.connect("a2a-tasks.db")) as store:
        return str(store.execute("SELECT key, value FROM journal").fetchall())


# Steps.


def test_a_step_runs_once_in_a_task_and_reads_the_same_each_time(agent_of, done):
    seen = []

    def look_up(words, *, name, function):
        done.append(words)
        return {1: (words, name, function), "secret": "hunter2"}

    def skill(turn):
        seen.append(turn.step("look up", look_up, turn.text, name="n", function=None))
        turn.step("nothing", done.append, "none")
        return str(turn.confirm("Go?"))

    agent = agent_of(skill)
    task = converse(agent, "A1", "yes")
    assert done == ["A1", "none"]
    assert seen == [{"1": ["A1", "n", None], "secret": "hunter2"}] * 2
    assert "hunter2" not in json.dumps(agent.get(task).to_wire())
    converse(agent, "B2")
    assert done[2:] == ["B2", "none"]


@pytest.mark.parametrize("name", ["", "a/b", "\0", "\ud83d", "x" * 100_000])
def test_any_text_can_name_a_step(agent_of, done, name):
    def skill(turn):
        return [turn.step(name, lambda: done.append(1) or "\0"), turn.confirm("Go?")]

    assert (converse(agent_of(skill), "hi", "no").data, done) == (["\0", False], [1])


def test_a_result_is_committed_before_step_returns_and_goes_with_its_task(make_agent):
    app = make_agent(keep_tasks=1)
    app.skill(id="it")(lambda turn: turn.step("a", str, turn.text) and stored_journal())
    assert "hunter2" in text(LocalCaller(app).send("hunter2"))
    LocalCaller(app).send("other")
    eventually(lambda: "hunter2" not in stored_journal())


@pytest.mark.parametrize("result", [Decimal(1), float("nan"), {1, 2}, File("a"), "\ud83d"])
def test_a_result_that_is_not_json_names_its_step(agent_of, result):
    with pytest.raises(TypeError, match="step 'pay' must hold JSON"):
        agent_of(lambda turn: turn.step("pay", lambda: result)).send("hi")


def test_one_name_twice_is_refused_before_the_second_runs(agent_of, done):
    with pytest.raises(TypeError, match="Two steps are named 'pay'"):
        agent_of(lambda turn: [turn.step("pay", done.append, each) for each in "AB"]).send("hi")
    assert done == ["A"]


def test_a_step_that_raises_stores_nothing_and_can_be_tried_again(agent_of):
    divisors = iter([0, 2])

    def skill(turn):
        try:
            return turn.step("divide", lambda: str(6 // next(divisors)))
        except ZeroDivisionError:
            return turn.step("divide", lambda: str(6 // next(divisors)))

    assert agent_of(skill).send("hi").text == "3"


def test_results_count_towards_the_output_limit(agent_of, done):
    def skill(turn):
        for number in range(5):
            turn.step(str(number), lambda: done.append(1) or "x" * 4000)

    task = agent_of(skill, {"max_output_bytes": 10_000}).send("hi")
    assert (task.state, len(done)) == ("failed", 3) and "A2A_MAX_OUTPUT_BYTES" in task.message


def test_after_a_cancel_the_step_under_way_is_stored_and_the_next_does_not_start(make_agent, done):
    app, other_node, may_return, has_ended = make_agent(), make_agent(), Event(), Event()

    @app.skill
    def skill(turn):
        try:
            turn.step("first", lambda: done.append(1) or (may_return.wait(20) and "was paid"))
            turn.step("second", done.append, 2)
        finally:
            has_ended.set()

    task_id = LocalCaller(app).start("hi")
    eventually(lambda: done)
    assert state(LocalCaller(other_node).cancel(task_id)) == "canceled"
    may_return.set()
    assert has_ended.wait(20) and done == [1]
    assert "was paid" in stored_journal()


def test_steps_on_several_threads_and_within_steps_keep_apart(agent_of, done):
    def skill(turn):
        def outer(name):
            return turn.step(name, turn.step, "inner", lambda: done.append(name) or name)

        with ThreadPoolExecutor() as pool:
            return [*pool.map(outer, "abcdef"), turn.confirm("Go?")]

    assert converse(agent_of(skill), "hi", "yes").data == [*"abcdef", True]
    assert sorted(done) == [*"abcdef"]


def test_an_async_function_is_awaited_also_when_its_result_is_stored(agent_of, done):
    async def pay(order):
        await asyncio.sleep(0)
        done.append(order)
        return order

    async def skill(turn):
        paid = await asyncio.gather(turn.step("a", pay, "A"), turn.step("b", lambda: pay("B")))
        return [*paid, turn.step("plain", str, 1), turn.confirm("Go?")]

    assert converse(agent_of(skill), "hi", "yes").data == ["A", "B", "1", True]
    assert sorted(done) == ["A", "B"]


def test_a_question_waits_for_a_step_that_is_running_beside_it(agent_of, done):
    async def skill(turn):
        has_begun = asyncio.Event()

        async def pay():
            has_begun.set()
            done.append(await asyncio.sleep(0.3, "paid"))

        async def ask():
            if turn.text == "hi":
                await has_begun.wait()
            return turn.confirm("Mail?")

        return await asyncio.gather(turn.step("pay", pay), ask())

    assert (converse(agent_of(skill), "hi", "yes").data, done) == ([None, True], ["paid"])


def test_an_async_step_that_is_over_the_limit_fails_its_task(agent_of):
    async def skill(turn):
        return await turn.step("a", asyncio.sleep, 0, "x" * 20_000)

    assert "OUTPUT_BYTES" in agent_of(skill, {"max_output_bytes": 10_000}).send("hi").message


def test_a_step_that_is_tried_again_asks_again_and_repeats_no_inner_step(agent_of, done):
    def charge(turn, card):
        turn.step("hold", done.append, "held")
        if turn.confirm("Charge it?") and card == "A":
            raise LookupError

    def skill(turn):
        for card in "AB":
            with suppress(LookupError):
                return [card, turn.step("charge", charge, turn, card)]

    agent = agent_of(skill)
    assert (asked := converse(agent, "hi", "yes")).message == "Charge it?"
    assert (agent.send("yes", task=asked).data, done) == (["B", None], ["held"])


def test_a_thread_whose_step_is_not_known_cannot_ask(agent_of):
    def on_a_thread(turn):
        with ThreadPoolExecutor() as pool:
            return pool.submit(turn.confirm, "Go?").result()

    with pytest.raises(TypeError, match="A thread cannot use confirm"):
        agent_of(lambda turn: turn.step("a", on_a_thread, turn)).send("hi")


def test_without_a_task_a_step_runs_and_the_rest_is_refused(agent_of, make_agent):
    assert agent_of(lambda turn: turn.step("a", str.upper, "hi"), task=False).send("-").text == "HI"
    with pytest.raises((TypeError, RemoteError), match=r"task=False.*turn\.confirm"):
        agent_of(lambda turn: turn.confirm("Go?"), task=False).send("hi")
    with pytest.raises(ValueError, match="task=False"):
        make_agent().skill(id="it", resume=True, task=False)(lambda turn: "")


@pytest.mark.parametrize("way", ["crash", "timeout"])
def test_an_exception_or_a_timeout_is_not_resumed(make_agent, done, way):
    app, may_return = make_agent(task_timeout=0.3), Event()

    @app.skill(resume=True)
    def skill(turn):
        done.append(1)
        return str(may_return.wait(20)) if way == "timeout" else 1 / 0

    task = LocalCaller(app).send("hi")
    may_return.set()
    assert (state(task), done) == ("failed", [1])


# Approvals.


def go(turn):
    return str(turn.confirm("Go?"))


@pytest.fixture(scope="module")
def asker():
    a2a = A2A("Asker")
    a2a.skill(input_modes=["*/*"])(go)
    with connect(a2a) as agent:
        yield agent


@pytest.mark.parametrize(
    ("answer", "given"),
    [
        *[(each, True) for each in ("yes", " Yes.\n", "YES!", {"confirm": True})],
        *[(each, False) for each in ("no", "No", {"confirm": False}, '{"confirm": false}')],
    ],
)
def test_a_yes_or_a_no_comes_as_text_or_as_data(asker, answer, given):
    asked = asker.send("yes")
    assert (asked.state, asked.message) == ("input-required", "Go?")
    assert asked.data["schema"]["properties"] == {"confirm": {"type": "boolean"}}
    assert converse(asker, "hi", answer).text == str(given)


@pytest.mark.parametrize(
    "answer",
    [
        *({"text": each} for each in ("", "maybe", "yes, but only half", "yes?", "true", "1")),
        *({"data": each} for each in ({}, True, {"confirm": "no"}, {"confirm": 1}, {"ok": True})),
        {"data": {"confirm": True, "amount": 5}},
        {"text": "no", "data": {"confirm": True}},
        {"text": "yes", "files": [File("a")]},
    ],
)
def test_any_other_answer_asks_again(asker, answer):
    again = asker.send(task=asker.send("hi"), **answer)
    assert (again.state, again.message) == ("input-required", "Please answer only yes or no. Go?")
    assert asker.send("no", task=again).text == "False"


def test_an_answer_counts_for_one_question_although_the_next_has_the_same_words(agent_of):
    agent = agent_of(lambda turn: [turn.confirm("Pay?") for _ in range(3)])
    assert converse(agent, "hi", "yes", "no").state == "input-required"
    assert converse(agent, "hi", "yes", "no", "yes").data == [True, False, True]


def test_changed_words_ask_again(agent_of):
    prices = iter([5, 500, 500])
    agent = agent_of(lambda turn: str(turn.confirm(f"Pay {next(prices)}?")))
    asked = converse(agent, "hi", "yes")
    assert (asked.message, agent.send("no", task=asked).text) == ("Pay 500?", "False")


def test_a_yes_to_the_skills_own_question_approves_nothing(agent_of):
    def skill(turn):
        try:
            return go(turn)
        except InputRequired:
            if turn.history:
                raise
        raise InputRequired("Is it raining?")

    assert converse(agent_of(skill), "hi", "yes").message == "Go?"


def test_a_question_within_a_finished_step_does_not_shift_the_later_ones(agent_of):
    agent = agent_of(lambda turn: [turn.step("a", turn.confirm, "Pay?"), turn.confirm("Pay?")])
    assert converse(agent, "hi", "yes", "no").data == [True, False]


@pytest.fixture
def typed(agent_of, done):
    def pay(turn: Turn, to: str, amount: int) -> str:
        turn.step("hold", done.append, f"held {amount}")
        if turn.confirm(f"Pay {to} {amount}?"):
            turn.step("pay", done.append, f"paid {amount}")
        return f"{to} {amount}"

    return agent_of(pay)


def test_an_answer_may_repeat_the_fields_but_changes_none(typed, done):
    asked = typed.send(data={"to": "al", "amount": 5})
    for answer in ({"text": "amount: 9"}, {"data": {"amount": 9, "confirm": True}}):
        assert typed.send(task=asked, **answer).message.endswith("yes or no. Pay al 5?")
    assert typed.send("yes", data={"to": "al", "amount": 5}, task=asked).text == "al 5"
    assert done == ["held 5", "paid 5"]


def test_a_yes_with_only_the_context_takes_the_work_over_from_the_waiting_task(typed, done):
    asked = typed.send("to=al amount=5")
    assert typed.send("yes", context_id=asked.context_id).text == "al 5"
    with pytest.raises(RemoteError, match="canceled"):
        typed.send("yes", task=asked)
    assert done == ["held 5", "paid 5"]


def test_another_request_in_the_context_has_a_journal_of_its_own(typed, done):
    asked = typed.send("to=al amount=5")
    assert typed.send("to=bo amount=9", context_id=asked.context_id).message == "Pay bo 9?"
    assert typed.send("yes", task=asked).text == "al 5"
    assert done == ["held 5", "held 9", "paid 5"]
