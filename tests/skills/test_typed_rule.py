"""The rule of typed skills: nothing is dropped in silence, and no field changes unasked."""

import json
import tracemalloc
from dataclasses import dataclass
from datetime import date, time
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from flask_a2a import A2A, AuthRequired, File, InputRequired, Rejected, Turn
from flask_a2a.llm.tools import gather
from flask_a2a.testing import connect
from support.bundled import bundled
from support.properties import seeded
from support.replies import sending
from support.servers import slow
from support.wire import said, state, text


def send(agent, content, **options):
    kind = {dict: "data", list: "files", str: "text"}[type(content)]
    return agent.send(**{kind: content}, **options)


def converse(agent, first, *answers):
    task = send(agent, first)
    for answer in answers:
        assert task.state == "input-required", task.text
        task = send(agent, answer, task=task)
    return task


def asked(task):
    assert task.state == "input-required", task.text
    return task.data["schema"]["required"]


def mail(to: str, body: str) -> list[str]:
    return [to, body]


def purge(days: int = 30, dry_run: bool = False) -> str:
    return f"{days} {dry_run}"


def forecast(city: str, days: int = 3, note: str = "none") -> str:
    return f"{city}|{days}|{note}"


@pytest.mark.parametrize("body", ["Please forward this to: carol", "to: carol", '{"to": "carol"}'])
def test_the_answer_about_a_text_field_is_never_parsed(agent_of, body):
    assert converse(agent_of(mail), {"to": "bob"}, body).data == ["bob", body]


def test_a_name_in_the_middle_of_a_sentence_starts_no_pair(agent_of):
    assert asked(agent_of(mail).send("body: Please forward this to: carol")) == ["to", "body"]
    assert agent_of(mail).send('body: "Send it to: carol" to: bob').data[0] == "bob"
    assert agent_of(forecast).send("Near the days: 5 inn").text == "Near the days: 5 inn|3|none"


@pytest.mark.parametrize(
    ("sent", "remark"),
    [
        ("dry run only, delete nothing", "which field 'dry run only, delete nothing' is for"),
        ("simulate: true", "no field 'simulate'"),
        ({"simulate": True}, "no field 'simulate'"),
    ],
)
def test_after_words_that_filled_nothing_each_default_is_asked_for(agent_of, sent, remark):
    agent = agent_of(purge)
    first = send(agent, sent)
    assert remark in first.message and 'Say "default" to keep 30.' in first.message
    assert asked(first) == ["days", "dry_run"]
    assert asked(agent.send("go on", task=first)) == ["days", "dry_run"]
    assert asked(agent.send("Default.", task=first)) == ["dry_run"]
    assert agent.send("yes", task=first).text == "30 True"
    assert agent.send(data={}).text == "30 False"


@pytest.mark.parametrize(
    "sent", ["dry run only", "simulate", "days: 7 as a test", "days=7;dry-run", {"days": "7 dry"}]
)
def test_words_that_are_refused_as_a_value_filled_nothing(agent_of, sent):
    def purge(days: int, dry_run: bool = False) -> str: ...

    assert asked(converse(agent_of(purge), sent, "7")) == ["dry_run"]


def test_words_beside_data_are_not_dropped_for_a_default(agent_of):
    assert asked(agent_of(purge).send("as a dry run", data={"days": 7})) == ["dry_run"]
    updates = list(agent_of(mail).stream("Hurry", data={"to": "a", "body": "b"}))
    assert any("'Hurry'" in each.message for each in updates) and updates[-1].task.data == [
        "a",
        "b",
    ]


def test_a_value_may_hold_a_sign_or_be_quoted(agent_of):
    def save(path: str, note: str | None) -> list:
        return [path, note]

    assert agent_of(save).send('path: C:\\temp, note: "null"').data == ["C:\\temp", "null"]
    assert agent_of(save).send("path: x=1 note: null").data == ["x=1", None]


