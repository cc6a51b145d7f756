"""A real MCP server: on stdio, or on HTTP if it is given a port.

It lists two tools to a page. With TOKEN set, HTTP needs that bearer token. With LEGACY set, it
speaks only the versions of MCP that have sessions. With LINGER set, it outlives its input.
CURSORS gives the cursor that comes with each page, with commas between.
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
        cursors = [None, *os.getenv("CURSORS", "a,b,c").split(","), None]
        page = cursors.index(params and params.cursor)
        tools = (await self.list_tools())[2 * page : 2 * page + 2]
        return types.ListToolsResult(tools=tools, next_cursor=cursors[page + 1])


server = PagedServer("Tools", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def about() -> dict[str, int | str | None]:
    return {"pid": os.getpid(), "given": os.getenv("GIVEN"), "key": os.getenv("OPENAI_API_KEY")}


@server.tool(structured_output=False)
def report(is_broken: bool = False):
    if is_broken:
        return types.ImageContent(data="x", mime_type="image/png")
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
        Path(f"canceled after {seconds:g}").touch()
        raise
    return "Waited."


@server.tool(structured_output=False)
async def repeat(text: str, times: int, context: Context) -> str:
    await context.report_progress(1)  # So that over HTTP the result comes in a stream.
    return text * times


@server.tool()
def die() -> str:
    with Path("deaths").open("a") as deaths:
        deaths.write("x")
    os._exit(1)


async def guarded(scope, receive, send):
    async def send_or_cut(message):
        """Loses the result "cutcut", as a proxy that ends a stream would."""
        await send(message | {"body": b""} if b"cutcut" in message.get("body", b"") else message)

    headers, chosen = dict(scope.get("headers", [])), app
    if scope["type"] == "http":
        if (token := os.getenv("TOKEN")) and headers.get(
            b"authorization"
        ) != f"Bearer {token}".encode():
            chosen = Response(status_code=401)
        elif os.getenv("LEGACY") and headers.get(b"mcp-protocol-version", b"") >= b"2026":
            chosen = Response(status_code=400)
    await chosen(scope, receive, send_or_cut)


if sys.argv[1:]:
    app = server.streamable_http_app()
    uvicorn.run(guarded, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
else:
    os.chdir(os.getenv("FOLDER", "."))
    server.run()
    time.sleep(float(os.getenv("LINGER", "0")))
