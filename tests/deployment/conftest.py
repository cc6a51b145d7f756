import runpy
import socket

import pytest

from support.servers import LAB


@pytest.fixture
def lab_agent(make_agent):
    """Builds an agent in this process, with the lab agent's skills and the given settings."""

    def make(**settings):
        agent = make_agent(**settings)
        agent.skills.update(runpy.run_path(str(LAB))["app"].skills)
        return agent

    return make


@pytest.fixture
def taken_port():
    """A server that is given this port gets as far as binding, and never listens."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield str(holder.getsockname()[1])
