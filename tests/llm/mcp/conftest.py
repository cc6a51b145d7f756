from contextlib import closing

import pytest

from flask_a2a.llm.mcp import MCPServer
from llm.mcp.servers import CREDENTIALS, TOOL_SERVER, HttpToolServer


@pytest.fixture(scope="session")
def tools_folder(tmp_path_factory):
    """Where the two shared servers work."""
    return tmp_path_factory.mktemp("tools")


@pytest.fixture(scope="session")
def over_stdio(tools_folder):
    environment = {"GIVEN": "yes", "FOLDER": str(tools_folder)}
    with closing(MCPServer(command=TOOL_SERVER, env=environment)) as server:
        yield server


@pytest.fixture(scope="session")
def tools_url(tools_folder):
    with HttpToolServer(tools_folder, TOKEN="secret", GIVEN="yes") as process:
        yield process.url


@pytest.fixture
def over_http(tools_url):
    with closing(MCPServer(tools_url, headers=CREDENTIALS)) as server:
        yield server


@pytest.fixture(params=["stdio", "http"])
def mcp_server(request):
    """An MCPServer for tool_server.py, over each transport in turn."""
    return request.getfixturevalue(f"over_{request.param}")
