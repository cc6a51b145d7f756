from contextlib import ExitStack

import pytest

from flask_a2a.testing import connect


@pytest.fixture
def agent_of(make_agent):
    """Connects to a new agent whose one skill is the given function."""
    with ExitStack() as stack:

        def make(skill, settings=None, **options):
            app = make_agent(**settings or {})
            app.skill(id="it", **options)(skill)
            return stack.enter_context(connect(app))

        yield make
