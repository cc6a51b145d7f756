"""One connection to an MCP server. It lives on the shared loop, and all tasks use it.

A request that fails does not close it while calls of tools are under way.
"""

import asyncio
import logging
import math
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
import mcp
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from ..core.turn import Failed
from ..core.wire import Json
from .mcp_results import value_of

log = logging.getLogger(__name__)

TIMEOUT = 60  # Seconds to connect, or to list tools. npx and uvx download a server first.
MAX_TOOL_PAGES = 100


class Refused(Exception):
    """What an HTTP status means. The mcp package's own errors do not give it."""


def over_stdio(command: list[str], env: dict[str, str]) -> Transport:
    if subprocess.Popen.__module__.startswith("gevent"):  # It works only on the main thread.
        raise Failed("An MCP command cannot start under gevent. Leave out --gevent, or use a URL.")
    return stdio_client(StdioServerParameters(command=command[0], args=command[1:], env=env))


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    async def check_status(response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        if request.method == "POST" and status in (401, 403):
            raise Refused(f"refused the credentials (HTTP {status})")
        if request.method == "POST" and status == 404 and "Mcp-Session-Id" in request.headers:
            raise Refused("has ended the session")

    async with (
        httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(TIMEOUT, read=None),  # A tool may take as long as its task.
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [check_status]},
        ) as http,
        # By default, a streamed result over 1 MiB is refused, when the tool has already run.
        streamable_http_client(url, http_client=http, max_sse_event_size=None) as streams,
    ):
        yield streams


class Session:
    """An asyncio task of its own holds it open, since the task that opens one must close it."""

    def __init__(self, name: str, transport: Transport) -> None:
        self._name = name
        self._client: Client | None = None
        self._tried_to_connect = asyncio.Event()
        self._calls_under_way = 0
        self._cause = "closed the connection"
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + TIMEOUT)
        self._holder = asyncio.create_task(self._hold_open(transport))

    async def _hold_open(self, transport: Transport) -> None:
        try:
            with self._scope:
                async with Client(transport, cache=None) as self._client:
                    self._scope.deadline = math.inf
                    self._tried_to_connect.set()
                    await anyio.sleep_forever()
            if not self._client:
                self._cause = f"did not answer in {TIMEOUT} s"
        except Exception as error:
            self._cause = _cause_of(error)
        finally:
            self._scope.cancel()
            self._tried_to_connect.set()

    @property
    def has_connected(self) -> bool:
        return self._client is not None

    @property
    def is_closed(self) -> bool:
        return self._scope.cancel_called

    async def list_tools(self) -> dict[str, types.Tool]:
        tools: dict[str, types.Tool] = {}
        cursor = None
        async with self._request() as client:
            # An empty cursor is valid since MCP 2026-07-28. Older servers end their list with one.
            ends = (None, "") if client.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS else (None,)
            with anyio.move_on_after(TIMEOUT):
                for _ in range(MAX_TOOL_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools |= {tool.name: tool for tool in page.tools}
                    if (cursor := page.next_cursor) in ends:
                        return tools
                raise self._failure(f"has more than {MAX_TOOL_PAGES} pages of tools")
            raise self._failure(f"did not list its tools in {TIMEOUT} s")

    async def call_tool(self, name: str, arguments: Json, report: Callable[[str], None]) -> Any:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            report(message or (f"{name}: {progress:g}" + (f" of {total:g}" if total else "")))

        async with self._request() as client:
            self._calls_under_way += 1
            try:
                result = await client.call_tool(name, arguments, progress_callback=on_progress)
            finally:
                self._calls_under_way -= 1
            return value_of(result)

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[Client]:
        """Gives the connected client, and turns its errors into `Failed`."""
        await self._tried_to_connect.wait()
        if self._client and not self.is_closed:
            try:
                yield self._client
                return
            except MCPError as error:
                if not _is_connection_lost(error):
                    raise Failed(f"The MCP server {self._name} gave an error: {error}") from None
            except (ValueError, RuntimeError) as error:  # From reading the reply.
                raise self._failure("gave a reply that is not valid", error) from None
        await self.close_if_idle()
        raise self._failure(self._cause)

    async def close_if_idle(self) -> None:
        """Over HTTP each call has a stream of its own, so the others may yet be answered."""
        if not self._calls_under_way:
            await self.close()

    async def close(self) -> None:
        self._scope.cancel()
        await asyncio.wait([self._holder])

    def _failure(self, cause: str, error: Exception | None = None) -> Failed:
        log.warning("The MCP server %s %s.", self._name, cause, exc_info=error)
        return Failed(f"The MCP server {self._name} {cause}.")


def _is_connection_lost(error: MCPError) -> bool:
    # A server may use the same code for errors of its own. mcp 2.3 cannot tell the two apart.
    is_ours = isinstance(error, getattr(mcp, "ConnectionClosedError", MCPError))
    return is_ours and error.code == types.CONNECTION_CLOSED


def _cause_of(error: BaseException) -> str:
    """An exception's own text may quote a URL, a header or a command, so it is left out."""
    while grouped := getattr(error, "exceptions", None):
        error = grouped[0]
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, MCPError):
        return "closed the connection" if _is_connection_lost(error) else "does not answer in MCP"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be started ({error.strerror})"
    return f"cannot be reached ({type(error).__name__})"
