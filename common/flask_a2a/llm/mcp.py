"""The tools of an MCP server, for a model to call. The `mcp` package is loaded on first use."""

import atexit
import os
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..core.turn import Failed
from ..core.wire import Json
from ..settings import missing_extra
from ..skills.async_loop import wait_on_the_loop
from ..skills.turn import Turn
from ..system import after_fork

if TYPE_CHECKING:
    from .mcp_session import Session
    from .tools import Tool

_sessions: dict["MCPServer", "Session"] = {}
after_fork(_sessions.clear)


class MCPServer:
    """A server at a URL (Streamable HTTP), or one that `command` starts (stdio).

    `headers` go with a URL, and `env` with a command. `only` names the tools to offer, if not all.
    Making one opens nothing.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        command: Sequence[str | os.PathLike[str]] | None = None,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        only: Iterable[str] | None = None,
    ) -> None:
        if bool(url) == bool(command):
            raise TypeError("An MCPServer takes either a URL or command=[…], and not both.")
        if isinstance(command, str | os.PathLike):
            raise TypeError('command must be a list, such as ["python", "server.py"].')
        if isinstance(only, str):
            raise TypeError(f"only must be a list of names, such as [{only!r}].")
        if (url and env) or (command and headers):
            raise TypeError("headers= goes with a URL, and env= goes with a command.")
        self._url = (url or "").strip()
        self._command = [os.fspath(word) for word in command or ()]
        self._headers = {name: value.strip() for name, value in (headers or {}).items()}
        self._env = dict(env or {})
        self._only = None if only is None else list(only)
        # The rest of a URL or of a command may hold a secret.
        self._name = _origin(self._url) if url else Path(self._command[0].partition(" -")[0]).name

    def __repr__(self) -> str:
        return f"<MCPServer {self._name}>"

    def tools(self, turn: Turn) -> list["Tool"]:
        """Asks the server for its tools, and connects first if there is no working session."""
        from .tools import Tool  # It loads the client, which a plain `Model.stream` does not need.

        try:
            import_module("mcp")  # It takes a second, for which the loop must not be held up.
        except ImportError:
            raise Failed(missing_extra("mcp", "MCPServer")) from None
        listed = wait_on_the_loop(self._list_tools(), turn.sleep)
        if missing := [name for name in self._only or () if name not in listed]:
            problem = f"The MCP server {self._name} has no tool {missing[0]!r}, which only= names."
            raise Failed(f"{problem} Its tools are: {', '.join(listed) or 'none'}.")
        return [
            Tool(name, each.description or "", each.input_schema, partial(self._call, name))
            for name, each in listed.items()
            if self._only is None or name in self._only
        ]

    def close(self) -> None:
        """Ends the session, and stops a command's process. The next use starts afresh."""
        if session := _sessions.get(self):
            wait_on_the_loop(session.close(), time.sleep)

    def _call(self, name: str, turn: Turn, arguments: Json) -> Any:
        # Progress arrives on the loop, which must not write to the store.
        progress: deque[str] = deque()

        async def call() -> Any:
            return await self._session().call_tool(name, arguments, progress.append)

        def pass_on_progress() -> None:
            while progress:
                turn.progress(progress.popleft())

        def sleep(seconds: float) -> None:
            pass_on_progress()
            turn.sleep(seconds)

        value = wait_on_the_loop(call(), sleep)
        pass_on_progress()
        return value

    async def _list_tools(self) -> dict[str, Any]:
        # An idle connection may have broken unnoticed. Unlike a call, this is safe to repeat.
        if (session := self._session()).has_connected:
            with suppress(Failed):
                return await session.list_tools()
            await session.close_if_idle()
        return await self._session().list_tools()

    def _session(self) -> "Session":
        """Only the loop calls this, so two tasks never open a session each."""
        from .mcp_session import Session, over_http, over_stdio

        if self not in _sessions or _sessions[self].is_closed:
            if self._url:
                _sessions[self] = Session(self._name, over_http(self._url, self._headers))
            else:
                _sessions[self] = Session(self._name, over_stdio(self._command, self._env))
        return _sessions[self]


@atexit.register
def _close_sessions() -> None:
    for server in list(_sessions):
        server.close()


def _origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("An MCP server's URL starts with http:// or https://, and has a host.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
