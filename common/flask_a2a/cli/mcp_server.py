"""The MCP server of `flask-a2a mcp`. A call of a tool is one turn of an A2A task."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from itertools import count
from typing import Any

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server, ServerRequestContext

from ..client import RemoteAgent, TimedOut
from ..client.canceling import CANCEL_TIMEOUT
from ..client.results import RemoteTask
from ..core.errors import A2AError
from ..core.model import TURN_OVER
from ..core.wire import Json
from .mcp_content import tool_error
from .mcp_tools import SkillAsTool, tools_of
from .output import note


def serve(agents: Sequence[RemoteAgent], absences: Sequence[str], timeout: float) -> None:
    """Runs until the host closes standard input. The host is told of the `absences`."""
    tools = tools_of(agents)

    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in tools.values()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (tool := tools.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name!r}.")
        try:
            return tool.result(await _take_turn(context, tool, params.arguments or {}, timeout))
        except A2AError as error:
            return tool_error(f"{tool.agent.name}: {error}")

    server = Server(
        "flask-a2a",
        version=version("flask-a2a"),
        instructions="\n".join(absences) or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        # Each call waits on a thread. With a limit, they could leave none to read a cancel.
        anyio.to_thread.current_default_thread_limiter().total_tokens = math.inf
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)


async def _take_turn(
    context: ServerRequestContext[Any], tool: SkillAsTool, arguments: Json, timeout: float
) -> RemoteTask:
    message = tool.message(arguments)
    steps, task_id = tool.agent.stream(timeout=timeout, **message), message["task"]
    numbers, progress = count(1), ""
    try:
        # For a new task, a cancel waits for the first step, which has the id of the task to cancel.
        step = await anyio.to_thread.run_sync(steps.__next__, abandon_on_cancel=bool(task_id))
        task_id = step.task_id
        while step.state not in TURN_OVER:
            if step.message not in ("", progress):
                progress = step.message
                await context.session.report_progress(next(numbers), message=progress)
            step = await anyio.to_thread.run_sync(steps.__next__, abandon_on_cancel=True)
    except (anyio.get_cancelled_exc_class(), TimedOut):
        # After a timeout too, since the host has no way to come back for the answer.
        with anyio.CancelScope(shield=True):
            if task_id:
                await anyio.to_thread.run_sync(_cancel, tool.agent, task_id)
        raise
    return step.task


def _cancel(agent: RemoteAgent, task_id: str) -> None:
    try:
        agent.cancel(task_id, timeout=CANCEL_TIMEOUT)
    except A2AError as error:
        note(f"{agent.name} did not cancel task {task_id}: {error}")
