"""`flask-a2a new NAME --standalone`, run where flask-a2a is not installed."""

import asyncio
import uuid

import pytest
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as types

from support.environments import python_with
from support.servers import LAB, Process, answers, free_port

pytestmark = pytest.mark.external


@pytest.fixture
def python(tmp_path, run):
    """Writes the folder, and gives a Python that has its requirements alone."""
    assert run("new", "shout", "--standalone").returncode == 0
    python = python_with(*(tmp_path / "requirements.txt").read_text().split())
    assert "No module named" in run("-c", "import flask_a2a", command=[python]).stderr
    return python


def serving(python, folder, file):
    url = f"http://127.0.0.1:{(port := free_port())}"
    server = Process(folder, [python, "-m", "flask", "--app", file, "run", "--port", port])
    server.wait_until(lambda: answers(url))
    return server, url


def test_it_passes_its_test_and_answers_its_client(python, tmp_path, run):
    tested = run("test_shout_agent.py", command=[python])
    assert (tested.returncode, "Ran 1 test" in tested.stderr) == (0, True), tested.stderr
    server, url = serving(python, tmp_path, "shout_agent.py")
    with server:
        assert run("shout_client.py", "hi", "--url", url, command=[python]).stdout == "Echo: hi\n"


def test_it_answers_the_official_sdk(python, tmp_path):
    source = LAB.with_name("core_agent.py").read_text()
    (tmp_path / "skilled.py").write_text(source.replace("flask_a2a.core", "a2a_core"))
    server, url = serving(python, tmp_path, "skilled.py")
    with server:
        asyncio.run(call_with_the_sdk(url))


async def call_with_the_sdk(url):
    waiting, streaming = [
        await create_client(url, ClientConfig(streaming=s)) for s in (False, True)
    ]

    async def send(client, words, skill, **ids):
        parts = [{"text": words}]
        message = types.Message(message_id=str(uuid.uuid4()), role="ROLE_USER", parts=parts, **ids)
        request = types.SendMessageRequest(message=message, metadata={"skillId": skill})
        return [event async for event in client.send_message(request)]

    def text(events):
        artifacts = [a for e in events for a in (*e.task.artifacts, e.artifact_update.artifact)]
        return "".join(part.text for artifact in artifacts for part in artifact.parts)

    assert text(await send(waiting, "héllo 🙂", "echo")) == "Echo: héllo 🙂"
    events = await send(streaming, "a\u2028c", "spell")
    assert (text(events), len(events) > 5) == ("a\u2028c", True)

    answered, canceled = [(await send(waiting, "Hello", "greet"))[0].task.id for _ in range(2)]
    subscription = streaming.subscribe(types.SubscribeToTaskRequest(id=answered))
    assert (await anext(subscription)).task.status.state == types.TASK_STATE_INPUT_REQUIRED
    assert text(await send(waiting, "Ada", "greet", task_id=answered)) == "Hello, Ada"
    assert text([event async for event in subscription]) == "Hello, Ada"

    await waiting.cancel_task(types.CancelTaskRequest(id=canceled))
    tasks = [await waiting.get_task(types.GetTaskRequest(id=id)) for id in (answered, canceled)]
    states = [types.TASK_STATE_COMPLETED, types.TASK_STATE_CANCELED]
    assert [task.status.state for task in tasks] == states
    for client in (waiting, streaming):
        await client.close()
