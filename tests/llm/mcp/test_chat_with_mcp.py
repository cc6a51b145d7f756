"""A scripted model calls the tools of a real MCP server, through `Model.chat`."""

import runpy
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from flask_a2a.llm import MCPServer
from flask_a2a.testing import connect
from llm.mcp.servers import CREDENTIALS, TOOL_SERVER
from support.model_server import calls, says
from support.pages import example


@pytest.fixture(autouse=True)
def scripted_model(server):
    """Calls add, refuse and report, and then says that it is done."""
    server.script(calls(("add", {"a": 40, "b": 2}), ("refuse", {}), ("report", {})), says("Done."))


def test_a_chat_calls_an_mcp_servers_tools(chat, server, mcp_server):
    task = chat(mcp_server).send("Go")
    offered = server.requests[0]["tools"][0]["function"]
    assert (offered["name"], offered["parameters"]["required"]) == ("add", ["a", "b"])
    added, refused, reported = server.conversations[-1][-3:]
    assert added == "42" and "Not today." in refused and "Here." in reported
    assert (task.text, task.files[1].name) == ("Done.", "my notes.txt")


@pytest.fixture
def chat_with_only(chat, tools_url):
    def send(names):
        with closing(MCPServer(tools_url, headers=CREDENTIALS, only=names)) as tools:
            return chat(tools).send("Go")

    return send


def test_a_tool_that_only_leaves_out_is_neither_offered_nor_called(chat_with_only, server):
    task = chat_with_only(["add", "wait"])
    assert [each["function"]["name"] for each in server.requests[0]["tools"]] == ["add", "wait"]
    added, *others = server.conversations[-1][-3:]
    assert added == "42" and all("There is no tool" in each for each in others)
    assert (task.text, task.files) == ("Done.", [])


def test_an_empty_only_offers_no_tools(chat_with_only, server):
    chat_with_only([])
    assert not server.requests[0].get("tools")


def test_a_name_in_only_that_the_server_lacks_fails_with_those_it_has(chat_with_only, server):
    task = chat_with_only(["add", "sum"])
    assert (task.state, server.requests) == ("failed", [])
    assert "has no tool 'sum'" in task.message and "add, about, report" in task.message


@pytest.mark.external
def test_the_agent_in_the_docs_works(server, monkeypatch):
    source = example("tools_agent.py")
    Path("tools_agent.py").write_text(source)
    shutil.copy(TOOL_SERVER[1], "tool_server.py")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = runpy.run_path("tools_agent.py")
    with closing(names["tools"]), connect(names["app"]) as agent:
        assert agent.send("Go").text == "Done."
    assert "42" in server.conversations[-1]
