"""Typed skills. With the import below, every annotation here is a string."""

from __future__ import annotations

import functools
import runpy
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field, model_validator

from flask_a2a import File, InputRequired, Turn
from support.servers import ROOT
from support.wire import (
    VERSIONS,
    LocalCaller,
    Refused,
    context_of,
    data,
    file_part,
    said,
    state,
    text,
)

if TYPE_CHECKING:
    from collections.abc import Iterator
    from socket import socket

SCHEMAS = "urn:flask-a2a:skill-schemas:1"


# Text is the same in every version. Data, files and contexts are not.
in_each_version = pytest.mark.parametrize("version", ["1.0", "0.3"])


@pytest.fixture
def version():
    return "1.0"


@pytest.fixture
def app(make_agent):
    return make_agent()


@pytest.fixture
def caller(app, version):
    return LocalCaller(app, version)


def converse(caller, *messages):
    """Sends each message to one task. A dict goes as data."""
    task = {}
    for message in messages:
        assert state(task) in (None, "input-required"), task
        content = [caller.part("data", message)] if isinstance(message, dict) else message
        task = caller.send(content, task=task.get("id"))
    return task


def attachment(caller, content, name):
    part = file_part(content, name)
    if caller.version == "1.0":
        return part
    return caller.part("file", {"bytes": part["raw"], "name": name})


def card_of(app):
    return app.test_client().get("/.well-known/agent-card.json").json


class Seat(Enum):
    AISLE = "aisle"
    WINDOW = "window"


class Address(BaseModel):
    street: str
    floor: int = 0


@pytest.fixture
def trip(app, caller):
    @app.skill
    def trip(
        first_city: str,
        budget: Annotated[Decimal, Field(gt=0, description="In euros.")],
        nights: int = 2,
        stops: list[str] | None = None,
        seat: Seat = Seat.AISLE,
    ) -> str:
        """Plans a trip."""
        return f"{first_city}|{budget!r}|{nights}|{stops}|{seat.name}"

    return caller


def asked_schema(task):
    assert state(task) == "input-required", task
    return task["status"]["message"]["parts"][1]["data"]["schema"]


# What each parameter gets.


def passed_on(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


def plain(turn): ...
def with_extra(t: Turn, extra=1): ...
def named(turn: str): ...
def unannotated(anything): ...
def unresolvable(t: socket): ...
def vague(t: Any, city: str = "Oslo"): ...
def an_object(t: object): ...
def starred(*arguments, **keywords): ...


@pytest.mark.parametrize(
    "shape", [plain, with_extra, named, unannotated, unresolvable, vague, an_object, starred]
)
def test_a_first_parameter_that_is_the_turn_makes_a_plain_skill(app, caller, shape):
    app.skill(functools.wraps(shape)(lambda *arguments: repr([each.text for each in arguments])))
    assert text(caller.send("extra=2 city=Rome")) == "['extra=2 city=Rome']"
    assert "skill-schemas" not in str(card_of(app)["capabilities"])


def test_the_turn_may_stand_anywhere_and_a_decorator_changes_nothing(app, caller):
    @app.skill
    @passed_on
    def repeat(times: int, /, turn: Turn, *, json: str = "-") -> str:
        return f"{json * times} {turn.text}"

    assert text(caller.send("3")) == "--- 3"
    assert text(caller.send("times=2 json=+")) == "++ times=2 json=+"


def test_a_first_turn_may_be_followed_by_required_fields(app, caller):
    def double(turn, number: int) -> int:
        return number * 2

    assert app.skill(double)(None, 4) == 8
    assert text(caller.send("21")) == "42"


@in_each_version
def test_a_file_parameter_gets_a_file_of_any_type_even_from_an_earlier_turn(app, caller):
    @app.skill
    def label(picture: File, caption: str, size: int) -> str:
        return f"{picture.name} {picture.content!r} {caption} {size}"

    picture, fields = attachment(caller, b"\x89PNG", "a.png"), "caption=Cat size=2"
    assert text(converse(caller, [picture], "Cat", "2")) == "a.png b'\\x89PNG' Cat 2"
    assert "Attach a file as picture" in said(caller.send(fields))
    assert "just one" in said(converse(caller, fields, [picture, picture]))


@in_each_version
def test_a_list_of_files_adds_up_and_input_modes_limit_only_the_files(app, caller):
    @app.skill(input_modes=["image/*"])
    def album(pictures: list[File], pages: int) -> str:
        return f"{[each.name for each in pictures]} {pages}"

    one, two = (attachment(caller, b"\x89", name) for name in ("a.png", "b.png"))
    assert text(converse(caller, [one], [two], "3")) == "['a.png', 'b.png'] 3"
    with pytest.raises(Refused) as refusal:
        caller.send([attachment(caller, "a", "a.txt")])
    assert refusal.value.code == -32005


@in_each_version
@pytest.mark.parametrize("kind", ["model", "dataclass"])
def test_a_sole_model_or_dataclass_gives_its_own_fields(app, caller, kind):
    @dataclass
    class Local:
        street: str
        floor: int = 0

    Shape = Address if kind == "model" else Local

    @app.skill
    def deliver(to: Shape) -> str:
        return f"{isinstance(to, Shape)} {to.street} {to.floor}"

    assert text(converse(caller, {"street": "Main", "floor": 3})) == "True Main 3"
    assert text(caller.send("Main")) == "True Main 0"


def no_type(amount: int, place: socket): ...
def any_number(amount: int, *more: int): ...
def two_files(one: File, other: list[File]): ...
def not_json(lock: LocalCaller): ...


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (no_type, "type of place in no_type is not defined"),
        (any_number, r"cannot take \*more"),
        (two_files, "two parameters for files"),
        (not_json, "JSON cannot fill.*LocalCaller"),
    ],
)
def test_a_signature_that_cannot_work_fails_at_once_and_says_why(make_agent, function, cause):
    with pytest.raises(TypeError, match=cause):
        make_agent().skill(function)


