"""What a skill that passes turn.history to its model shows the model."""

import pytest

from support.model_server import Reply, refuses, says
from support.servers import slow


@pytest.fixture
def shown_after(agent_of, model, server):
    """What the model is shown of "First" and then "Second", if "First" got this reply."""

    def chat(turn):
        turn.progress("Thinking")
        return model.stream(turn, "Be kind.", turn.text, history=turn.history)

    def shown_after(reply):
        agent = agent_of(chat, {"task_timeout": 5 if reply.then_stall else 60})
        server.answer = lambda prompt: reply if prompt == "First" else says("Fine.")
        agent.send("First", context_id="c")
        assert agent.send("Second", context_id="c").state == "completed"
        return server.conversations[-1]

    return shown_after


@pytest.mark.parametrize(
    "fault",
    [
        *(refuses(status, "No.\nNever.") for status in (400, 401, 403, 404, 429, 500)),
        *(says(finish=reason) for reason in ("stop", "length")),
        *slow(Reply(None, then_stall=True)),
    ],
)
def test_a_fault_is_not_shown_as_something_that_the_model_said(shown_after, fault):
    assert shown_after(fault) == ["First\n\nSecond"]


def test_a_message_that_did_not_fit_spoils_no_later_turn(shown_after):
    assert shown_after(refuses(400, "prompt is too long")) == ["Second"]


@pytest.mark.parametrize(
    "answer", ["Yes.", "The model's server is not answering. Check OPENAI_MODEL."]
)
def test_an_answer_is_shown_and_progress_is_not(shown_after, answer):
    assert shown_after(says(answer)) == ["First", answer, "Second"]
