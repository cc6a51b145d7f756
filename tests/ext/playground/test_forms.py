"""Forms, for a typed skill and for a question that carries a schema."""

import re

import pytest
from playwright.sync_api import expect

from support import wire

pytestmark = pytest.mark.external


def field(holder, name):
    return holder.get_by_label(name, exact=True)


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_a_refusal_stands_beside_its_field_and_good_values_are_kept(playground, site, version):
    page, task = playground.page, playground.task
    playground.open(f"{site}/loan", version)
    expect(page.locator("#skill-form label")).to_have_text(["amount *", "rate *", "years"])
    for name, value in {"amount": "200.000", "rate": "4.1234567", "years": "15"}.items():
        field(page, name).fill(value)
    playground.press("Run")
    expect(task.locator(".refusal")).to_have_text(
        [re.compile("more than two decimal places"), re.compile("no more than 6 decimal places")]
    )
    expect(field(task, "rate")).to_have_value("4.1234567")
    field(task, "amount").fill("200000")
    field(task, "rate").fill("4.5")
    field(task, "rate").press("Enter")
    expect(playground.answer).to_contain_text("over 15 years is 1529.99 a month")
    expect(task.locator("form")).to_have_count(0)


def test_a_missing_or_ambiguous_value_is_named_and_nothing_is_sent(playground, site):
    playground.open(f"{site}/loan")
    field(playground.page, "rate").fill("4,5")
    field(playground.page, "years").fill("1.000")
    playground.press("Run")
    expect(playground.page.locator(".refusal")).to_have_text(
        ["This is required.", "Write a number, as 1200.5.", "Write a whole number, as 1200."]
    )
    expect(field(playground.page, "amount")).to_be_focused()
    expect(playground.tasks).to_have_count(0)


@pytest.mark.parametrize("is_asked", [False, True], ids=["the skill's form", "a question's"])
def test_an_empty_field_and_a_wrong_one_are_named_at_once(playground, site, is_asked):
    playground.open(f"{site}/loan")
    if is_asked:
        playground.send("I need a loan")
    form = playground.task if is_asked else playground.page
    field(form, "rate").fill("450")
    field(form, "rate").press("Enter")
    expect(form.locator(".refusal")).to_have_text(["This is required.", "Write at most 100.", ""])


def test_every_limit_in_the_schema_is_named_at_once(playground, showcase):
    playground.open(showcase)
    field(playground.page, "Skill").select_option("label")
    for name, value in {"code": "a", "title": "long", "copies": "0", "notes": "a\nb"}.items():
        field(playground.page, name).fill(value)
    playground.press("Run")
    expect(playground.page.locator(".refusal")).to_have_text(
        [
            "Write something that matches ^[A-Z]+$.",
            "Write at most 3 characters.",
            "Write more than 0.",
            "This is required.",
            "Give at most 1 item.",
        ]
    )


def test_a_question_marks_no_optional_field_as_required(playground, showcase):
    playground.open(showcase)
    playground.send("some labels please", "label")
    expect(playground.task.locator("label")).to_have_text(
        ["code *", "title *", "copies *", "printer *", "notes"]
    )


def test_each_kind_of_field_has_its_control_and_arrives_exactly(playground, showcase):
    page = playground.page
    playground.open(showcase)
    expect(page.locator("#skill-form")).to_be_hidden()
    field(page, "Skill").select_option("order")
    expect(field(page, "item")).to_be_in_viewport()
    typed = {
        "item": "007",
        "count": "9007199254740993",
        "price": " 0.10000000000000000001",
        "day": "2026-01-31",
        "at": "2026-01-31T09:30",
        "city": "Oslo",
        "tags": "a, b\nc\n",
        "codes": '{"x": 1}',
    }
    for name, value in typed.items():
        field(page, name).fill(value)
    expect(field(page, "day")).to_have_attribute("type", "date")
    field(page, "size").select_option("large")
    field(page, "urgent").select_option("No")
    field(page, "sugar").check()
    field(page, "gift").check()
    playground.press("Run")
    playground.reaches("completed")
    task_id = playground.task.locator("h3 code").get_attribute("title")
    got = wire.Caller(showcase).get(task_id)["artifacts"][0]["parts"][0]["data"]
    assert got.pop("at").startswith("2026-01-31T09:30:00")
    assert got == {
        "item": "007",
        "count": 9007199254740993,
        "price": "0.10000000000000000001",
        "size": "large",
        "day": "2026-01-31",
        "to": {"city": "Oslo", "floor": 0},
        "tags": ["a, b", "c"],
        "extras": ["sugar"],
        "codes": {"x": 1},
        "gift": True,
        "urgent": False,
        "weight": 1.5,
    }


