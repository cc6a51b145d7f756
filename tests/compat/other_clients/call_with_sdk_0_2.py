"""Calls the lab agent with a2a-sdk 0.2, and prints what it got. Arguments: URL TOKEN TEXT."""

import asyncio
import json
import sys
import uuid

import httpx
from a2a import types
from a2a.client import A2AClient


def sending(words, skill, task_id=None):
    message = types.Message(
        messageId=str(uuid.uuid4()),
        role="user",
        parts=[types.TextPart(text=words)],
        taskId=task_id,
        metadata={"skillId": skill},
    )
    return types.MessageSendParams(message=message)


def text(artifact):
    return artifact.parts[0].root.text


async def main(url, token, words):
    async with httpx.AsyncClient(headers={"X-API-Key": token}, timeout=60) as http:
        client = await A2AClient.get_client_from_agent_card_url(http, url)

        async def send(*arguments):
            request = types.SendMessageRequest(id=1, params=sending(*arguments))
            return (await client.send_message(request)).root.result

        request = types.SendStreamingMessageRequest(id=1, params=sending(words, "spell"))
        events = [each.root.result async for each in client.send_message_streaming(request)]
        answered, canceled = await send("Hello", "greet"), await send("Hello", "greet")
        await send("Ada", "greet", answered.id)
        got = await client.get_task(types.GetTaskRequest(id=1, params={"id": answered.id}))
        ended = await client.cancel_task(types.CancelTaskRequest(id=1, params={"id": canceled.id}))
        return {
            "sent": text((await send(words, "repeat")).artifacts[0]),
            "streamed": "".join(text(e.artifact) for e in events if e.kind == "artifact-update"),
            "answered": text(got.root.result.artifacts[0]),
            "canceled": ended.root.result.status.state == types.TaskState.canceled,
        }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
