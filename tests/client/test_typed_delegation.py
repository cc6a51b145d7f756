"""A typed skill's fields, when agents ask each other."""

import pytest

from flask_a2a import InputRequired, Team, Turn
from flask_a2a.testing import connect


@pytest.fixture
def planner(make_agent):
    hotel_app, app = make_agent("Hotel"), make_agent("Planner")

    @hotel_app.skill
    def book(turn):
        if not turn.memory:
            turn.memory["city"] = turn.text
            raise InputRequired(f"How long in {turn.text}?")
        return f"{turn.text} in {turn.memory['city']}"

    @app.skill
    def by_city(turn: Turn, city: str) -> str:
        return f"{city}: {hotel.ask(turn, city).text}"

    @app.skill
    def by_budget(turn: Turn, city: str, budget: int, nights: int = 0) -> str:
        return f"{city}, {budget}: {hotel.ask(turn, city).text}"

    with connect(hotel_app) as hotel, connect(app) as agent:
        yield agent


def test_an_answer_for_another_agent_does_not_replace_a_sole_str(planner):
    waiting = planner.send("Tokyo")
    assert planner.send("3 nights", task=waiting).text == "Tokyo: 3 nights in Tokyo"


@pytest.mark.parametrize("answer", ["3 nights", "nights: 3"], ids=["words", "a field not given"])
def test_an_answer_with_only_the_context_reaches_the_other_agents_task(planner, answer):
    waiting = planner.send("city=Tokyo budget=5", skill="by_budget")
    done = planner.send(answer, context_id=waiting.context_id)
    assert done.text == f"Tokyo, 5: {answer} in Tokyo"
    assert planner.get(waiting).state == "canceled" and done.id in planner.get(waiting).message


def test_an_answer_for_another_agent_changes_no_field_that_it_names(planner):
    waiting = planner.send("city=Tokyo budget=5", skill="by_budget")
    assert planner.send("budget: 9", task=waiting).text == "Tokyo, 5: budget: 9 in Tokyo"


def test_new_fields_with_only_the_context_are_a_new_request(planner):
    waiting = planner.send("city=Tokyo budget=5", skill="by_budget")
    second = planner.send("city=Paris", context_id=waiting.context_id)
    assert "budget was '5'. What should I use for budget?" in second.message
    assert planner.send("6", task=second).message == "How long in Paris?"
    assert planner.send("2 nights", task=second).text == "Paris, 6: 2 nights in Paris"
    assert planner.send("3 nights", task=waiting).text == "Tokyo, 5: 3 nights in Tokyo"


@pytest.fixture
def ask_all(make_agent, listen, agent_of):
    app, team = make_agent("Pinger"), Team()

    @app.skill
    def ping(text: str = "-", timeout: int = 30) -> str:
        return f"{text} {timeout}"

    team.discover(listen(app))
    agent = agent_of(lambda turn: team.ask_all(turn, {"ping": turn.data})["ping"].text)
    return lambda message: agent.send(data=message).text


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        ({"timeout": 5}, "- 5"),
        ({"text": "timeout=1"}, "timeout=1 30"),
        ({"text": "a", "timeout": 5}, "a 5"),
        ({"data": {"timeout": 5}, "timeout": 60}, "- 5"),
    ],
)
def test_ask_all_delivers_a_field_that_is_named_as_an_argument_of_send(ask_all, message, answer):
    assert ask_all(message) == answer


@pytest.mark.parametrize("key", ["timeout", "text"])
def test_ask_all_refuses_a_key_that_may_be_a_field_or_an_argument(ask_all, key):
    with pytest.raises(TypeError, match=f"'{key}' is both a field"):
        ask_all({"data": {}, key: "5"})
