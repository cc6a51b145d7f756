"""Other people's clients, each in an environment of its own, against gunicorn."""

import json
import subprocess
from pathlib import Path

import pytest

from support.environments import node_with, python_with
from support.receiver import Receiver
from support.servers import LAB, Server, program

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]

HERE = Path(__file__).parent
WORDS = "héllo, 世界 🙂"
PYTHON_A2A = "python-a2a==0.5.10"
PYTHON_CLIENTS = {
    "a2a-sdk==0.2.16": "call_with_sdk_0_2.py",
    "a2a-sdk==0.3.26": "call_with_sdk_0_3.py",
    PYTHON_A2A: "call_with_python_a2a.py",
}
EXPECTED = {"sent": WORDS, "streamed": WORDS, "answered": "Hello, Ada", "canceled": True}


@pytest.fixture(scope="module", params=["open at the root", "with a token under a prefix"])
def url(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    if "root" in request.param:
        with Server(folder, LAB) as server:
            yield server.url
    else:
        with Server(folder, LAB, "echo", A2A_TOKENS="ada:secret") as server:
            yield f"{server.url}/lab"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("package", PYTHON_CLIENTS)
def test_a_python_client_sends_streams_answers_and_cancels(url, package):
    script = HERE / PYTHON_CLIENTS[package]
    assert run(python_with(package), script, url, "secret", WORDS) == EXPECTED


EXTENDED_LAB = f"""
import runpy

app = runpy.run_path({str(LAB)!r})["app"]
app.skill(id="private", extended=True)(lambda turn: "")
"""


def test_the_0_3_sdk_uses_every_operation_over_rest(serve, tmp_path):
    (tmp_path / "lab.py").write_text(EXTENDED_LAB)
    url = serve("lab.py", "echo", A2A_TOKENS="ada:secret", A2A_PUSH_HOSTS="127.0.0.1").url
    python, script = python_with("a2a-sdk==0.3.26"), HERE / "call_with_sdk_0_3_rest.py"
    with Receiver() as receiver:
        got = run(python, script, f"{url}/lab", "secret", WORDS, receiver.url)
        assert receiver.wait_for("completed", "/in-send") == ["submitted", "working", "completed"]
        assert receiver.wait_for("canceled", "/named") == ["canceled"]
    assert got == EXPECTED | {
        "bare message": f"Direct: {WORDS}",
        "data": {"got": {"data": [1.5, None]}},
        "files": [["a.bin", "00ff01"], ["a.txt", b"1234".hex()], ["b.txt", "urn:example:b"]],
        "not waiting": "submitted",
        "subscribed": ["input-required", "canceled"],
        "configs": [["default", f"{receiver.url}/nameless"], ["mine", f"{receiver.url}/named"]],
        "last skill": "private",
        "unknown task": 404,
        "paths": ["/lab/.well-known", "/lab/v1"],
    }


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_the_javascript_sdk_sends_streams_answers_and_cancels(url, binding):
    # Read from standard input, a module finds its packages in the working folder.
    script, folder = (HERE / "call_with_js_sdk.mjs").read_text(), node_with("@a2a-js/sdk@1.3.0")
    node = [program("node"), "--input-type=module", "-"]
    assert run(*node, binding, url, "secret", WORDS, input=script, cwd=folder) == EXPECTED


FAILING_AGENT = """
from flask_a2a import Agent

app = Agent(__name__, "Failing Agent")

@app.skill
def fail(turn):
    with open("runs.txt", "a") as runs:
        print(turn.text, file=runs)
    raise RuntimeError
"""
PYTHON_A2A_CALLER = """
import asyncio, json, sys
from python_a2a import A2AClient, Message, MessageRole, TextContent

async def main(client):
    message = Message(content=TextContent(text="streamed"), role=MessageRole.USER)
    return [client.ask("sent"), *[chunk async for chunk in client.stream_response(message)]]

print(json.dumps([asyncio.run(main(A2AClient(url))) for url in sys.argv[1:]]))
"""


def test_a_failing_skill_runs_once_under_python_a2a(serve, tmp_path):
    (tmp_path / "failing_agent.py").write_text(FAILING_AGENT)
    url = serve("failing_agent.py").url
    for sent, streamed in run(python_with(PYTHON_A2A), "-c", PYTHON_A2A_CALLER, url, f"{url}/a2a"):
        assert sent.startswith("Error: The skill crashed.")
        assert streamed["error"].startswith("The skill crashed.")
    assert (tmp_path / "runs.txt").read_text().split() == ["sent", "streamed"] * 2


IMPATIENT_CALLER = """
import json, sys
from python_a2a import A2AClient

print(json.dumps([A2AClient(url, timeout=2).ask("sent") for url in sys.argv[1:]]))
"""


def test_a_skill_that_outlasts_the_timeout_of_python_a2a_runs_once(serve, tmp_path):
    slow_agent = FAILING_AGENT.replace("raise RuntimeError", "turn.sleep(60)")
    (tmp_path / "slow_agent.py").write_text(slow_agent)
    url = serve("slow_agent.py").url
    for reply in run(python_with(PYTHON_A2A), "-c", IMPATIENT_CALLER, url, f"{url}/a2a"):
        assert reply.startswith("Error: The task is working")
    assert (tmp_path / "runs.txt").read_text().split() == ["sent"] * 2
