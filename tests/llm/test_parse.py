"""`Model.parse`, against a scripted server."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from flask_a2a import File
from support.model_server import counts, delta, events, refuses, says

GOOD = '{"number": "A-17", "total": 99.5, "due": "2027-03-01"}'


class Invoice(BaseModel):
    number: str
    total: Decimal
    due: date


@dataclass
class PlainInvoice:
    number: str
    total: Decimal
    due: date


@pytest.fixture
def parsed():
    return []


@pytest.fixture
def reader(agent_of, model, parsed):
    def make(schema=Invoice, **fields):
        def read(turn):
            context = {"files": turn.files, "history": turn.history}
            parsed.append(model.parse(turn, "Read it.", turn.text, schema, **context, **fields))
            return parsed[-1]

        return agent_of(read, input_modes=["*/*"])

    return make


@pytest.mark.parametrize("schema", [Invoice, PlainInvoice])
@pytest.mark.parametrize("answer", [GOOD, f"<think>Hm.</think>```json\n{GOOD}\n```\n"])
def test_the_answer_is_that_model_or_dataclass(reader, server, parsed, schema, answer):
    server.script(events(delta(answer[:9]), delta(answer[9:], "stop"), counts(30, 20)))
    task = reader(schema, temperature=0).send("An invoice")
    assert parsed == [schema(number="A-17", total=Decimal("99.5"), due=date(2027, 3, 1))]
    assert task.artifacts[0].metadata == {"usage": {"inputTokens": 30, "outputTokens": 20}}
    [request] = server.requests
    assert (request["response_format"]["type"], request["temperature"]) == ("json_schema", 0)
    assert request["response_format"]["json_schema"]["schema"]["required"] == [*vars(parsed[0])]
    assert '"due"' in request["messages"][0]["content"]


WRONG = {
    "words": (says("The total is 99.50."), "not one JSON object"),
    "a list": (says(f"[{GOOD}]"), "not one JSON object"),
    "a field missing": (says('{"number": "A-17", "total": 1}'), "due: Field required"),
    "a number for a date": (says(GOOD.replace('"2027-03-01"', "0")), "due: It is a bare number"),
    "cut short": (says(GOOD, finish="length"), "cut short"),
}


@pytest.mark.parametrize(("wrong", "cause"), WRONG.values(), ids=WRONG)
def test_it_tries_once_more_with_the_cause_and_then_fails(reader, server, wrong, cause):
    server.script(wrong, says(GOOD), wrong, wrong)
    agent = reader()
    mended = agent.send("An invoice")
    assert cause in server.prompts[1] and "An invoice" in server.conversations[1][0]
    assert (mended.data["number"], mended.artifacts[0].metadata) == ("A-17", None)
    failed = agent.send("An invoice")
    assert (failed.state, len(server.requests)) == ("failed", 4) and cause in failed.message


def test_it_takes_files_and_the_history(reader, server):
    server.answer = lambda _: says(GOOD)
    agent = reader()
    agent.send("This", files=[File("Total: 5", "a.txt")], context_id=agent.send("That").context_id)
    first, _, asked = server.conversations[-1]
    assert (first, asked) == ("That", "This\n\nTotal: 5")


def test_a_server_without_json_schema_can_be_asked_in_another_way(reader, server):
    server.act_as(
        lambda sent: refuses(400, "No schemas") if "json_schema" in str(sent) else says(GOOD)
    )
    assert "No schemas" in reader().send("An invoice").message
    assert reader(response_format={"type": "json_object"}).send("An invoice").data


@pytest.mark.parametrize("schema", [dict, list[Invoice], {"type": "object"}])
def test_any_other_schema_is_refused(reader, server, schema):
    with pytest.raises(TypeError, match="a pydantic model or a dataclass"):
        reader(schema).send("An invoice")
    assert server.requests == []
