"""Twins of workload_agent.py's skills, on the official SDK with its tasks in memory."""

import asyncio
import json
import time
from pathlib import Path

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard
from starlette.applications import Starlette


async def talk(updater, count):
    yielded_at = []
    for number in range(count):
        yielded_at.append(time.monotonic())
        await updater.add_artifact([new_text_part(f"w{number} ")], "answer", append=number > 0)
        await asyncio.sleep(0.02)
    Path(f"{updater.task_id}.json").write_text(json.dumps(yielded_at))


async def chunks(updater, count):
    for number in range(count):
        await updater.add_artifact([new_text_part(f"{number % 10} ")], "answer", append=number > 0)


async def whole(updater, count):
    answer = "".join(f"{number % 10} " for number in range(count))
    await updater.add_artifact([new_text_part(answer)])


SKILLS = {"talk": talk, "chunks": chunks, "whole": whole}


class Workload(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        await SKILLS[context.message.metadata["skillId"]](updater, int(context.get_user_input()))
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(name="Workload", capabilities=AgentCapabilities(streaming=True))
handler = DefaultRequestHandler(Workload(), InMemoryTaskStore(), card)
app = Starlette(routes=create_jsonrpc_routes(handler, "/"))
