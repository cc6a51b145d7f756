"""`flask-a2a demo`."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.model_server import ModelServer
from support.servers import COMMAND, Process, answers, free_port, skip_on_windows

ANSWERS = [
    "Echo: hello a2a",
    "The sum is: 5030",
    "The sum is: 250",
    "extractive",
    "Liftoff!",
    "nothing real was booked",
    "1013.37 a month",
    "nothing real was refunded",
    "Delegated",
    "Broadcast",
]


@pytest.fixture
def temporary(tmp_path_factory):
    """Settings that give the demo a folder of its own for temporary files."""
    folder = tmp_path_factory.mktemp("temporary")
    yield {"TMPDIR": folder}
    assert list(folder.iterdir()) == []


def test_it_drives_every_client_whatever_your_settings_and_leaves_nothing(run, temporary):
    Path(".env").write_text("A2A_TOKENS=me:secret\nA2A_DATABASE_URL=sqlite:///mine.db\n")
    dead_proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "example.com"}
    done = run("demo", **dead_proxy, **temporary)
    assert done.returncode == 0, done.stderr
    assert [words for words in ANSWERS if words not in done.stdout] == []
    assert "Webhook: TASK_STATE_WORKING 2…" in done.stderr
    assert "Skipped: chat and orchestrator" in done.stdout
    assert done.stdout.endswith("Total: 1886.75 USD\n")
    assert [path.name for path in Path().iterdir()] == [".env"]
    assert not answers(re.search(r"http://[\d.:]+", done.stdout)[0])


@pytest.mark.external
def test_with_a_model_it_runs_the_chat_and_the_orchestrator_too(run):
    with ModelServer() as model:
        done = run("demo", OPENAI_BASE_URL=model.url)
    assert done.returncode == 0, done.stderr
    assert "Skipped" not in done.stdout
    for name in ("chat", "orchestrator"):
        assert f"{name}_client.py\nA summary." in done.stdout


def test_its_clients_import_from_a_relative_pythonpath_too(run):
    Path("lib").mkdir()
    Path("lib/sitecustomize.py").write_text(
        "import os, sys\nif 'echo_client' in sys.orig_argv[2]: print('Found'); os._exit(1)"
    )
    assert run("demo", PYTHONPATH="lib").stdout.endswith("Found\n")


def test_a_wrong_setting_of_the_model_is_named(run, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost")
    done = run("demo")
    assert (done.returncode, done.stderr[:27]) == (1, "Error: OPENAI_BASE_URL must")


@pytest.mark.external
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_stopped_half_way_it_leaves_nothing_either(tmp_path, temporary, name):
    skip_on_windows("signals between processes")
    with Process(tmp_path, [*COMMAND, "demo"], **temporary) as demo:
        demo.wait_until(lambda: "Echo: hello a2a" in demo.log)
        demo.process.send_signal(signal.Signals[name])
        assert demo.process.wait(30) == 1
        assert "Traceback" not in demo.log
        with pytest.raises(ProcessLookupError):
            os.killpg(demo.process.pid, 0)
