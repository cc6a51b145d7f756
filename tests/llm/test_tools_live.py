"""The chat agent and the orchestrator on a real model. These check only the protocol.

Run them with: OPENAI_BASE_URL=… OPENAI_MODEL=… LIVE_TOOL_TRIES=10 make test-live
"""

import os

import pytest

from flask_a2a import discover
from support.servers import Server

TRIES = int(os.environ.get("LIVE_TOOL_TRIES") or 0)
SECONDS = 900  # For each try. A model on a busy CPU is slow.
pytestmark = [pytest.mark.live, pytest.mark.timeout(SECONDS * (TRIES + 1))]


@pytest.fixture(scope="module")
def site(pytestconfig, tmp_path_factory):
    if pytestconfig.option.markexpr != "live" or not (TRIES and os.environ.get("OPENAI_BASE_URL")):
        pytest.skip("needs `-m live`, and OPENAI_BASE_URL and LIVE_TOOL_TRIES in the environment")
    model = {name: value for name, value in os.environ.items() if name.startswith("OPENAI_")}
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
