"""A real MCP server: on stdio, or on HTTP if it is given a port.

It lists two tools to a page. With TOKEN set, HTTP needs that bearer token. With LEGACY set, it
speaks only the versions of MCP that have sessions. With LINGER set, it outlives its input.
"""

import os
import sys
import time
from pathlib import Path

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response


class PagedServer(MCPServer):
    async def _handle_list_tools(self, context, params):
        start = int(params.cursor) if params and params.cursor else 0
        tools = await self.list_tools()
        cursor = str(start + 2) if start + 2 < len(tools) else None
        return types.ListToolsResult(tools=tools[start : start + 2], next_cursor=cursor)


server = PagedServer("Tools", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def about() -> dict[str, int | str | None]:
    return {"pid": os.getpid(), "given": os.getenv("GIVEN"), "key": os.getenv("OPENAI_API_KEY")}


@server.tool(structured_output=False)
def report():
    notes = types.TextResourceContents(uri="file:///a/my%20notes.txt", text="Größe")
    link = types.ResourceLink(name="far.pdf", uri="https://example.com/far.pdf")
    picture = Image(data=b"\x89PNG", format="png")
    return ["Here.", picture, types.EmbeddedResource(resource=notes), link]


@server.tool()
def refuse(in_the_protocol: bool = False) -> str:
    raise MCPError(-32602, "Not today.") if in_the_protocol else ToolError("Not today.")


@server.tool()
async def wait(seconds: float, context: Context) -> str:
    await context.report_progress(1, 2)
    await context.report_progress(2, 2, "Waiting")
    try:
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        Path("canceled").touch()
        raise
    return "Waited."


@server.tool()
def die() -> str:
    with Path("deaths").open("a") as deaths:
        deaths.write("x")
    os._exit(1)


async def guarded(scope, receive, send):
    headers, chosen = dict(scope.get("headers", [])), app
    if scope["type"] == "http":
        if (token := os.getenv("TOKEN")) and headers.get(
            b"authorization"
        ) != f"Bearer {token}".encode():
            chosen = Response(status_code=401)
        elif os.getenv("LEGACY") and headers.get(b"mcp-protocol-version", b"") >= b"2026":
            chosen = Response(status_code=400)
    await chosen(scope, receive, send)


if sys.argv[1:]:
    app = server.streamable_http_app()
    uvicorn.run(guarded, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
else:
    server.run()
    time.sleep(float(os.getenv("LINGER", "0")))
