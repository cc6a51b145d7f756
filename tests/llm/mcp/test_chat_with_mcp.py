"""A scripted model calls the tools of a real MCP server, through `Model.chat`."""

import json
import runpy
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from flask_a2a.llm import MCPServer, Model
from flask_a2a.testing import connect
from llm.mcp.servers import TOOL_SERVER, HttpToolServer
from support.model_server import ModelServer, delta, events, says
from support.pages import example


@pytest.fixture
def model(monkeypatch):
    """Calls add, refuse and report, and then says that it is done."""
    wanted = {"add": {"a": 40, "b": 2}, "refuse": {}, "report": {}}
    calls = [
        {"index": at, "id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
        for at, (name, arguments) in enumerate(wanted.items())
    ]
    calling = events({"choices": [{"delta": {"tool_calls": calls}}]}, delta(None, "tool_calls"))
    with ModelServer() as server:
        server.answer = lambda prompt: calling if prompt == "Go" else says("Done.")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def test_a_chat_calls_an_mcp_servers_tools(make_agent, model, mcp_server):
    app = make_agent()
    app.skill(id="chat")(lambda turn: Model().chat(turn, "Use the tools.", [mcp_server]))
    with connect(app) as agent:
        task = agent.send("Go")
    offered = model.requests[0]["tools"][0]["function"]
    assert (offered["name"], offered["parameters"]["required"]) == ("add", ["a", "b"])
    added, refused, reported = model.conversations[-1][-3:]
    assert added == "42" and "Not today." in refused and "Here." in reported
    assert (task.text, task.files[1].name) == ("Done.", "my notes.txt")


@pytest.fixture(scope="module")
def tools_url(tmp_path_factory):
    with HttpToolServer(tmp_path_factory.mktemp("tools")) as process:
        yield process.url


@pytest.fixture
def chat_with_only(make_agent, model, tools_url):
    def chat(names):
        app, server = make_agent(), MCPServer(tools_url, only=names)
        app.skill(id="chat")(lambda turn: Model().chat(turn, "Use the tools.", [server]))
        with closing(server), connect(app) as agent:
            return agent.send("Go")

    return chat


def test_a_tool_that_only_leaves_out_is_neither_offered_nor_called(chat_with_only, model):
    task = chat_with_only(["add", "wait"])
    assert [each["function"]["name"] for each in model.requests[0]["tools"]] == ["add", "wait"]
    added, *others = model.conversations[-1][-3:]
    assert added == "42" and all("There is no tool" in each for each in others)
    assert (task.text, task.files) == ("Done.", [])


def test_an_empty_only_offers_no_tools(chat_with_only, model):
    chat_with_only([])
    assert not model.requests[0].get("tools")


def test_a_name_in_only_that_the_server_lacks_fails_with_those_it_has(chat_with_only, model):
    task = chat_with_only(["add", "sum"])
    assert (task.state, model.requests) == ("failed", [])
    assert "has no tool 'sum'" in task.message and "add, about, report" in task.message


@pytest.mark.external
def test_the_agent_in_the_docs_works(model, monkeypatch):
    source = example("tools_agent.py")
    Path("tools_agent.py").write_text(source)
    shutil.copy(TOOL_SERVER[1], "tool_server.py")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = runpy.run_path("tools_agent.py")
    with closing(names["tools"]), connect(names["app"]) as agent:
        assert agent.send("Go").text == "Done."
    assert "42" in model.conversations[-1]