# What each message does.


@pytest.mark.parametrize("sent", ["hi", "text: hi", '{"text": "hi"}', '"hi"', " 5\n"])
def test_a_sole_str_gets_the_text_never_parsed(app, caller, sent):
    @app.skill
    def shout(text: str) -> str:
        return text.upper()

    assert text(caller.send(sent)) == sent.upper()
    assert text(converse(caller, {"text": "data"})) == "DATA"


@pytest.mark.parametrize(
    "sent",
    [
        {"first_city": "Rome, IT", "budget": 10.1, "stops": ["a: b"], "seat": "window"},
        '{"firstCity": "Rome, IT", "budget": "10.1", "stops": ["a: b"], "seat": "window"}',
        'first_city=Rome, IT, budget=10.1 stops=["a: b"] seat=window',
        'First city: Rome, IT\r\nBudget: 10.1\r\nstops: ["a: b"]\r\nseat: Window\r\n',
        'first-city = "Rome, IT"; budget: 10.1, stops:["a: b"], seat: window',
    ],
)
def test_data_json_and_pairs_fill_the_fields_alike(trip, sent):
    assert text(converse(trip, sent)) == "Rome, IT|Decimal('10.1')|2|['a: b']|WINDOW"


@in_each_version
def test_other_text_fills_the_field_that_was_just_asked_for(trip):
    first = converse(trip, {})
    assert said(first) == "What should I use for first city?"
    assert asked_schema(first)["required"] == ["first_city", "budget"]
    second = trip.send("Note: anywhere", task=first["id"])
    assert said(second).endswith("for budget? In euros. Answer with a number, such as 12.5.")
    assert list(asked_schema(second)["properties"]) == ["budget"]
    assert text(trip.send("5", task=first["id"])) == "Note: anywhere|Decimal('5')|2|None|AISLE"


def test_other_text_fills_the_only_required_field(app, caller):
    @app.skill
    def weekday(day: date, short: bool = False) -> str:
        return f"{day:%a}" if short else f"{day:%A}"

    assert text(caller.send("2026-01-31")) == "Saturday"
    assert text(caller.send("day: 2026-01-31, short: yes")) == "Sat"


@in_each_version
def test_answers_add_up_in_any_form(trip):
    task = converse(trip, {"nights": 7}, "Oslo", "budget: 5")
    assert text(task) == "Oslo|Decimal('5')|7|None|AISLE"


@in_each_version
def test_a_message_with_only_the_context_keeps_the_fields_given_so_far(trip):
    waiting = trip.send("first_city=Oslo")
    done = trip.send("5", context=context_of(waiting))
    assert (done["id"] != waiting["id"], text(done)) == (True, "Oslo|Decimal('5')|2|None|AISLE")
    assert "first city" in said(trip.send("again", context=context_of(waiting)))


@in_each_version
def test_such_a_message_also_keeps_the_skill(app, caller):
    app.skill(id="first")(lambda turn: "first")

    @app.skill
    def add(a: int, b: int) -> int:
        return a + b

    assert text(caller.send("2", context=context_of(caller.send("a=1", skill="add")))) == "3"


