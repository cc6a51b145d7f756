"""A process's session with one MCP server. It lives on the shared loop, and all tasks use it."""

import asyncio
import atexit
import logging
import math
import os
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
import httpx2
import mcp
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from ..core.turn import Failed
from ..core.wire import Json
from ..skills.async_loop import wait_on_the_loop
from .mcp_results import value_of

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Sleep = Callable[[float], None]
OpenTransport = Callable[[], AbstractAsyncContextManager[Any]]

PATIENCE = 60  # Seconds to connect, or to list tools. npx and uvx download a server first.
MOST_PAGES = 100

sessions: dict[object, "Session"] = {}
os.register_at_fork(after_in_child=sessions.clear)


@atexit.register
def _close_sessions() -> None:
    for session in list(sessions.values()):
        session.close()


def over_stdio(command: list[str], env: dict[str, str]) -> AbstractAsyncContextManager[Any]:
    if subprocess.Popen.__module__.startswith("gevent"):  # It works only on the main thread.
        raise SessionBroken("cannot be started under gevent. Leave out --gevent, or use a URL")
    return stdio_client(StdioServerParameters(command=command[0], args=command[1:], env=env))


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    async def check_status(response: httpx2.Response) -> None:
        # The mcp package's errors do not give the status.
        request, status = response.request, response.status_code
        if request.method == "POST" and status in (401, 403):
            raise SessionBroken(f"refused the credentials (HTTP {status})")
        if request.method == "POST" and status == 404 and "Mcp-Session-Id" in request.headers:
            raise SessionBroken("has ended the session")

    async with (
        httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(PATIENCE, read=None),  # A tool may take as long as its task.
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [check_status]},
        ) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


class SessionBroken(Exception):
    """Its text follows the server's name, and holds no secret."""


class Link:
    """One connection. A task of its own holds it, since the task that opens one must close it."""

    def __init__(self, open_transport: OpenTransport) -> None:
        self._client: Client | None = None
        self._is_settled = asyncio.Event()
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + PATIENCE)
        self._cause = "closed the connection"
        self._holder = asyncio.create_task(self._hold(open_transport))

    async def _hold(self, open_transport: OpenTransport) -> None:
        try:
            with self._scope:
                async with Client(open_transport(), cache=None) as self._client:
                    self._scope.deadline = math.inf
                    self._is_settled.set()
                    await anyio.sleep_forever()
            if not self._client:
                self._cause = f"did not answer in {PATIENCE} s"
        except Exception as error:
            self._cause = _cause_of(error)
        finally:
            self._scope.cancel()
            self._is_settled.set()

    @property
    def is_broken(self) -> bool:
        return self._scope.cancel_called

    @property
    def is_open(self) -> bool:
        return self._client is not None and not self.is_broken

    async def use(self, work: Callable[[Client], Awaitable[Result]]) -> Result:
        await self._is_settled.wait()
        if self._client and not self.is_broken:
            try:
                return await work(self._client)
            except MCPError as error:
                if not _is_session_lost(error):
                    raise
        await self.close()
        raise SessionBroken(self._cause)

    async def close(self) -> None:
        self._scope.cancel()
        await asyncio.wait([self._holder])


def _is_session_lost(error: MCPError) -> bool:
    # A server may use the same code for errors of its own. mcp 2.3 cannot tell the two apart.
    is_ours = isinstance(error, getattr(mcp, "ConnectionClosedError", MCPError))
    return is_ours and error.code == types.CONNECTION_CLOSED


def _cause_of(error: BaseException) -> str:
    """An exception's own text may quote a URL, a header or a command, so it is left out."""
    while grouped := getattr(error, "exceptions", None):
        error = grouped[0]
    if isinstance(error, SessionBroken):
        return str(error)
    if isinstance(error, MCPError):
        return "closed the connection" if _is_session_lost(error) else "does not answer in MCP"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be started ({error.strerror})"
    return f"cannot be reached ({type(error).__name__})"


class Session:
    """Connects on first use, and again after the connection has broken.

    Its public methods block the thread that calls them, which waits by calling `sleep`.
    """

    def __init__(self, name: str, open_transport: OpenTransport) -> None:
        self._name = name
        self._open_transport = open_transport
        self._link: Link | None = None
        self._calls_under_way = 0

    def list_tools(self, sleep: Sleep) -> list[types.Tool]:
        return wait_on_the_loop(self._list_tools(), sleep)

    def call(self, name: str, arguments: Json, tell: Callable[[str], None], sleep: Sleep) -> Any:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            tell(message or (f"{name}: {progress:g}" + (f" of {total:g}" if total else "")))

        async def call_tool(client: Client) -> types.CallToolResult:
            self._calls_under_way += 1
            try:
                return await client.call_tool(name, arguments, progress_callback=on_progress)
            finally:
                self._calls_under_way -= 1

        return value_of(wait_on_the_loop(self._use(call_tool), sleep))

    async def _list_tools(self) -> list[types.Tool]:
        # An idle connection may have broken unnoticed. Unlike a call, this is safe to repeat.
        if (link := self._link) and link.is_open:
            with suppress(SessionBroken, MCPError, ValueError):
                return await link.use(_all_pages)
            if not self._calls_under_way:  # Other tasks' calls would be lost with it.
                await link.close()
        return await self._use(_all_pages)

    async def _use(self, work: Callable[[Client], Awaitable[Result]]) -> Result:
        if not self._link or self._link.is_broken:
            self._link = Link(self._open_transport)
        try:
            return await self._link.use(work)
        except SessionBroken as error:
            log.warning("The MCP server %s %s.", self._name, error)
            raise Failed(f"The MCP server {self._name} {error}.") from None
        except MCPError as error:
            raise Failed(f"The MCP server {self._name} gave an error: {error}") from None
        except (ValueError, RuntimeError):  # How the mcp package reports a reply that is wrong.
            log.exception("The MCP server %s gave a reply that is not valid", self._name)
            raise Failed(f"The MCP server {self._name} gave a reply that is not valid.") from None

    def close(self) -> None:
        if self._link:
            wait_on_the_loop(self._link.close(), time.sleep)


async def _all_pages(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    with anyio.move_on_after(PATIENCE):
        for _ in range(MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise SessionBroken(f"has more than {MOST_PAGES} pages of tools")
    raise SessionBroken(f"did not list its tools in {PATIENCE} s")
