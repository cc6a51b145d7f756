"""Each agent of another framework in the manual, on the real framework and a scripted model."""

import json
import re
import sys

import pytest

from flask_a2a import discover
from support.environments import python_with
from support.model_server import ModelServer, delta, events, refuses
from support.pages import example, read_page
from support.servers import ROOT, Server, eventually

pytestmark = pytest.mark.external

FRAMEWORKS = re.findall(r"`(\S+==[\d.]+)`", read_page("existing-code"))
OURS = re.findall(
    r'"(.+)"', re.search(r"dependencies = \[[^]]*", (ROOT / "pyproject.toml").read_text())[0]
)
NO_TRACING = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}

# What gives the page's assistant a tool, as a reader's own would have.
TOOL = 'def weather(city: str) -> str:\n    """The weather."""\n    return f"Hail in {city}"\n\n\n'
WITH_TOOL = {
    "pydantic_ai_agent.py": "tools=[weather]",
    "openai_sdk_agent.py": "tools=[agents.function_tool(weather)]",
    "langgraph_agent.py": "tools=[weather]",
}


def reply(*chunks, **options):
    """With the fields that OpenAI sends, since these libraries read them."""
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    chunks[0]["choices"][0]["delta"]["role"] = "assistant"
    return events(*(head | chunk for chunk in chunks), **options)


def answer(prompt):
    if prompt == "Stall":
        return reply(*(delta("On ") for _ in range(2000)), then_stall=True)
    if prompt == "Hush":
        return reply(delta(""), then_stall=True)
    if prompt == "Break":
        return refuses(400, "No such model.")
    if prompt == "Weather?":
        function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
        call = delta(None)
        call["choices"][0]["delta"]["tool_calls"] = [
            {"index": 0, "id": "call_1", "type": "function", "function": function}
        ]
        return reply(call, delta(None, "tool_calls"))
    return reply(delta("Noted: "), delta(prompt), delta(None, "stop"))


class CountsResets(ModelServer):
    def handle_error(self, *_):
        """A client that hangs up with chunks still unread resets the connection."""
        self.hang_ups += isinstance(sys.exc_info()[1], ConnectionError)


@pytest.fixture
def model():
    with CountsResets() as server:
        server.answer = answer
        yield server


@pytest.fixture(params=WITH_TOOL)
def name(request):
    return request.param


@pytest.fixture
def start(name, model, tmp_path):
    def start(source):
        (tmp_path / name).write_text(source)
        return Server(
            tmp_path,
            name,
            command=[python_with(*FRAMEWORKS, *OURS), "-m", "flask_a2a"],
            PYTHONPATH=ROOT / "common",
            A2A_TOKENS="ada:a-secret,bob:b-secret",
            OPENAI_BASE_URL=model.url,
            OPENAI_API_KEY="none",
            OPENAI_MODEL="scripted",
            **NO_TRACING,
        )

    return start


def test_it_streams_stops_at_a_cancel_and_remembers_for_each_user(name, start, model):
    with start(example(name)) as server:
        ada = discover(server.url, bearer="a-secret")
        updates = list(ada.stream("I am Ada", context_id="talk"))
        assert [each.text for each in updates if each.text] == ["Noted: ", "I am Ada"], server.log
        assert updates[-1].state == "completed"

        # A cancel finds the skill either at a yield, or waiting for the model.
        first = next(each for each in ada.stream("Stall", context_id="talk") if each.text)
        ada.cancel(first.task_id)
        eventually(lambda: model.hang_ups == 1, seconds=10)
        silent = ada.send("Hush", context_id="talk", wait=False)
        eventually(lambda: "Hush" in model.prompts)
        ada.cancel(silent)
        eventually(lambda: model.hang_ups == 2, seconds=10)
        assert "Traceback" not in server.log
        assert "The skill crashed" in ada.send("Break", context_id="talk").message

    # The second start has a tool, whose calls have to be remembered too.
    source = example(name).replace('"Be brief."', f'"Be brief.", {WITH_TOOL[name]}')
    with start(source.replace("app = ", f"{TOOL}app = ")) as server:
        ada, bob = (discover(server.url, bearer=token) for token in ("a-secret", "b-secret"))
        assert ada.send("Weather?", context_id="talk").text == "Noted: Hail in Oslo", server.log
        assert model.conversations[-1][:3] == ["I am Ada", "Noted: I am Ada", "Weather?"]
        assert ada.send("Thanks", context_id="talk").text == "Noted: Thanks"
        roles = [message["role"] for message in model.requests[-1]["messages"]]
        assert roles[3:] == ["user", "assistant", "tool", "assistant", "user"]
        for caller, context_id in ((bob, "talk"), (ada, "another")):
            assert caller.send("Who am I?", context_id=context_id).state == "completed"
            assert "Ada" not in json.dumps(model.requests[-1])
