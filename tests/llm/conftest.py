from contextlib import ExitStack

import pytest

from flask_a2a.llm import Model
from flask_a2a.testing import connect
from support.model_server import ModelServer


@pytest.fixture
def server():
    import openai  # noqa: F401 (It is slow to import, and some tests have short deadlines.)

    with ModelServer() as server:
        yield server


@pytest.fixture
def agent_with(make_agent):
    """Makes an agent with this skill, and gives a client for it."""
    with ExitStack() as stack:

        def make(skill):
            app = make_agent()
            app.skill(id="chat", input_modes=["*/*"])(skill)
            return stack.enter_context(connect(app))

        yield make


@pytest.fixture
def chat(agent_with, server):
    def make(*tools, **options):
        model = Model(base_url=server.url)
        return agent_with(lambda turn: model.chat(turn, "Be kind.", tools, **options))

    return make
