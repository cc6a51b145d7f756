"""The context window of a real model, whose server may refuse a long prompt or cut it.

Run them with: OPENAI_BASE_URL=… OPENAI_MODEL=… make test-live
"""

import pytest

from flask_a2a.llm import Model
from flask_a2a.testing import connect
from support.live import SECONDS, WINDOW, model_settings, prose

pytestmark = [pytest.mark.live, pytest.mark.timeout(SECONDS + 60)]


@pytest.fixture
def agent(pytestconfig, make_agent):
    model_settings(pytestconfig)
    app, model = make_agent(task_timeout=SECONDS), Model(max_tokens=20)
    app.skill(id="chat")(lambda turn: model.chat(turn, "Be brief."))
    with connect(app) as agent:
        yield agent


def test_a_short_prompt_completes_twice_in_a_row(agent):
    for _ in range(2):
        usage = agent.send(prose(350)).raise_for_state().artifacts[0].metadata["usage"]
        assert usage["inputTokens"] > 0 < usage["outputTokens"]
        print(usage)


def test_a_prompt_of_four_times_the_window_never_completes(agent):
    for _ in range(2):  # The second is in the server's cache.
        task = agent.send(prose(4 * WINDOW), timeout=SECONDS)
        assert task.state == "failed" and "context window" in task.message
        print(task.message)


def test_a_chat_that_outgrows_the_window_goes_on(agent):
    size, outcomes = WINDOW // 8, []
    for turn in range(16):
        task = agent.send(prose(size, turn * size), context_id="long", timeout=SECONDS)
        if task.state == "failed":  # A cut shows only after the answer.
            outcomes.append("cut")
            assert "OLLAMA_CONTEXT_LENGTH" in task.message
            task = agent.send(prose(size, turn * size), context_id="long", timeout=SECONDS)
        outcomes.append(task.raise_for_state().artifacts[0].metadata.get("droppedTurns", 0))
    print("Turns dropped:", outcomes)
    assert outcomes[-1] > 0 and outcomes.count("cut") <= 1