@pytest.mark.parametrize(
    ("wrong", "cause", "answer", "nights"),
    [
        ("budget=-1 nights=3", "valid budget: input should be greater than 0", "5", 3),
        ("budget=1,500", "valid budget", "5", 2),
        ("budget=5 nights=many", "valid nights: input should be a valid integer", "4", 4),
        ("budget=5 nights=2.000", "thousands separator", "4", 4),
        ("budget=5 nights=true", "valid nights", "4", 4),
        ("budget=5 nights=3 nights=4", "given twice", "4", 4),
        ("budget=5 nights=3 nights=4 nights=3", "given twice", "4", 4),
    ],
)
def test_a_bad_value_is_named_and_the_good_ones_kept(trip, wrong, cause, answer, nights):
    asked = trip.send(f"first_city=Oslo {wrong}")
    assert state(asked) == "input-required" and cause in said(asked)
    assert text(trip.send(answer, task=asked["id"])) == f"Oslo|Decimal('5')|{nights}|None|AISLE"


@pytest.fixture
def forecast(app, caller):
    @app.skill
    def forecast(city: str, days: int = 3) -> str:
        return f"{city}|{days}"

    return caller


@pytest.mark.parametrize(
    "sent",
    [
        *["- city: Paris\n- days: 5", "city: Paris and days: 5", "city='Paris', days=5"],
        *["- city: Paris and\n- days: 5", "- days: 5\n- city: Paris\n- "],
        "\ufeffcity: Paris\ndays: 5",
    ],
)
def test_pairs_are_read_as_people_type_them(forecast, sent):
    assert text(forecast.send(sent)) == "Paris|5"


@pytest.mark.parametrize(
    "sent",
    [
        *['{"citty": "Paris"}', '{"city": "Paris", "days": 5,}', "{'city': 'Paris'}"],
        *['```\n{"city": "Paris"}\n```', "city: Paris (days: 5)", "city=Paris&days=5"],
        *[
            "Paris, days: 5",
            "Paris\n  days: 5",
            "Paris days=5",
            "city:",
            "city: a trip of several days: 5",
        ],
    ],
)
def test_a_text_field_does_not_swallow_what_was_meant_as_fields(forecast, sent):
    assert asked_schema(forecast.send(sent))["required"] == ["city", "days"]


@pytest.mark.parametrize("sent", ["20260131", "1430", {"when": 2026}])
def test_a_bare_number_is_not_a_time(app, caller, sent):
    @app.skill
    def remind(when: datetime) -> str: ...

    assert "bare number" in said(converse(caller, sent))


def test_a_decorator_that_takes_the_turn_itself_makes_a_plain_skill(app, caller):
    def shout(text: str) -> str:
        return text.upper()

    app.skill(passed_on(functools.wraps(shout)(lambda turn: shout(turn.text))))
    assert text(caller.send("hi")) == "HI"


@pytest.mark.parametrize(
    ("sent", "body"),
    [
        ("title: Q\nbody: 5\n- 3", "5\n- 3"),
        ("- body: to do\n- a\n- b\n- title: Q", "to do\n- a\n- b"),
        ("title: Q and body: bring salt and", "bring salt and"),
    ],
)
def test_a_value_in_a_pair_is_not_altered(app, caller, sent, body):
    @app.skill
    def note(title: str, body: str) -> list[str]:
        return [title, body]

    assert data(caller.send(sent)) == ["Q", body]


def test_spaces_do_not_matter_in_a_name_that_has_no_underscore(app, caller):
    class Person(BaseModel):
        first_name: str = Field(alias="firstName")
        zipcode: str = "?"

    @app.skill
    def greet(person: Person) -> str:
        return f"{person.first_name}|{person.zipcode}"

    assert text(caller.send("First Name: Ann")) == "Ann|?"
    assert text(caller.send("first_name=Ann zip code=0150")) == "Ann|0150"


@pytest.mark.parametrize("sent", ["nan", "-inf", "1e999", {"size": "Infinity"}])
def test_a_number_must_be_finite_in_a_dataclass_too(app, caller, sent):
    @dataclass
    class Box:
        size: float

    @app.skill
    def measure(box: Box) -> str: ...

    assert "valid size: input should be a finite number" in said(converse(caller, sent))


@in_each_version
def test_data_fills_fields_also_while_a_file_is_asked_for(app, caller):
    @app.skill
    def head(file: File, lines: int = 3) -> str:
        return f"{file.text}|{lines}"

    assert text(converse(caller, {}, {"lines": 5}, [attachment(caller, "a", "a.txt")])) == "a|5"


