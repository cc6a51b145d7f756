"""A scripted model calls the tools of a real MCP server, through `Model.chat`."""

import json
import runpy
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from agent_tests.model_server import ModelServer, delta, events, says
from flask_a2a.llm import Model
from flask_a2a.testing import connect
from llm.mcp.servers import TOOL_SERVER
from support.pages import BLOCK
from support.servers import ROOT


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


@pytest.mark.external
def test_the_agent_in_the_docs_works(model, monkeypatch):
    blocks = BLOCK.finditer((ROOT / "docs" / "mcp.md").read_text())
    source = next(block[4] for block in blocks if block[3] == "tools_agent.py")
    Path("tools_agent.py").write_text(source)
    shutil.copy(TOOL_SERVER[1], "tool_server.py")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = runpy.run_path("tools_agent.py")
    with closing(names["tools"]), connect(names["app"]) as agent:
        assert agent.send("Go").text == "Done."
    assert "42" in model.conversations[-1]
