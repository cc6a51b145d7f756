"""A skill calls the tools of a real MCP server."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from mcp import types

from flask_a2a import discover
from flask_a2a.llm.mcp import MCPServer
from flask_a2a.llm.mcp_results import value_of
from flask_a2a.llm.tools import ToolSource
from llm.mcp.servers import CREDENTIALS, TOOL_SERVER, HttpToolServer
from support.servers import eventually, free_port

external = pytest.mark.external
TOOLS = ["add", "about", "report", "refuse", "wait", "repeat", "die"]


@pytest.fixture
def caller_of(agent_of):
    """Gives an agent whose skill calls the tool that its text names, with its data."""

    def make(server):
        def call(turn):
            tools = {tool.name: tool for tool in server.tools(turn)}
            if turn.text == "list":
                return {name: [each.description, each.schema] for name, each in tools.items()}
            return tools[turn.text].call(turn, turn.data or {})

        return agent_of(call)

    return make


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_every_page_of_tools_is_listed_with_its_schemas(caller_of, mcp_server):
    assert isinstance(mcp_server, ToolSource)
    tools = caller_of(mcp_server).send("list").data
    assert list(tools) == TOOLS
    description, schema = tools["add"]
    assert (description, schema["required"]) == ("Adds two numbers.", ["a", "b"])


@external
@pytest.mark.parametrize(("legacy", "cursors"), [("", "a,,c"), ("1", "a,b,c,")])
def test_an_empty_cursor_ends_the_list_only_before_mcp_2026(caller_of, tmp_path, legacy, cursors):
    with (
        HttpToolServer(tmp_path, LEGACY=legacy, CURSORS=cursors) as process,
        closing(MCPServer(process.url)) as server,
    ):
        assert list(caller_of(server).send("list").data) == TOOLS


@external
def test_a_list_of_tools_that_never_ends_is_given_up_on(caller_of):
    with closing(MCPServer(command=TOOL_SERVER, env={"CURSORS": "a,a"})) as server:
        assert "has more than 100 pages of tools" in caller_of(server).send("list").message


@contextmanager
def another_call_under_way(agent):
    """It must still be running after the block."""
    task = agent.send("wait", data={"seconds": 120}, wait=False)
    eventually(lambda: agent.get(task.id).message == "Waiting")
    yield
    assert agent.send("add", data={"a": 1, "b": 1}).text == "2"
    assert agent.get(task.id).state == "working"
    agent.cancel(task.id)


def test_a_result_of_several_mib_arrives_beside_another_call(caller_of, mcp_server):
    agent = caller_of(mcp_server)
    with another_call_under_way(agent):
        task = agent.send("repeat", data={"text": "x", "times": 3 * 2**20})
        assert (task.state, len(task.text)) == ("completed", 3 * 2**20)


@external
@pytest.mark.parametrize("legacy", ["", "1"])
def test_a_stream_that_is_cut_fails_its_own_call_alone(caller_of, tmp_path, legacy):
    with (
        HttpToolServer(tmp_path, LEGACY=legacy) as process,
        closing(MCPServer(process.url)) as server,
        another_call_under_way(agent := caller_of(server)),
    ):
        task = agent.send("repeat", data={"text": "cut", "times": 2})
        assert "closed the connection" in task.message


def test_a_result_is_text_data_or_files_and_nothing_comes_twice(caller_of, mcp_server):
    agent = caller_of(mcp_server)
    added = agent.send("add", data={"a": 2, "b": 3})
    assert (added.text, added.data) == ("5", None)
    about = agent.send("about")
    assert (about.text, about.data["given"]) == ("", "yes")
    report = agent.send("report")
    picture, notes, link = report.files
    assert (picture.content, picture.media_type) == (b"\x89PNG", "image/png")
    assert report.text == "Here.\nGröße"
    assert (notes.name, notes.text) == ("my notes.txt", "Größe")
    assert link.url == "https://example.com/far.pdf"


@pytest.mark.parametrize(
    ("texts", "wrapped", "value"),
    [
        (["Found it."], 42, ("Found it.", {"result": 42})),
        (["Two rows"], ["a", "b"], ("Two rows", {"result": ["a", "b"]})),
        (["a", "7"], ["a", 7], ("a", "7")),
        ([], [], {"result": []}),
    ],
)
def test_a_lone_result_is_dropped_only_if_the_text_repeats_it(texts, wrapped, value):
    content = [types.TextContent(text=text) for text in texts]
    result = types.CallToolResult(content=content, structured_content={"result": wrapped})
    assert value_of(result) == value


def test_a_tools_error_fails_with_its_words_and_keeps_the_session(caller_of, mcp_server):
    agent = caller_of(mcp_server)
    pid = agent.send("about").data["pid"]
    for in_the_protocol in (False, True):
        task = agent.send("refuse", data={"in_the_protocol": in_the_protocol})
        assert task.state == "failed" and "Not today." in task.message
    assert "reply that is not valid" in agent.send("report", data={"is_broken": True}).message
    assert "valid integer" in agent.send("add", data={"a": "x", "b": 1}).message
    assert agent.send("about").data["pid"] == pid


def test_progress_and_a_cancel_pass_through(caller_of, mcp_server, tools_folder):
    (sign := tools_folder / "canceled after 60").unlink(missing_ok=True)
    agent, seen = caller_of(mcp_server), []
    for update in agent.stream("wait", data={"seconds": 60}):
        seen += filter(None, [update.message])
        if update.message == "Waiting":
            assert agent.send("add", data={"a": 1, "b": 1}).text == "2"
            agent.cancel(update.task_id)
    assert (seen[:2], update.state) == (["wait: 1 of 2", "Waiting"], "canceled")
    eventually(sign.exists)
    assert agent.send("wait", data={"seconds": 0}).text == "Waited."


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"url": "http://ada:secret@127.0.0.1:{}/secret?key=secret"}, "127.0.0.1:{} cannot be"),
        ({"command": ["/no/such-program", "secret"]}, "such-program cannot be started ("),
        ({"command": [sys.executable, "-c", "", "secret"]}, " closed the connection."),
    ],
)
def test_a_server_that_is_down_is_named_without_its_secrets(caller_of, caplog, options, words):
    port = free_port()
    server = MCPServer(options.get("url", "").format(port), command=options.get("command"))
    task = caller_of(server).send("list")
    assert task.state == "failed" and words.format(port) in task.message
    assert "secret" not in task.message + repr(server) + caplog.text


def test_a_server_that_says_nothing_is_given_up_on(caller_of, monkeypatch):
    monkeypatch.setattr("flask_a2a.llm.mcp_session.TIMEOUT", 0.2)
    task = caller_of(MCPServer(command=[sys.executable, "-c", "open(0).read()"])).send("list")
    assert task.message == f"The MCP server {Path(sys.executable).name} did not answer in 0.2 s."


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either a URL or"),
        ({"url": "http://127.0.0.1", "command": ["x"]}, "not both"),
        ({"command": "python server.py"}, "must be a list"),
        ({"command": ["x"], "only": "add"}, r"list of names, such as \['add'\]"),
        ({"url": "server.py"}, "starts with http"),
        ({"command": ["x"], "headers": {"A": "b"}}, "goes with a URL"),
    ],
)
def test_a_slip_in_the_arguments_is_named_at_once(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        MCPServer(**options)


def test_without_the_extra_both_directions_say_how_to_install_it(caller_of, monkeypatch):
    from click.testing import CliRunner

    from flask_a2a.cli import main

    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "flask-a2a[mcp]" in caller_of(MCPServer(command=["x"])).send("list").message
    ended = CliRunner().invoke(main, ["mcp", f"127.0.0.1:{free_port()}"])
    assert ended.exit_code == 1 and "flask-a2a[mcp]" in ended.stderr


def test_making_one_loads_and_starts_nothing():
    script = (
        "import sys; from flask_a2a.llm.mcp import MCPServer; import flask_a2a.cli.mcp; "
        "MCPServer(command=['touch', 'started']); print('mcp' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert not Path("started").exists()


@external
def test_tasks_share_one_process_which_is_started_again_if_it_dies(caller_of, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-child")
    with closing(MCPServer(command=TOOL_SERVER)) as server, ThreadPoolExecutor(8) as threads:
        agent = caller_of(server)
        abouts = [task.data for task in threads.map(agent.send, ["about"] * 8)]
        [(first, key)] = {(each["pid"], each["key"]) for each in abouts}
        assert key is None
        os.kill(first, signal.SIGKILL)
        eventually(lambda: not is_running(first))
        [second] = {task.data["pid"] for task in threads.map(agent.send, ["about"] * 8)}
        assert second != first
        assert "closed the connection" in agent.send("die").message
        last = agent.send("about").data["pid"]
    assert Path("deaths").read_text() == "x"  # A call is never sent twice.
    assert not is_running(last)


@external
@pytest.mark.parametrize("legacy", ["", "1"])
def test_an_http_server_is_found_again_after_a_restart(caller_of, tmp_path, legacy):
    with HttpToolServer(tmp_path, LEGACY=legacy) as first:
        agent = caller_of(server := MCPServer(first.url))
        assert agent.send("about").data["pid"] == first.process.pid
    with HttpToolServer(tmp_path, first.port, LEGACY=legacy) as second:
        assert agent.send("about").data["pid"] == second.process.pid
        assert f"127.0.0.1:{first.port}" in agent.send("die").message
        assert "cannot be reached" in agent.send("about").message
    with HttpToolServer(tmp_path, first.port, LEGACY=legacy) as third, closing(server):
        assert agent.send("about").data["pid"] == third.process.pid


def test_wrong_credentials_and_a_wrong_path_are_told_apart(caller_of, tools_url):
    refused = caller_of(MCPServer(tools_url)).send("list")
    assert "refused the credentials (HTTP 401)" in refused.message
    astray = MCPServer(f"{tools_url}-x", headers=CREDENTIALS)
    assert "does not answer in MCP" in caller_of(astray).send("list").message


AGENT = """
from flask_a2a import Agent
from flask_a2a.llm.mcp import MCPServer