def test_default_keeps_that_of_a_text_field_too(agent_of):
    agent = agent_of(forecast)
    assert converse(agent, "city=Oslo hue=red", "days: default", "default").text == "Oslo|3|none"
    assert converse(agent, {}, "default").text == "default|3|none"


def test_a_name_that_is_no_field_is_asked_about_although_nothing_is_missing(agent_of):
    agent, sent = agent_of(mail), "to: al, body: hi, carbon copy: bo"
    assert "no field 'carbon copy'" in converse(agent, sent).message
    assert converse(agent, sent, "what?").state == "input-required"
    assert converse(agent, sent, "default").data == ["al", "hi"]
    assert converse(agent, sent, "to: bo").data == ["bo", "hi"]


def test_a_loan_in_a_sentence_does_not_get_the_default_term():
    with bundled("loan") as agent:
        task = converse(agent, "I want to borrow 200000 at 4.5% for 15 years", "200000", "4.5")
        assert asked(task) == ["years"]
        assert "over 15 years" in agent.send("15", task=task).text


def test_a_question_that_no_answer_could_reach_names_the_fix(agent_of):
    def room(guest: str, floor: int = 1) -> str:
        raise InputRequired("Which floor?")

    with pytest.raises(TypeError, match="field="):
        agent_of(room).send("Ada")


def test_a_question_about_a_field_empties_it_and_the_answer_fills_it(agent_of):
    def table(guest: str, at: time) -> str:
        if at == time(20):
            raise InputRequired("20:00 is full. What other time?", field="at")
        return f"{guest} {at}"

    agent = agent_of(table)
    full = agent.send("guest: Ada, at: 20:00")
    assert (full.message, asked(full)) == ("20:00 is full. What other time?", ["at"])
    assert agent.send("7pm", task=full).message == (
        "That is not a valid at: input should be in a valid time format. "
        "What should I use for at? Answer with a time, such as 19:30."
    )
    assert agent.send("19:00", task=full).text == "Ada 19:00:00"


def wrong_name(size: int) -> str:
    raise InputRequired("Again?", field="sise")


def no_fields(turn):
    raise InputRequired("Again?", field="size")


@pytest.mark.parametrize("skill", [wrong_name, no_fields])
def test_a_field_that_the_skill_lacks_is_an_authors_slip(agent_of, skill):
    with pytest.raises(TypeError, match="field="):
        agent_of(skill).send("1")


def test_the_only_field_of_a_skill_with_no_turn_gets_the_answer(agent_of):
    def even(number: int) -> int:
        if number % 2:
            raise InputRequired("An even one, please.")
        return number

    assert converse(agent_of(even), "3", "5", "4").text == "4"


@pytest.mark.parametrize("question", [InputRequired, AuthRequired])
def test_the_answer_to_the_skills_own_question_changes_no_field(agent_of, question):
    def pay(turn: Turn, to: str, amount: int, note: str = "-") -> str:
        if not turn.history:
            raise question("What for?")
        return f"{to} {amount} {note} {turn.text}"

    agent = agent_of(pay)
    assert agent.send("to: carol", task=agent.send("to=bo amount=5")).text == "bo 5 - to: carol"


def test_text_never_stands_for_a_file(agent_of):
    def ask(file: File, question: str) -> str:
        return f"{file.text}|{question}"

    agent = agent_of(ask)
    assert converse(agent, "Who?", "Why?").message == "Attach a file as file."
    assert converse(agent, "Who?", "Why?", [File("Text")]).text == "Text|Why?"


def test_an_answer_with_the_first_messages_id_is_no_file(make_agent):
    app = make_agent()

    @app.skill
    def head(file: File, lines: int) -> str:
        return f"{file.text}|{lines}"

    def post(content, **options):
        body = sending(content, **options)
        body["message"]["messageId"] = "1"
        return app.test_client().post("/message:send", json=body).json["task"]

    assert text(post("2", task=post([{"raw": "aGk="}])["id"])) == "hi|2"