@in_each_version
def test_text_alone_can_fill_every_kind_of_field(app, caller):
    @app.skill
    def order(to: Address, level: Literal[1, 2], count: Annotated[int, Field(strict=True)]) -> list:
        return [to, level, count]

    typo = converse(caller, "hello", '{"street": "Main", "flor": 2}')
    assert "(at 'flor')" in said(typo)
    task = converse(caller, "hello", '{"street": "Main"}', "2", "3")
    assert unwrapped(data(task)) == [{"street": "Main", "floor": 0}, 2, 3]


def unwrapped(value):
    """0.3 wraps data that is not an object."""
    return value["value"] if isinstance(value, dict) and list(value) == ["value"] else value


def test_a_check_of_several_fields_together_can_be_answered(app, caller):
    class Span(BaseModel):
        low: int
        high: int

        @model_validator(mode="after")
        def in_order(self):
            if self.low > self.high:
                raise ValueError("low must not be above high")
            return self

    @app.skill
    def width(span: Span) -> int:
        return span.high - span.low

    assert "low must not be above high" in said(caller.send("low=5 high=1"))
    assert text(converse(caller, "low=5 high=1", "high=9")) == "4"


@in_each_version
def test_the_answer_to_a_skills_own_question_is_left_to_it(app, caller):
    @app.skill
    def book(nights: int, turn: Turn) -> str:
        if not turn.memory:
            turn.memory["asked"] = True
            raise InputRequired("Where to?", schema=Address)
        return f"{nights} {turn.text or turn.data} {turn.memory}"

    assert asked_schema(caller.send("3")) == Address.model_json_schema()
    assert text(converse(caller, "3", "7")) == "3 7 {'asked': True}"
    assert text(converse(caller, "3", {"street": "A"})) == "3 {'street': 'A'} {'asked': True}"


# What a skill gives, and what its card says.


@dataclass
class Fare:
    price: Decimal
    day: date
    seat: Seat


@in_each_version
def test_richer_values_are_each_one_data_part(app, caller):
    fare = Fare(Decimal("1.10"), date(2026, 1, 31), Seat.AISLE)

    @app.skill
    def give(turn) -> Iterator[Any]:
        yield from (fare, [fare], {"in": fare}, Address(street="Main"), [File("a"), File("b")])

    *as_data, files = [artifact["parts"] for artifact in caller.send("hi")["artifacts"]]
    written = {"price": "1.10", "day": "2026-01-31", "seat": "aisle"}
    expected = [written, [written], {"in": written}, {"street": "Main", "floor": 0}]
    assert ([unwrapped(part["data"]) for [part] in as_data], len(files)) == (expected, 2)


@in_each_version
def test_a_tuple_of_numbers_is_a_list_and_not_one_run_of_digits(app, caller):
    @app.skill
    def divide(a: int, b: int) -> tuple[int, int]:
        return divmod(a, b)

    assert unwrapped(data(caller.send("a=89 b=5"))) == [17, 4]


def test_the_card_has_the_schemas_the_fields_and_the_examples(app, trip):
    @app.skill(examples=[{"day": date(2026, 1, 31)}, "2026-02-01"])
    def fare(day: date) -> tuple[str, Fare]: ...

    @app.skill(extended=True)
    def hidden(day: date): ...

    card = card_of(app)
    extension, _ = card["capabilities"]["extensions"]
    assert (extension["uri"], extension.get("required")) == (SCHEMAS, None)
    schemas = extension["params"]
    assert list(schemas) == ["trip", "fare"]
    assert schemas["trip"]["input"]["required"] == ["first_city", "budget"]
    assert schemas["fare"]["output"]["required"] == ["price", "day", "seat"]
    assert card["skills"][0]["description"] == (
        "Plans a trip. Fields: first_city (text), budget (a number), "
        "nights (a whole number; by default 2), stops (a list in JSON; optional), "
        "seat (one of aisle, window; by default aisle)."
    )
    assert card["skills"][1]["examples"] == ['{"day": "2026-01-31"}', "2026-02-01"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_loan_agent_is_finished_piece_by_piece(version):
    loan = LocalCaller(runpy.run_path(str(ROOT / "agents" / "loan_agent.py"))["app"], version)
    task = converse(loan, "I need a loan", "200000", "much", "4.5", "default")
    assert text(task) == "200000 at 4.5% over 30 years is 1013.37 a month."
    assert data(task) == {"monthly": "1013.37", "total": "364813.20"}
    assert data(loan.send("amount=1200 rate=0 years=1"))["monthly"] == "100.00"
    loan.app.close()


def test_in_debug_mode_a_crashs_message_has_the_exceptions_text(app, caller):
    app.skill(id="crash")(lambda turn: {}["secret"])
    assert "secret" not in said(caller.send("hi"))
    app.debug = True
    assert said(caller.send("hi")).endswith("KeyError: 'secret'")
