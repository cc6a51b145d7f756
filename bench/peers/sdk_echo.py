"""An echo agent on the official SDK. With STORE=sqlite, it keeps its tasks in SQLite with WAL."""

import os
import sqlite3

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from starlette.applications import Starlette


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.add_artifact([new_text_part(f"Echo: {context.get_user_input()}")])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def sqlite_store():
    from a2a.server.tasks import DatabaseTaskStore
    from sqlalchemy import event
    from sqlalchemy.ext.asyncio import create_async_engine

    sqlite3.connect("sdk.db").execute("PRAGMA journal_mode = WAL")
    engine = create_async_engine("sqlite+aiosqlite:///sdk.db", connect_args={"timeout": 30})

    @event.listens_for(engine.sync_engine, "connect")
    def as_durable_as_ours(connection, _):
        connection.cursor().execute("PRAGMA synchronous = FULL")

    return DatabaseTaskStore(engine)


store = sqlite_store() if os.environ.get("STORE") == "sqlite" else InMemoryTaskStore()
handler = DefaultRequestHandler(Echo(), store, AgentCard(name="Echo"))
app = Starlette(routes=create_jsonrpc_routes(handler, "/"))
