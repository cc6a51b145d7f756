"""Calls the lab agent with python-a2a, and prints what it got. Arguments: URL TOKEN TEXT."""

import asyncio
import json
import sys

import requests
from python_a2a import A2AClient, Message, MessageRole, Task, TextContent

url, token, words = sys.argv[1:]
headers = {"X-API-Key": token}


def message(text, **more):
    return Message(content=TextContent(text=text), role=MessageRole.USER, **more)


def send_task(client, text, skill):
    """Only a task has metadata of the caller's own choosing."""
    task = Task(message=message(text).to_dict(), metadata={"skillId": skill})
    return asyncio.run(client.send_task_async(task))


async def stream(client):
    return "".join([chunk async for chunk in client.stream_response(message(words))])


def results(client):
    waiting, canceled = (send_task(client, "Hello", "greet") for _ in range(2))
    client.send_message(message("Ada", conversation_id=waiting.session_id))
    return {
        "sent": client.send_message(message(words)).content.text,
        "streamed": asyncio.run(stream(client)),
        "answered": client.get_task(waiting.id).get_text(),
        "canceled": client.cancel_task(canceled.id).status.state == "canceled",
    }


metadata = requests.get(f"{url}/a2a/metadata", headers=headers, timeout=60).json()
by_metadata, by_base_url = (results(A2AClient(each, headers)) for each in (metadata["url"], url))
assert by_metadata == by_base_url, (by_metadata, by_base_url)
print(json.dumps(by_metadata))
