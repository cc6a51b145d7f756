"""Shouts, in three chunks, on a2a-sdk 0.3.x. Arguments: PORT [HTTP+JSON]"""

import asyncio
import base64
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TextPart
from a2a.utils import new_agent_text_message, new_task

port, binding = int(sys.argv[1]), [*sys.argv, "JSONRPC"][2]


class Shout(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if (text := context.get_user_input()) == "ask":
            await updater.requires_input(new_agent_text_message("What?"), final=True)
            return
        await updater.start_work()
        if text == "wait":
            await asyncio.Event().wait()
        for at, chunk in enumerate(["<", text.upper(), ">"]):
            await updater.add_artifact([Part(TextPart(text=chunk))], "answer", append=at > 0)
        for part in context.message.parts[1:]:  # Files come back reversed, and data as it is.
            if part.root.kind == "file":
                content = base64.b64decode(part.root.file.bytes, validate=True)
                part.root.file.bytes = base64.b64encode(content[::-1]).decode()
            await updater.add_artifact([part])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(
    url=f"http://127.0.0.1:{port}/",
    preferred_transport=binding,
    capabilities={"streaming": True},
    skills=[{"id": "shout", "name": "Shout", "description": "Shouts.", "tags": ["shout"]}],
    name="Shout",
    version="1",
    description="Shouts.",
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
)
handler = DefaultRequestHandler(Shout(), InMemoryTaskStore())
application = A2AStarletteApplication if binding == "JSONRPC" else A2ARESTFastAPIApplication
uvicorn.run(application(card, handler).build(), port=port)
