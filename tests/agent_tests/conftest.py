import pytest

from support.servers import Server


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The URL of one server that has each of these agents at /NAME, with no model set."""
    names = ["echo", "math", "summarizer", "booking", "countdown"]
    with Server(tmp_path_factory.mktemp("site"), *names) as server:
        yield server.url
