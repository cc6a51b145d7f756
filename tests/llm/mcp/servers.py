"""Starts the MCP server that the tests call."""

import sys
from pathlib import Path

from support.servers import Process, answers, free_port

TOOL_SERVER = [sys.executable, str(Path(__file__).with_name("tool_server.py"))]
CREDENTIALS = {"Authorization": "Bearer secret"}


class HttpToolServer(Process):
    def __init__(self, folder, port=None, **environment):
        self.port = port or free_port()
        super().__init__(folder, [*TOOL_SERVER, self.port], **environment)
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.wait_until(lambda: answers(f"http://127.0.0.1:{self.port}/"))
