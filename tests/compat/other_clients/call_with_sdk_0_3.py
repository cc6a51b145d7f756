"""Calls the lab agent with a2a-sdk 0.3, and prints what it got. Arguments: URL TOKEN TEXT."""

import asyncio
import json
import sys

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory, create_text_message_object
from a2a.types import TaskIdParams, TaskQueryParams, TaskState


async def send(client, words, skill, task_id=None):
    """The task as the SDK has put it together when the reply ends."""
    message = create_text_message_object(content=words)
    message.task_id, message.metadata = task_id, {"skillId": skill}
    return [task async for task, _ in client.send_message(message)][-1]


def text(task):
    return "".join(part.root.text for artifact in task.artifacts for part in artifact.parts)


async def main(url, token, words):
    async with httpx.AsyncClient(headers={"X-API-Key": token}, timeout=60) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        client, streamer = (
            ClientFactory(ClientConfig(httpx_client=http, streaming=streaming)).create(card)
            for streaming in (False, True)
        )
        answered, canceled = [await send(client, "Hello", "greet") for _ in range(2)]
        await send(streamer, "Ada", "greet", answered.id)
        ended = await client.cancel_task(TaskIdParams(id=canceled.id))
        return {
            "sent": text(await send(client, words, "repeat")),
            "streamed": text(await send(streamer, words, "spell")),
            "answered": text(await client.get_task(TaskQueryParams(id=answered.id))),
            "canceled": ended.status.state == TaskState.canceled,
        }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
