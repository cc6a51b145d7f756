import asyncio
import json
import subprocess
import sys

import pytest
import requests
from a2a.client import create_client
from a2a.types import Message, Part, Role, SendMessageRequest

from support.servers import ROOT, Process, answers, free_port
from support.wire import Caller, text


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    port = free_port()
    command = [sys.executable, ROOT / "agents" / "plain_echo.py"]
    with Process(tmp_path_factory.mktemp("plain"), command, PORT=port) as process:
        process.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        yield f"http://127.0.0.1:{port}"


def test_the_plain_client_calls_it(url):
    command = [sys.executable, ROOT / "clients" / "plain_client.py", "hi", "--url", url]
    assert subprocess.check_output(command, text=True) == "Echo: hi\n"


def test_the_official_client_calls_it(url):
    async def send():
        message = Message(message_id="1", role=Role.ROLE_USER, parts=[Part(text="電車")])
        async with await create_client(url) as client:
            return [each async for each in client.send_message(SendMessageRequest(message=message))]

    [reply] = asyncio.run(send())
    assert reply.message.parts[0].text == "Echo: 電車"


@pytest.mark.parametrize("path", ["/", "/tasks"])
def test_it_joins_the_parts_and_keeps_the_context(url, path):
    answer = Caller(url + path).send([{"text": "a"}, {"text": "b"}], context="c1")
    assert (text(answer), answer["contextId"]) == ("Echo: a\nb", "c1")


def test_its_card_claims_no_capability(url):
    card = requests.get(f"{url}/.well-known/agent-card.json", timeout=30).json()
    assert not any(card["capabilities"].values())


def call(method="SendMessage", **changes):
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hi"}]} | changes
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}})


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        (b"\xff", -32700),
        ("[" * 100_000, -32700),
        ("[]", -32600),
        (call().replace('"id": 1', '"id": NaN'), -32600),
        (call(["SendMessage"]), -32600),
        ("x" * (2**20 + 1), -32600),
        (call("message/send"), -32601),
        (call("SendStreamingMessage"), -32004),
        (call("GetTask"), -32001),
        ('{"jsonrpc": "2.0", "id": 1, "method": "SendMessage"}', -32602),
        (call(parts=[]), -32602),
        (call(parts="hi"), -32602),
        (call(messageId=None), -32602),
        (call(taskId="made-up"), -32001),
        (call(parts=[{"data": {}}]), -32005),
        (call(parts=[7]), -32005),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_gets_a_json_rpc_error(url, body, code):
    reply = requests.post(url, data=body, timeout=30)
    assert reply.status_code < 500 and reply.json()["error"]["code"] == code


def test_another_version_is_refused(url):
    reply = requests.post(url, data=call(), headers={"A2A-Version": "0.3"}, timeout=30)
    assert reply.json()["error"]["code"] == -32009


@pytest.mark.parametrize(("path", "status"), [("/", 405), ("/tasks", 405), ("/other", 404)])
def test_a_wrong_method_or_path_gets_json_too(url, path, status):
    reply = requests.get(url + path, timeout=30)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, -32600)
