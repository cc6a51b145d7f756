"""The official a2a-sdk 1.x client against gunicorn, over both bindings."""

import asyncio
import uuid

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as types
from a2a.utils import errors

from support.servers import LAB, Server, slow

ESSAY = (
    "Bees pollinate many of the crops that people eat. A colony of bees can visit millions of "
    "flowers in a day. Wild bees are in decline as their habitat shrinks. Farmers now plant strips "
    "of flowers to feed the bees. Where they do, harvests of fruit have risen."
)
CASES = {
    "echo": ("héllo, 世界 🙂", "Echo: héllo, 世界 🙂"),
    "math": ("10,20,30", "The sum is: 60"),
    "summarizer": (ESSAY, "ees"),
}
SETTINGS = {"A2A_TOKENS": "ada:secret", "A2A_PUSH_HOSTS": "127.0.0.1"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), *CASES, LAB, **SETTINGS) as server:
        yield server.url


@pytest.fixture(scope="module", params=["prefix", *slow("root")])
def lab(request, site, tmp_path_factory):
    if request.param == "prefix":
        yield f"{site}/lab"
        return
    with Server(tmp_path_factory.mktemp("lab"), LAB, **SETTINGS) as server:
        yield server.url


@pytest.fixture(params=["JSONRPC", "HTTP+JSON"])
def with_client(request):
    """Runs a coroutine function with a client that has read the card at a URL."""

    async def run(url, scenario, streaming):
        # There is no TLS here, and loading the authorities is slow.
        async with httpx.AsyncClient(
            headers={"X-API-Key": "secret"}, timeout=60, verify=False
        ) as http:
            config = ClientConfig(
                httpx_client=http, streaming=streaming, supported_protocol_bindings=[request.param]
            )
            return await scenario(await create_client(url, config))

    return lambda url, scenario, streaming=False: asyncio.run(run(url, scenario, streaming))


async def send(client, words, skill=None, **ids):
    message = types.Message(
        message_id=str(uuid.uuid4()), role=types.ROLE_USER, parts=[{"text": words}], **ids
    )
    request = types.SendMessageRequest(message=message, metadata={"skillId": skill})
    return [event async for event in client.send_message(request)]


def text(events):
    artifacts = [a for e in events for a in (*e.task.artifacts, e.artifact_update.artifact)]
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


@pytest.mark.parametrize("name", CASES)
def test_it_sends_to_and_streams_from_each_bundled_agent(with_client, site, name):
    words, expected = CASES[name]
    sent, streamed = (
        with_client(f"{site}/{name}", lambda client: send(client, words), streaming)
        for streaming in (False, True)
    )
    assert sent[0].task.status.state == types.TASK_STATE_COMPLETED
    assert streamed[-1].status_update.status.state == types.TASK_STATE_COMPLETED
    assert expected in text(sent)
    assert text(streamed) == text(sent)


def test_it_follows_answers_lists_and_cancels_a_task(with_client, lab):
    async def scenario(client):
        context = str(uuid.uuid4())
        answered, canceled = [
            (await send(client, "Hello", "greet", context_id=context))[0].task.id for _ in range(2)
        ]
        subscription = client.subscribe(types.SubscribeToTaskRequest(id=answered))
        assert (await anext(subscription)).task.status.state == types.TASK_STATE_INPUT_REQUIRED
        assert text(await send(client, "Ada", task_id=answered)) == "Hello, Ada"
        assert text([event async for event in subscription]) == "Hello, Ada"
        await client.cancel_task(types.CancelTaskRequest(id=canceled))
        since = (await client.get_task(types.GetTaskRequest(id=answered))).status.timestamp
        page = await client.list_tasks(
            types.ListTasksRequest(
                context_id=context, status=types.TASK_STATE_CANCELED, status_timestamp_after=since
            )
        )
        assert [task.id for task in page.tasks] == [canceled]
        assert (await send(client, "hi", "direct"))[0].message.parts[0].text == "Direct: hi"

    with_client(lab, scenario, streaming=True)


def test_it_manages_webhooks(with_client, lab):
    async def scenario(client):
        ids = {"task_id": (await send(client, "hi"))[0].task.id, "id": "mine"}
        config = types.TaskPushNotificationConfig(url=f"{lab}/unused", token="t0ken", **ids)
        assert await client.create_task_push_notification_config(config) == config
        getting = types.GetTaskPushNotificationConfigRequest(**ids)
        assert await client.get_task_push_notification_config(getting) == config
        listing = types.ListTaskPushNotificationConfigsRequest(task_id=ids["task_id"])
        assert (await client.list_task_push_notification_configs(listing)).configs == [config]
        deleting = types.DeleteTaskPushNotificationConfigRequest(**ids)
        await client.delete_task_push_notification_config(deleting)
        assert not (await client.list_task_push_notification_configs(listing)).configs

    with_client(lab, scenario)


def test_it_raises_its_own_error_for_each_refusal(with_client, lab):
    async def scenario(client):
        done = (await send(client, "hi"))[0].task.id
        with pytest.raises(errors.TaskNotFoundError):
            await client.get_task(types.GetTaskRequest(id="nothing"))
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(types.CancelTaskRequest(id=done))
        with pytest.raises(errors.UnsupportedOperationError):
            await send(client, "again", task_id=done)
        with pytest.raises(errors.InvalidParamsError, match="no skill"):
            await send(client, "hi", "nothing")

    with_client(lab, scenario, streaming=True)
