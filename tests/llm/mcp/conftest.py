from contextlib import closing

import pytest

from flask_a2a.llm.mcp import MCPServer
from llm.mcp.servers import TOOL_SERVER, HttpToolServer


@pytest.fixture(scope="module", params=["stdio", "http"])
def transport(request):
    return request.param


@pytest.fixture(scope="module")
def server_folder(transport, tmp_path_factory):
    return tmp_path_factory.mktemp(transport)


@pytest.fixture(scope="module")
def mcp_server(transport, server_folder):
    """An MCPServer for tool_server.py, over each transport in turn."""
    if transport == "stdio":
        environment = {"GIVEN": "yes", "FOLDER": str(server_folder)}
        with closing(MCPServer(command=TOOL_SERVER, env=environment)) as server:
            yield server
    else:
        with HttpToolServer(server_folder, TOKEN="secret", GIVEN="yes") as process:
            headers = {"Authorization": "Bearer secret"}
            with closing(MCPServer(process.url, headers=headers)) as server:
                yield server
