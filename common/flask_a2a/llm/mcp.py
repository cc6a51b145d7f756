"""The tools of an MCP server, for a model to call. The `mcp` package is loaded on first use."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..core.turn import Failed
from ..core.wire import Json
from ..settings import missing_extra
from ..skills.turn import Turn

if TYPE_CHECKING:
    from .mcp_session import Session
    from .tools import Tool


class MCPServer:
    """A server at a URL (Streamable HTTP), or one that `command` starts (stdio).

    `headers` go with a URL, and `env` with a command. Making one opens nothing.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        command: Sequence[str | os.PathLike[str]] | None = None,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        if bool(url) == bool(command):
            raise TypeError("An MCPServer takes either a URL or command=[…], and not both.")
        if isinstance(command, str | os.PathLike):
            raise TypeError('command must be a list, such as ["python", "server.py"].')
        if (url and env) or (command and headers):
            raise TypeError("headers= goes with a URL, and env= goes with a command.")
        self._url = (url or "").strip()
        self._command = [os.fspath(word) for word in command or ()]
        self._headers = {name: value.strip() for name, value in (headers or {}).items()}
        self._env = dict(env or {})
        # The rest of a URL or of a command may hold a secret.
        self._name = _origin(self._url) if url else Path(self._command[0].partition(" -")[0]).name

    def __repr__(self) -> str:
        return f"<MCPServer {self._name}>"

    def tools(self, turn: Turn) -> list["Tool"]:
        """Asks the server for its tools, and connects first if there is no working session."""
        from .tools import Tool  # It loads the client, which a plain `Model.stream` does not need.

        listed = self._session().list_tools(turn.sleep)
        return [
            Tool(
                each.name, each.description or "", each.input_schema, partial(self._call, each.name)
            )
            for each in listed
        ]

    def close(self) -> None:
        """Ends the session, and stops a command's process. The next use starts afresh."""
        if find_spec("mcp"):
            self._session().close()

    def _call(self, name: str, turn: Turn, arguments: Json) -> Any:
        # Progress arrives on the loop, which must not write to the store.
        progress: deque[str] = deque()

        def pass_on_progress() -> None:
            while progress:
                turn.progress(progress.popleft())

        def sleep(seconds: float) -> None:
            pass_on_progress()
            turn.sleep(seconds)

        value = self._session().call(name, arguments, progress.append, sleep)
        pass_on_progress()
        return value

    def _session(self) -> "Session":
        if not find_spec("mcp"):
            raise Failed(missing_extra("mcp", "MCPServer"))
        from .mcp_session import Session, over_http, over_stdio, sessions

        transport = (
            partial(over_http, self._url, self._headers)
            if self._url
            else partial(over_stdio, self._command, self._env)
        )
        return sessions.setdefault(self, Session(self._name, transport))


def _origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("An MCP server's URL starts with http:// or https://, and has a host.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
