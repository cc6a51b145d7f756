"""What a model is shown of a tool, and what it gets back."""

from functools import partial

import pytest

from flask_a2a import Rejected, discover
from flask_a2a.llm.tools import gather
from support import scripted as script


def balance(currency: str, account: str, cents: bool = False) -> str:
    return f"{account} {currency} {cents}"


def only_tool(given):
    [tool] = gather(None, [given], {}, {}).values()
    return tool


def test_what_a_partial_binds_is_neither_shown_nor_changed():
    tool = only_tool(partial(balance, account="ada"))
    assert list(tool.schema["properties"]) == ["currency", "cents"]
    assert tool.call(None, {"currency": "EUR", "cents": True}) == "ada EUR True"
    with pytest.raises(Rejected, match="account"):
        tool.call(None, {"currency": "EUR", "account": "bob"})


def test_the_same_holds_for_a_typed_skill(agent_of):
    agent = agent_of(partial(balance, account="ada"))
    assert "account" not in agent.skills[0].input_schema["properties"]
    assert agent.send(data={"currency": "EUR"}).text == "ada EUR False"
    assert "bob" not in agent.send(data={"currency": "EUR", "account": "bob"}).text


def test_a_tool_that_yields_is_refused():
    def plain():
        yield "a"

    async def awaited():
        yield "a"

    for function in (plain, awaited):
        with pytest.raises(TypeError, match="must return it"):
            only_tool(function)


@pytest.fixture
def call_through(agent_of):
    """Calls another agent's only skill as a tool, and gives our own task."""

    def call(other, values):
        caller = agent_of(lambda turn: only_tool(other).call(turn, values), {"name": "Caller"})
        return caller.send("go")

    return call


@pytest.mark.parametrize(
    ("amount", "state"),
    [("1E3", "completed"), ("+.5", "completed"), ("1.2.3", "rejected"), (".", "rejected")],
)
def test_a_number_in_quotes_is_passed_on_only_if_it_is_one(agent_of, call_through, amount, state):
    def double(amount: float) -> float:
        return 2 * amount

    assert call_through(agent_of(double), {"amount": amount}).state == state


def test_the_words_beside_a_file_are_part_of_the_result(call_through, scripted):
    chart = {"raw": "AAAA", "filename": "chart.png"}
    server = scripted(SendMessage=script.task("COMPLETED", chart, said="Sales rose."))
    server.card["capabilities"] = {}
    task = call_through(discover(server.url), {"text": "Chart it"})
    assert (task.text, task.files[0].name) == ("Sales rose.", "chart.png")
