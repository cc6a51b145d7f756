"""What a learner takes from the manual's curl commands works on the official SDK's server too."""

import json
import re
import subprocess

import pytest
import requests

from support.environments import python_with
from support.pages import BLOCK, all_blocks, read_page
from support.servers import ROOT, Process, answers, clean_environment, free_port, program

SDK = ("a2a-sdk[http-server]==1.4.1", "uvicorn==0.58.0")
CURL = re.compile(r"^curl (?:.*\\\n)*.*(?:\n .*)*", re.M)
RECIPES = dict(re.findall(r"^## ([^\n]*)\n(.*?)(?=^## |\Z)", read_page("recipes"), re.M | re.S))
CALLS = [
    command
    for block in all_blocks()
    for command in CURL.findall(block[4])
    if "agent-card.json" not in command and not re.search('"(message|tasks)/send"', command)
]


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    """The URL of a server for each binding."""
    program("curl")
    script = ROOT / "tests/client/other_servers/sdk_1_server.py"
    ports = {"JSONRPC": free_port(), "HTTP+JSON": free_port()}
    folder, python = tmp_path_factory.mktemp("sdk"), python_with(*SDK)
    rpc, rest = (
        Process(folder, [python, script, port, binding], OTEL_SDK_DISABLED="true")
        for binding, port in ports.items()
    )
    urls = {binding: f"http://127.0.0.1:{port}" for binding, port in ports.items()}
    with rpc, rest:
        rpc.wait_until(lambda: answers(urls["JSONRPC"]))
        rest.wait_until(lambda: answers(urls["HTTP+JSON"]))
        yield urls


def paste(commands, url):
    """Each reply or event that the commands print."""
    script = re.sub(r"http://127\.0\.0\.1:8000\S*", url, "\necho\n".join(commands))
    shell = ["bash", "-ec", f'python() {{ python3 "$@"; }}\n{script}']
    shown = subprocess.check_output(shell, env=clean_environment(URL=url), text=True, timeout=60)
    return [json.loads(line.removeprefix("data:")) for line in shown.splitlines() if "{" in line]


def recipes(*headings):
    return [BLOCK.search(RECIPES[heading])[4] for heading in headings]


def test_each_call_in_1_0_has_the_two_headers(site):
    printed = CURL.search(requests.get(f"{site.url}/echo", timeout=30).text)[0]
    assert len(CALLS) > 10
    for command in [*CALLS, printed]:
        assert "-H 'A2A-Version: 1.0' -H 'Content-Type: application/json'" in command


@pytest.mark.external
def test_each_first_message_completes_a_task(sdk):
    sends = [each for each in CALLS if re.search('"Send(Streaming)?Message"', each)]
    first = [each for each in sends if "taskId" not in each and "returnImmediately" not in each]
    assert len(first) > 5
    for command in first:
        *_, last = paste([command], sdk["JSONRPC"])
        [event] = last["result"].values()
        assert event["status"]["state"] == "TASK_STATE_COMPLETED", command


@pytest.mark.external
def test_a_stream_has_the_task_and_then_its_updates(sdk):
    kinds = [next(iter(each["result"])) for each in paste(recipes("Stream"), sdk["JSONRPC"])]
    assert kinds == ["task", "statusUpdate", *["artifactUpdate"] * 3, "statusUpdate"]


@pytest.mark.external
def test_a_running_task_is_got_canceled_and_listed(sdk):
    commands = recipes("Send without waiting", "Get", "Cancel", "List")
    got, canceled, listed = (each["result"] for each in paste(commands, sdk["JSONRPC"]))
    assert got["status"]["state"] in ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING")
    assert (canceled["id"], canceled["status"]["state"]) == (got["id"], "TASK_STATE_CANCELED")
    assert [task["id"] for task in listed["tasks"]] == [got["id"]]


@pytest.mark.external
def test_a_send_in_http_json_completes_a_task(sdk):
    [reply] = paste(recipes("The same in HTTP+JSON"), sdk["HTTP+JSON"])
    assert reply["task"]["status"]["state"] == "TASK_STATE_COMPLETED"