def test_any_skills_question_can_be_a_form_which_a_get_does_not_empty(playground, showcase):
    playground.open(showcase)
    playground.send("a parcel", "deliver")
    expect(playground.task.locator("label")).to_have_text(["city *", "floor"])
    field(playground.task, "city").fill("Oslo")
    playground.press("Get")
    expect(playground.page.get_by_text("Switching gets task")).to_be_visible()
    playground.press("Answer")
    expect(playground.answer).to_have_text("Sent to Oslo.")


TRIP = """
from typing import Annotated, Literal
from pydantic import AfterValidator, BaseModel, model_validator
from flask_a2a import Agent

app = Agent(__name__, "Trip")

def positive(number):
    assert number > 0
    return number

class Trip(BaseModel):
    low: Annotated[int, AfterValidator(positive)]
    high: int
    insured: bool = False
    extras: list[Literal["milk", "sugar"]] = ["milk"]

    @model_validator(mode="after")
    def in_order(self):
        assert self.low <= self.high
        return self

@app.skill
def plan(trip: Trip) -> str:
    return f"{trip.low} {trip.high} {trip.insured} {trip.extras}"
"""


def test_a_field_that_is_left_alone_keeps_the_value_given_earlier(playground, serve, tmp_path):
    (tmp_path / "trip.py").write_text(TRIP)
    page, task = playground.page, playground.task
    playground.open(serve("trip.py").url)
    field(page, "low").fill("0")
    field(page, "high").fill("5")
    field(page, "insured").check()
    expect(field(page, "milk")).to_be_checked()
    field(page, "milk").uncheck()
    playground.press("Run")
    expect(field(task, "low")).to_have_value("0")
    field(task, "low").fill("9")
    playground.press("Answer")
    expect(field(task, "insured")).to_be_visible()
    field(task, "low").fill("3")
    playground.press("Answer")
    expect(playground.answer).to_contain_text("3 5 True []")


def test_the_table_agents_question_is_a_menu_of_columns(playground, site):
    playground.open(f"{site}/table")
    playground.attach("sales.csv", b"Year,Sales\n2023,100\n2024,150\n", "text/csv")
    playground.send("")
    field(playground.task, "column").select_option(label="Sales")
    playground.task.locator("form").get_by_role("button").click()
    expect(playground.answer).to_contain_text("The sum is: 250")


@pytest.mark.parametrize(("answer", "state"), [("Yes", "completed"), ("No", "rejected")])
def test_an_approval_has_a_button_for_yes_and_one_for_no(playground, site, answer, state):
    playground.open(f"{site}/refund")
    playground.send("A1")
    expect(playground.task.locator(".yes-or-no button")).to_have_text(["Yes", "No"])
    playground.press(answer)
    playground.reaches(state)


def test_an_optional_field_that_is_asked_about_may_be_left_empty(playground, site):
    playground.open(f"{site}/loan")
    playground.send("I need a loan")
    expect(playground.task.locator("label")).to_have_text(["amount *", "rate *", "years"])
    field(playground.task, "amount").fill("200000")
    field(playground.task, "rate").fill("4.5")
    playground.press("Answer")
    expect(playground.answer).to_contain_text("over 30 years")