def test_another_request_in_the_context_inherits_no_value_unasked(agent_of):
    def pay(to: str, amount: int, currency: str = "USD") -> str:
        return f"{to} {amount} {currency}"

    agent = agent_of(pay)

    def after_a_waiting_task(fields):
        waiting = agent.send(data={"to": "al", "currency": "JPY"})
        return agent.send(data=fields, context_id=waiting.context_id)

    other = after_a_waiting_task({"to": "bob", "amount": 500})
    assert asked(other) == ["currency"] and "currency was 'JPY'" in other.message
    assert agent.send("default", task=other).text == "bob 500 USD"
    assert after_a_waiting_task({"to": "al", "amount": 500}).text == "al 500 JPY"
    canceled = agent.cancel(agent.send(data={"to": "al", "currency": "JPY"}))
    assert asked(agent.send(data={"amount": 5}, context_id=canceled.context_id)) == ["to"]


def test_a_question_uses_the_fields_title_or_description_and_its_example(agent_of):
    def guest(
        name: Annotated[str, Field(description="Who is coming?")],
        dob: Annotated[date, Field(title="your date of birth")],
        code: Annotated[str, Field(examples=["AB-12"])],
    ) -> str: ...

    agent = agent_of(guest)
    assert converse(agent, {}).message == "Who is coming?"
    assert converse(agent, {}, "Ada").message == (
        "What should I use for your date of birth? Answer with a date, such as 2026-01-31."
    )
    assert converse(agent, {}, "Ada", "1815-12-10").message.endswith("such as AB-12.")


# Values.


class Inner(BaseModel, populate_by_name=True, strict=True):
    kind: Literal["inner"]
    size: float = Field(0, alias="Size")
    day: date | None = None
    style: dict = {"type": "int"}


class Other(BaseModel):
    kind: Literal["other"]
    size: str


@dataclass
class Line:
    price: float = 1
    count: int = 1
    day: date | None = None
    label: float | str = ""
    pair: tuple[bool, float] = (True, 1)
    by_day: dict[date, int] | None = None
    inner: Inner | Other | None = None
    level: Literal[1, 2] = 1
    within: "Line | None" = None


class Order(BaseModel):
    lines: dict[str, list[Line]]


def order(order: Order, other: int = 0) -> str:
    return repr(order.lines["a"][1].label)


@pytest.fixture(scope="module")
def shop():
    a2a = A2A("Shop")
    a2a.skill(order)
    with connect(a2a) as agent:
        yield agent


MISREAD = [
    *({"price": each} for each in ("NaN", "1e400", "-inf", 10**400, True)),
    *({"count": each} for each in (True, "2.000")),
    *({"day": each} for each in ("2026", 0, "86400")),
    {"pair": [True, True]},
    {"by_day": {"0": 1}},
    {"level": True},
    {"within": {"price": "NaN"}},
    *({"inner": {"kind": "inner", "size": each}} for each in ("NaN", True)),
]


def with_line(line):
    return {"order": {"lines": {"a": [{}, line]}}}


@pytest.mark.parametrize("line", MISREAD, ids=lambda line: str(line)[:30])
def test_a_value_is_checked_alike_at_any_depth_and_for_a_tool(shop, line):
    place = f"lines.a.1.{next(iter(line))}"
    assert f"(at '{place}" in shop.send(data=with_line(line)).message
    with pytest.raises(Rejected, match=f"order.{place}"):
        gather(None, [order], {}, {})["order"].call(None, with_line(line))


def test_what_a_field_allows_is_taken(shop):
    line = {"price": "2.5", "day": "2026-01-31", "label": "NaN", "pair": [False, 2]}
    line["inner"] = {"kind": "inner", "Size": 2, "day": "2026-01-31"}
    assert shop.send(data=with_line(line)).text == "'NaN'"


