"""The official MCP client calls real agents through `flask-a2a mcp`."""

import base64
import json
import re
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, StdioServerParameters

from flask_a2a import discover
from support.pages import PAGES, example
from support.servers import COMMAND, Server, eventually, free_port

HERE = Path(__file__).parent


class Host:
    """The MCP client, for tests that are not async."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}
        self.progress = []

    def start(self, name, /, **arguments):
        async def note(progress, total, message):
            self.progress.append(message)

        self.progress.clear()
        call = partial(self.client.call_tool, name, arguments, progress_callback=note)
        return self.portal.start_task_soon(call)

    def call(self, name, /, **arguments):
        return self.start(name, **arguments).result(60)


@contextmanager
def host_of(*arguments, mode="auto"):
    command = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *arguments])
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(command, mode=mode)) as client,
    ):
        yield Host(portal, client)


def words(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def task_id_in(result):
    """As a model finds it: in the text."""
    assert not result.is_error
    return re.search(r'task_id": "(.+?)"', words(result))[1]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    agents = ["loan", "math", "booking", "countdown", "refund", HERE / "odd_agent.py"]
    folder = tmp_path_factory.mktemp("site")
    agents += [HERE / "tickets_agent.py", HERE / "shapes_agent.py"]
    with Server(folder, *agents, A2A_TOKENS="ada:secret") as server:
        yield server.url


@pytest.fixture(scope="module")
def host(url):
    """One for all the agents, since the command takes seconds to start."""
    names = ["loan", "math", "booking", "countdown", "refund", "odd", "tickets", "shapes"]
    urls = [f"{url}/{name}" for name in [*names, "loan/", "absent?key=hush"]]
    with host_of("mcp", *urls, "--bearer", "secret") as host:
        yield host


def newest_task(url, name):
    return discover(f"{url}/{name}", bearer="secret").list(limit=1)[0]


def test_each_skill_is_a_tool_with_a_valid_name_of_its_own(host):
    assert list(host.tools) == [
        "loan_agent_loan",
        "math_agent_sum",
        "math_agent_calculate",
        "booking_agent_book",
        "countdown_agent_countdown",
        "refund_agent_refund",
        "odd_agent_wait_a_while",
        "odd_agent_fail",
        "odd_agent_files",
        "odd_agent_confirm",
        "tickets_close",
        "tickets_reopen",
        "shapes_copy",
        "shapes_count",
        "shapes_prune",
        "shapes_names",
        "shapes_double",
        "loan_agent_loan_2",
    ]
    assert "2 * (3 + 4)" in host.tools["math_agent_calculate"].description
    with pytest.raises(MCPError, match="no tool 'other'"):
        host.call("other")


def test_an_agent_that_is_down_at_the_start_is_named_to_the_host(host):
    assert "/absent is left out" in host.client.instructions
    assert "hush" not in host.client.instructions


def test_a_typed_skill_keeps_its_schemas(host, url):
    [skill], tool = discover(f"{url}/loan").skills, host.tools["loan_agent_loan"]
    assert tool.input_schema["required"] == ["amount", "rate"]
    assert skill.input_schema["properties"].items() < tool.input_schema["properties"].items()
    assert skill.output_schema["properties"].items() < tool.output_schema["properties"].items()
    result = host.call(tool.name, amount=200000, rate=4.5)
    assert result.structured_content == {"monthly": "1013.37", "total": "364813.20"}
    assert "1013.37 a month" in words(result)


def test_schemas_are_inlined_at_every_depth_and_their_data_is_left_alone(host):
    tool = host.tools["shapes_copy"]
    box, inside = (tool.input_schema["properties"][name] for name in ("box", "inside"))
    assert (box["type"], box["description"]) == ("object", "What to copy")
    assert box["properties"]["size"]["enum"] == ["small", "large"]
    assert box["properties"]["label"]["default"] == {"discriminator": "not a keyword"}
    assert [each["title"] for each in inside["anyOf"][0]["oneOf"]] == ["Box", "Bag"]
    assert "$defs" not in json.dumps([tool.input_schema, tool.output_schema])


def test_a_model_that_holds_itself_is_inlined_once_and_still_checks_every_level(host):
    schema = host.tools["shapes_prune"].input_schema
    assert schema["properties"]["branches"]["items"]["type"] == "object"
    assert len(json.dumps(schema)) < 1000
    for name, fits in (("twig", True), (7, False)):
        tree = {"name": "a", "branches": [{"name": "b", "branches": [{"name": name}]}]}
        assert Draft202012Validator(schema).is_valid(tree) is fits


def test_a_schema_that_doubles_at_each_level_is_inlined_from_the_top_up_to_a_limit(host):
    schema = host.tools["shapes_double"].input_schema
    assert [schema["properties"][name]["type"] for name in ("first", "last")] == ["object"] * 2
    assert len(json.dumps(schema)) < 60_000 and "Level0" in schema["$defs"]


BOX = {"kind": "box", "size": "small", "label": {}}
TWIGS = [{"name": "b", "branches": [{"name": "c", "branches": []}]}, {"name": "d", "branches": []}]
TREE = {"name": "a", "branches": TWIGS}


@pytest.mark.parametrize(
    ("skill", "arguments", "data"),
    [
        ("copy", {"box": BOX, "times": 0}, {}),
        ("copy", {"box": BOX, "times": 1}, BOX),
        ("copy", {"box": BOX, "times": 2}, {"a2a_data": [BOX, BOX]}),
        ("count", {"sizes": ["small", "large"]}, {"a2a_data": [{"small": 1}, {"large": 1}]}),
        ("prune", TREE, {"a2a_data": TWIGS}),
        ("names", TREE, {"a2a_data": ["b", "d"]}),
    ],
)
def test_all_of_the_data_is_structured_content_that_fits_the_schema(host, skill, arguments, data):
    tool = host.tools[f"shapes_{skill}"]
    assert host.call(tool.name, **arguments).structured_content == data
    assert skill == "names" or Draft202012Validator(tool.output_schema).is_valid(data)


def test_an_answer_to_a_typed_skill_may_hold_only_some_fields(host):
    asked = host.call("loan_agent_loan", amount=200000, rate=450)
    assert "not a valid rate" in words(asked)
    result = host.call("loan_agent_loan", rate=4.5, task_id=task_id_in(asked))
    assert result.structured_content["monthly"] == "1013.37"


@pytest.mark.parametrize("answer", [{"answer": "yes"}, {"confirm": True}])
def test_an_approval_is_given_beside_the_required_fields(host, answer):
    asked = host.call("tickets_reopen", ticket=7)
    assert "Reopen 7?" in words(asked)
    done = host.call("tickets_reopen", ticket=7, task_id=task_id_in(asked), **answer)
    assert words(done) == "Reopened: True"


def test_an_approval_is_given_to_a_plain_skill_as_data(host):
    asked = host.call("refund_agent_refund", text="A1")
    done = host.call("refund_agent_refund", data={"confirm": False}, task_id=task_id_in(asked))
    assert done.is_error and "Nothing was refunded." in words(done)


def test_a_skills_fields_keep_their_names_and_its_own_question_is_answered(host):
    asked = host.call("tickets_close", task_id=7, answer="thanks")
    assert "Close 7 with thanks?" in words(asked) and '"a2a_answer"' in words(asked)
    result = host.call("tickets_close", a2a_task_id=task_id_in(asked), a2a_answer="yes")
    assert result.structured_content == {"closed": 7}


def test_other_skills_take_text_or_data(host):
    assert "14" in words(host.call("math_agent_calculate", text="2 * (3 + 4)"))
    by_text = host.call("math_agent_sum", text="19, 23", data={}, task_id="")
    by_data = host.call("math_agent_sum", data={"numbers": [19, 23]}, text=None)
    assert "The sum is: 42" in words(by_text)
    assert by_text.structured_content == by_data.structured_content
    assert json.loads(by_data.content[1].text) == by_data.structured_content


def test_a_booking_goes_through_its_questions_in_one_task(host):
    city = host.call("booking_agent_book", text="A room, please")
    task_id = task_id_in(city)
    assert words(city).count("Which city?") == 1
    assert city.structured_content["a2a_question"]["task_id"] == task_id
    nights = host.call("booking_agent_book", text="Tokyo", task_id=task_id)
    assert "How many nights in Tokyo?" in words(nights)
    booked = host.call("booking_agent_book", text="3", task_id=task_id_in(nights))
    assert booked.structured_content["reference"] == f"DEMO-{task_id}"
    file = booked.content[-1].resource
    assert file.uri.endswith("/confirmation.txt") and "Tokyo for 3 nights" in file.text


def test_an_agent_that_cannot_stream_is_answered_too(host):
    task_id = task_id_in(host.call("odd_agent_confirm", text="Go"))
    assert words(host.call("odd_agent_confirm", text="yes", task_id=task_id)) == "You said yes."


def test_files_come_back_as_content(host):
    picture, document, link = host.call("odd_agent_files", text="Go").content
    assert (picture.type, base64.b64decode(picture.data)) == ("image", b"\x89PNG")
    assert base64.b64decode(document.resource.blob) == b"%PDF"
    assert (link.type, link.uri) == ("resource_link", "https://example.com/far.pdf")


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("odd_agent_fail", {"text": "Bake"}, "The task failed: The oven is cold."),
        ("countdown_agent_countdown", {"text": "soon"}, "was rejected: I cannot count down"),
        ("math_agent_sum", {}, "nothing to send"),
        ("math_agent_sum", {"numbers": [1]}, "and not numbers"),
        ("math_agent_sum", {"text": 5}, "text must be a string"),
        ("math_agent_sum", {"text": "5", "task_id": "no-such-task"}, "no-such-task"),
    ],
)
def test_a_task_that_does_not_succeed_is_a_tool_error(host, tool, arguments, cause):
    result = host.call(tool, **arguments)
    assert result.is_error and cause in words(result)


@pytest.mark.parametrize(
    ("tool", "progress"),
    [("countdown_agent_countdown", "60…"), ("odd_agent_wait_a_while", "Waiting")],
)
def test_progress_and_a_cancel_pass_through(host, url, tool, progress):
    call = host.start(tool, text="60")
    assert eventually(lambda: host.progress)[0] == progress
    call.cancel()
    eventually(lambda: newest_task(url, tool.partition("_")[0]).state == "canceled")


@pytest.mark.external
def test_a_call_that_times_out_is_canceled(url):
    with host_of("mcp", f"{url}/countdown", "--bearer", "secret", "--timeout", "3") as host:
        result = host.call("countdown_agent_countdown", text="60")
    assert result.is_error and "timed out" in words(result)
    assert newest_task(url, "countdown").state == "canceled"


@pytest.mark.external
def test_the_hosts_json_in_the_docs_works_and_an_agent_that_goes_down_is_named(serve):
    shown = example("mcp.json")
    server = serve("loan", "math", "booking")
    entry = json.loads(shown.replace("http://127.0.0.1:8000", server.url))["mcpServers"]["agents"]
    with host_of(*entry["args"], mode="legacy") as host:
        manual = "".join(page.read_text("utf-8") for page in PAGES)
        assert [name for name in host.tools if f"`{name}`" not in manual] == []
        assert "42" in words(host.call("math_agent_sum", text="40, 2"))
        assert "use for rate?" in words(host.call("loan_agent_loan", amount=5))
        server.stop()
        result = host.call("math_agent_sum", text="1")
    assert result.is_error and "Math Agent" in words(result) and server.url in words(result)


@pytest.mark.external
def test_only_mcp_is_written_and_a_host_that_leaves_cancels_its_tasks(url):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "host", "version": "1"},
    }
    call = {
        "name": "odd_agent_wait_a_while",
        "arguments": {"text": "60"},
        "_meta": {"progressToken": 1},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ]
    absent = f"{url}/absent"
    command = [*COMMAND, "mcp", f"{url}/odd", absent, "--curl", "--bearer", "secret"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.writelines(
            f"{json.dumps({'jsonrpc': '2.0'} | each)}\n".encode() for each in messages
        )
        process.stdin.flush()
        lines = [process.stdout.readline(), process.stdout.readline()]
        lines += process.communicate(timeout=15)[0].splitlines()
    assert {json.loads(line)["jsonrpc"] for line in lines} == {"2.0"}
    assert (process.returncode, newest_task(url, "odd").state) == (0, "canceled")


def test_with_no_agent_to_reach_the_command_names_it_and_exits(run):
    ended = run("mcp", address := f"127.0.0.1:{free_port()}")
    assert (ended.returncode, ended.stdout) == (3, "") and address in ended.stderr


@pytest.mark.parametrize("credential", ["--bearer=hush", "--api-key=hush", "--header=Cookie: hush"])
def test_credentials_for_two_origins_are_refused_before_anything_is_sent(run, scripted, credential):
    first, second = scripted(), scripted()
    ended = run("mcp", first.url, second.url.removeprefix("http://"), credential)
    assert (ended.returncode, first.asked, second.asked) == (2, [], [])
    assert "an entry of its own" in ended.stderr and second.url in ended.stderr
    assert "hush" not in ended.stderr


def test_two_origins_are_served_without_credentials_and_one_that_is_down_is_left_out(run, scripted):
    first, second, down = scripted(), scripted(), f"127.0.0.1:{free_port()}"
    ended = run("mcp", first.url, second.url, down, "--header=A2A-Extensions: urn:a")
    assert ended.returncode == 0 and first.asked and second.asked
    assert f"{down} is left out" in ended.stderr


def test_neither_another_spelling_nor_a_bad_url_is_a_second_origin(run, scripted):
    agent = scripted()
    urls = [agent.url, agent.url.removeprefix("http://"), "ftp://127.0.0.1"]
    assert run("mcp", *urls, "--bearer=hush").returncode == 0
    assert [headers["Authorization"] for headers in agent.headers] == ["Bearer hush"] * 2
