"""Shouts, in three chunks, on a2a-sdk 1.x. Arguments: PORT JSONRPC|HTTP+JSON"""

import asyncio
import sys

import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

port, binding = int(sys.argv[1]), sys.argv[2]


class Shout(AgentExecutor):
    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.get_user_input() == "ask":
            await updater.requires_input(updater.new_agent_message([new_text_part("What?")]))
            return
        if context.get_user_input().isdigit():
            await updater.start_work()
            await asyncio.sleep(int(context.get_user_input()))
        for at, chunk in enumerate(["<", context.get_user_input().upper(), ">"]):
            await updater.add_artifact([new_text_part(chunk)], "answer", append=at > 0)
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


interface = {"url": f"http://127.0.0.1:{port}", "protocol_binding": binding}
card = types.AgentCard(
    name="Shout",
    description="Shouts.",
    version="1",
    supported_interfaces=[interface | {"protocol_version": "1.0"}],
    capabilities={"streaming": True},
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[{"id": "shout", "name": "Shout", "description": "Shouts.", "tags": ["shout"]}],
)
handler = DefaultRequestHandler(Shout(), InMemoryTaskStore(), card)
calls = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
uvicorn.run(Starlette(routes=[*create_agent_card_routes(card), *calls]), port=port)