class Readings(BaseModel):
    numbers: list[Annotated[int, Field(gt=0)]] = []
    note: str = ""


@pytest.mark.external
@pytest.mark.parametrize(
    ("content", "outcome", "megabytes"),
    [
        (lambda: f'note: "{"x" * 15_000_000}"', "completed", 200),
        (lambda: [{"data": {"numbers": [1] * 5000 + [-1] * 360_000}}], "input-required", 40),
        (lambda: [{"data": {"numbers": [1] * 360_000}}], "completed", 40),
    ],
    ids=["a long quoted value", "a long list of wrong items", "a long list"],
)
def test_a_large_value_takes_memory_in_proportion(make_agent, content, outcome, megabytes):
    app, body = make_agent(), json.dumps(sending(content(), configuration={"historyLength": 0}))

    @app.skill
    def count(readings: Readings) -> int:
        return len(readings.numbers) + len(readings.note)

    tracemalloc.start()
    try:
        task = app.test_client().post("/message:send", data=body).json["task"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (state(task), peak < megabytes * 10**6) == (outcome, True), (said(task), peak)


# Random runs of messages.

DEFAULTS = {"nights": 1, "note": "-", "paid": False}
VALUES = {
    "guest": st.sampled_from(["Ada", "Bo Li", "7"]),
    "floor": st.integers(2, 9),
    "nights": st.integers(2, 9),
    "note": st.sampled_from(["quiet", "no pets"]),
    "paid": st.just(True),
}
IS_TEXT = {"guest", "note"}
STRAY = ["hello there", "dry run only", "colour: red", '{"colour": 1}', "do send it to guest: Eve"]
named = st.fixed_dictionaries({}, optional=VALUES).filter(bool)
messages = st.one_of(
    st.tuples(st.sampled_from(["data", "json", "pairs"]), named),
    st.tuples(st.just("stray"), st.sampled_from(STRAY)),
    st.tuples(st.just("bare"), st.sampled_from(["3", "5", "default"])),
)


def room(guest: str, floor: int, nights: int = 1, note: str = "-", paid: bool = False) -> dict:
    return {"guest": guest, "floor": floor, "nights": nights, "note": note, "paid": paid}


def written(form, content):
    if form == "pairs":
        return ", ".join(f"{name}: {value}" for name, value in content.items())
    return json.dumps(content) if form == "json" else content


def check_the_rule(hotel, run):
    """`expected` is what the rule gives, by a model of it that shares no code with the package."""
    task, expected, unsettled = None, {}, set()
    endings = ({name: 4 if name == "floor" else "End"} for name in ("guest", "floor"))
    closing = [*(("closing", each) for each in endings), *[("bare", "default")] * 4]
    for form, content in run + closing:
        question = next(iter(asked(task)), None) if task else None
        if form == "closing" and content.keys() <= expected.keys():
            continue
        sent = written(form, content)
        task = send(hotel, sent, task=task)
        if sent == "default" and question in DEFAULTS:
            unsettled.discard(question)
        elif isinstance(sent, str) and question in IS_TEXT:
            expected[question] = sent
        elif isinstance(content, dict):
            expected |= content
        elif sent.isdigit() and question in ("floor", "nights"):
            expected[question] = int(sent)
        elif not sent.isdigit() and (question or sent != "default"):
            unsettled |= DEFAULTS.keys()
        if task.state == "completed":
            assert task.data == DEFAULTS | expected
            assert unsettled <= expected.keys()
            return
    raise AssertionError(f"It never ran: {task.message}")


@pytest.mark.parametrize("examples", [25, *slow(300)])
def test_a_field_changes_only_if_named_or_asked_and_no_default_follows_stray_words(
    agent_of, examples
):
    hotel = agent_of(room)

    @settings(seeded, max_examples=examples)
    @given(st.lists(messages, min_size=1, max_size=7))
    def check(run):
        check_the_rule(hotel, run)

    check()
