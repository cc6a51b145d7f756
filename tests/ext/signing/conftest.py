import threading

import pytest
from click.testing import CliRunner
from werkzeug.serving import make_server

from ext.signing.cards import write_key
from flask_a2a.cli import main


@pytest.fixture
def key(tmp_path):
    return write_key(tmp_path / "key.pem")


@pytest.fixture
def listen():
    """Serves an app of this process on loopback, and gives its URL."""
    started = []

    def start(app):
        started.append(server := make_server("127.0.0.1", 0, app, threaded=True))
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in started:
        server.shutdown()


@pytest.fixture
def run():
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
