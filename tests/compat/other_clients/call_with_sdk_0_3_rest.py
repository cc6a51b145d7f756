"""Calls the lab agent with a2a-sdk 0.3 over HTTP+JSON. Arguments: URL TOKEN TEXT RECEIVER."""

import asyncio
import base64
import json
import sys

import httpx
from a2a import types
from a2a.client import A2ACardResolver, A2AClientHTTPError, ClientConfig, ClientFactory


async def send(client, words, skill, task_id=None, more=()):
    """The task as the SDK has put it together when the reply ends, or the bare message."""
    message = types.Message(
        message_id="1",
        role="user",
        parts=[{"kind": "text", "text": words}, *more],
        task_id=task_id,
        metadata={"skillId": skill},
        reference_task_ids=["earlier"],
    )
    last = [event async for event in client.send_message(message)][-1]
    return last[0] if isinstance(last, tuple) else last


def parts(task, kind):
    every = (part.root for artifact in task.artifacts for part in artifact.parts)
    return [getattr(part, kind) for part in every if part.kind == kind]


def text(task):
    return "".join(parts(task, "text"))


async def mirrored(client):
    files = [
        {"name": "a.bin", "bytes": base64.b64encode(b"\x00\xff\x01").decode()},
        {"name": "a.txt", "bytes": base64.b64encode(b"1234").decode()},
        {"name": "b.txt", "uri": "urn:example:b"},
    ]
    more = [{"kind": "data", "data": {"data": [1.5, None]}}]
    more += [{"kind": "file", "file": file} for file in files]
    task = await send(client, "hi", "mirror", more=more)
    return {
        "data": parts(task, "data")[0],
        "files": [
            [file.name, getattr(file, "uri", None) or base64.b64decode(file.bytes).hex()]
            for file in parts(task, "file")
        ],
    }


async def configs(client, task_id, receiver):
    found = []
    for config_id, path in (None, "nameless"), ("mine", "named"):
        config = {"id": config_id, "url": f"{receiver}/{path}"}
        config["authentication"] = {"schemes": ["Bearer"], "credentials": "s3cret"}
        await client.set_task_callback(
            types.TaskPushNotificationConfig(task_id=task_id, push_notification_config=config)
        )
        read = await client.get_task_callback(
            types.GetTaskPushNotificationConfigParams(
                id=task_id, push_notification_config_id=config_id
            )
        )
        found.append([read.push_notification_config.id, read.push_notification_config.url])
    return found


async def canceled_while_subscribed(client, task_id):
    states = []
    async for task, _ in client.resubscribe(types.TaskIdParams(id=task_id)):
        states.append(task.status.state.value)
        if len(states) == 1:
            await asyncio.sleep(3.5)  # A quiet stream sends a comment, which the SDK must bear.
            ended = await client.cancel_task(types.TaskIdParams(id=task_id))
    return {"subscribed": states, "canceled": ended.status.state == types.TaskState.canceled}


async def status_of_unknown_task(client):
    try:
        await client.get_task(types.TaskQueryParams(id="nothing"))
    except A2AClientHTTPError as error:
        return error.status_code


async def main(url, token, words, receiver):
    paths = set()

    async def note(request):
        paths.add("/".join(request.url.path.split("/")[:3]))

    options = {"headers": {"X-API-Key": token}, "event_hooks": {"request": [note]}}
    async with httpx.AsyncClient(timeout=60, **options) as http:
        card = await A2ACardResolver(http, url).get_agent_card()

        def connect(**config):
            rest = ClientConfig(httpx_client=http, supported_transports=["HTTP+JSON"], **config)
            return ClientFactory(rest).create(card)

        client, streamer = connect(streaming=False), connect(streaming=True)
        poller = connect(streaming=False, polling=True)
        hook = types.PushNotificationConfig(url=f"{receiver}/in-send")
        pusher = connect(streaming=False, push_notification_configs=[hook])
        answered, canceled = [await send(client, "Hello", "greet") for _ in range(2)]
        await send(streamer, "Ada", "greet", answered.id)
        return {
            "sent": text(await send(pusher, words, "repeat")),
            "streamed": text(await send(streamer, words, "spell")),
            "answered": text(await client.get_task(types.TaskQueryParams(id=answered.id))),
            "bare message": (await send(client, words, "direct")).parts[0].root.text,
            "not waiting": (await send(poller, "never", "gated")).status.state.value,
            **await mirrored(client),
            "configs": await configs(client, canceled.id, receiver),
            **await canceled_while_subscribed(streamer, canceled.id),
            "last skill": (await client.get_card()).skills[-1].id,
            "unknown task": await status_of_unknown_task(client),
            "paths": sorted(paths),
        }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
