"""google-adk as a client, with a scripted model of its own, against gunicorn."""

import asyncio
import json
import subprocess
from pathlib import Path

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as types

from support.environments import python_with
from support.servers import LAB, Server, clean_environment
from support.wire import Caller, text

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]

SCRIPT = Path(__file__).with_name("call_with_adk.py")
STREAMING = LAB.with_name("streaming_agent.py")
TEXT = (
    "Bees dance to tell each other where food is. The angle of the dance gives its direction. "
    "The length of the dance gives its distance. Other bees follow it in the dark. "
    "Karl von Frisch decoded it."
)
COUNTED = "One two three."


@pytest.fixture(scope="module", params=["1.0", "0.3"])
def caller(request, tmp_path_factory):
    """With no 1.0 on the card, ADK speaks 0.3."""
    versions = {"1.0": "1.0,0.3", "0.3": "0.3"}[request.param]
    folder = tmp_path_factory.mktemp("adk")
    with Server(folder, "summarizer", "booking", STREAMING, A2A_VERSIONS=versions) as server:
        yield Caller(f"{server.url}/summarizer", request.param)


@pytest.fixture(scope="module")
def kept(caller):
    """For each way of calling, the texts that ADK kept."""
    python = python_with("google-adk[a2a]==2.17.1", "uvicorn")
    command = [python, SCRIPT, caller.url.removesuffix("/summarizer"), TEXT]
    environment = clean_environment(OTEL_SDK_DISABLED="true")
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, env=environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("way", ["tool", "tool, not legacy", "tool, not streamed"])
def test_an_agent_that_uses_the_summarizer_as_a_tool_receives_the_whole_summary(caller, kept, way):
    chunks = [text(event) for event in caller.stream(TEXT) if "artifact" in event]
    assert len(list(filter(None, chunks))) > 1
    assert kept[way] == ["".join(chunks)]


def test_the_official_sdk_is_still_streamed_each_chunk_once(caller):
    async def stream():
        message = types.Message(message_id="1", role=types.ROLE_USER, parts=[{"text": TEXT}])
        async with httpx.AsyncClient(timeout=60) as http:
            client = await create_client(caller.url, ClientConfig(httpx_client=http))
            events = client.send_message(types.SendMessageRequest(message=message))
            return [e.artifact_update async for e in events if e.HasField("artifact_update")]

    *chunks, last = asyncio.run(stream())
    assert "".join(chunk.artifact.parts[0].text for chunk in chunks) == text(caller.send(TEXT))
    assert (last.artifact.parts[0].text, last.append, last.last_chunk) == ("", True, True)


def test_a_sub_agent_keeps_the_whole_text_once(kept):
    assert kept["sub-agent"] == [COUNTED]


def test_a_sub_agent_that_is_sent_only_the_users_words_summarizes_and_books(caller, kept):
    assert kept["plain summary"] == [text(caller.send(TEXT))]
    assert kept["plain booking"][0].startswith("A room in Tokyo for 3 nights.")


def test_the_text_is_whole_when_only_another_agent_has_spoken(kept):
    assert kept["loop"] == ["A draft.", COUNTED] * 2


def test_streamed_text_and_data_both_arrive(kept):
    data, words = kept["with data"]
    assert '"count": 3' in data
    assert words == COUNTED


def test_a_stream_that_fails_gives_its_text_so_far_and_the_reason(kept):
    assert kept["failed"] == ["One two ", "I lost count."]


def test_a_canceled_tool_does_not_pass_a_chunk_off_as_its_answer(kept):
    assert kept["canceled tool"] == ["The task was canceled."]


@pytest.mark.parametrize("way", ["answered in words", "answered by form"])
def test_the_text_is_whole_before_and_after_a_question(kept, way):
    assert kept[way] == ["One moment.", "Hello, Ada."]