app = Agent(__name__, "Caller")
server = MCPServer({})

@app.skill
def call(turn):
    return next(each for each in server.tools(turn) if each.name == "about").call(turn, {{}})
"""


@external
@pytest.mark.parametrize(("stop", "linger"), [("SIGTERM", "60"), ("SIGINT", "0"), ("SIGKILL", "0")])
def test_no_child_outlives_the_agent(serve, stop, linger):
    options = f"command={TOOL_SERVER}, env={{'LINGER': '{linger}'}}"
    Path("caller.py").write_text(AGENT.format(options))
    server = serve("caller.py")
    task = discover(server.url).send("go", timeout=40)
    assert task.state == "completed", server.log
    assert is_running(task.data["pid"])
    server.signal_group(signal.Signals[stop])
    eventually(lambda: not is_running(task.data["pid"]), seconds=15)
    assert "Traceback" not in server.log


@external
def test_a_command_under_gevent_fails_with_the_remedy(serve):
    Path("caller.py").write_text(AGENT.format(f"command={TOOL_SERVER}"))
    assert "Leave out --gevent" in discover(serve("caller.py", "--gevent").url).send("go").message


@external
def test_http_works_under_gevent(serve, tmp_path):
    with HttpToolServer(tmp_path) as tools:
        Path("caller.py").write_text(
            AGENT.format(repr(tools.url.replace("127.0.0.1", "localhost")))
        )
        server = serve("caller.py", "--gevent")
        with ThreadPoolExecutor(8) as threads:
            tasks = list(threads.map(discover(server.url).send, ["go"] * 16))
        assert {(task.data or {}).get("pid") for task in tasks} == {tools.process.pid}, server.log
