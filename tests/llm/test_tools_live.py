"""Tools and `parse` on a real model, which must be one that can call tools.

Run them with: OPENAI_BASE_URL=… OPENAI_MODEL=… LIVE_TOOL_TRIES=10 make test-live
"""

import os
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from flask_a2a import discover
from flask_a2a.llm import Model
from flask_a2a.testing import connect
from support.live import SECONDS, model_settings
from support.servers import Server

TRIES = int(os.environ.get("LIVE_TOOL_TRIES") or 0)
pytestmark = [pytest.mark.live, pytest.mark.timeout(SECONDS * (TRIES + 1))]


@pytest.fixture(scope="module")
def model(pytestconfig):
    if not TRIES:
        pytest.skip("needs LIVE_TOOL_TRIES in the environment")
    return model_settings(pytestconfig)


@pytest.fixture(scope="module")
def site(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with Server(folder, "math") as math:
        settings = {"COORDINATOR_AGENTS": math.url, "A2A_TASK_TIMEOUT": SECONDS, **model}
        with Server(folder, "chat", "orchestrator", **settings) as server:
            server.math = discover(math.url)
            yield server


def reaches(agent, text, progress):
    """Whether a task reports this progress. It is then canceled, to spare the model."""
    for update in agent.stream(text, timeout=SECONDS):
        if update.message == progress:
            agent.cancel(update.task_id)
            return True
    print(f"{text!r} ended {update.state}: {update.task.text or update.message!r}")
    return False


class Invoice(BaseModel):
    number: str
    total: Decimal
    due: date


def test_parse_reads_three_fields_from_an_invoice(model, make_agent):
    app = make_agent(task_timeout=SECONDS)

    @app.skill
    def read(turn):
        return Model(temperature=0).parse(turn, "Read this invoice.", turn.text, Invoice)

    with connect(app) as agent:
        task = agent.send("Invoice A-17. Total: 149.50 EUR. Due: 2027-03-01.", timeout=SECONDS)
    print(task.raise_for_state().data, task.artifacts[0].metadata)
    assert Invoice(**task.data) == Invoice(number="A-17", total="149.50", due="2027-03-01")


def test_the_chat_agent_calls_a_tool(site):
    chat = discover(f"{site.url}/chat")
    questions = [f"What is {1234 + 7 * n} * {56 + n}?" for n in range(TRIES)]
    called = sum(reaches(chat, question, "Calling calculate") for question in questions)
    print(f"{called} of {TRIES} tries called the tool")
    assert called


def test_the_orchestrator_has_the_math_agent_add_a_list(site):
    orchestrator = discover(f"{site.url}/orchestrator")
    for n in range(TRIES):
        reaches(orchestrator, f"Add up {12 + n}, 45 and {310 + n}.", "Math Agent has finished")
    answers = [task.data or {} for task in site.math.list(state="completed")]
    totals = {answer.get("sum") or answer.get("result") for answer in answers}
    added = sum(str(367 + 2 * n) in totals for n in range(TRIES))
    print(f"{added} of {TRIES} tries had the list added. Math's answers: {answers}")
    assert added
