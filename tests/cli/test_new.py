"""`flask-a2a new`."""

import select
import socket
import subprocess
import sys

import pytest

from support.servers import COMMAND, ROOT, Process, answers, free_port, slow
from support.wire import Caller, text

TEMPLATES = sorted(path.stem.removesuffix("_agent") for path in ROOT.glob("agents/*_agent.py"))


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    "template", ["echo", "plain_echo", *slow(*(each for each in TEMPLATES if each != "echo"))]
)
def test_each_template_gives_an_agent_a_client_and_a_test_that_passes(tmp_path, template):
    assert run(*COMMAND, "new", "my_bot", "--from", template).returncode == 0
    assert '"My Bot Agent"' in (tmp_path / "my_bot_agent.py").read_text()
    assert "my_bot_client.py" in run(sys.executable, "my_bot_client.py", "--help").stdout
    tested = run(sys.executable, "test_my_bot_agent.py")
    assert (tested.returncode, "Ran 1 test" in tested.stderr) == (0, True), tested.stderr
    assert not list(tmp_path.glob("*.db"))


@pytest.mark.parametrize("template", slow("chat", "coordinator", "orchestrator"))
def test_the_generated_test_calls_neither_a_team_nor_a_model(template, monkeypatch):
    run(*COMMAND, "new", "mine", "--from", template)
    with socket.create_server(("127.0.0.1", 0)) as outside:
        for setting in ("COORDINATOR_AGENTS", "OPENAI_BASE_URL"):
            monkeypatch.setenv(setting, f"http://127.0.0.1:{outside.getsockname()[1]}")
        tested = run(sys.executable, "test_mine_agent.py", "-v")
        assert select.select([outside], [], [], 0)[0] == []
    assert tested.returncode == 0 and "test_it_answers" not in tested.stderr


def test_the_generated_test_notices_a_changed_answer(tmp_path):
    run(*COMMAND, "new", "shout")
    agent = tmp_path / "shout_agent.py"
    agent.write_text(agent.read_text().replace('f"Echo: {turn.text}"', "turn.text.upper()"))
    assert "1 failed" in run(sys.executable, "-m", "pytest").stdout


def test_nothing_is_written_if_one_of_the_files_exists(tmp_path):
    (tmp_path / "shout_client.py").write_text("mine")
    refused = run(*COMMAND, "new", "shout")
    assert (refused.returncode, "shout_client.py already exists" in refused.stderr) == (1, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "shout_client.py": "mine"
    }


@pytest.mark.parametrize("name", ["my-bot", "2fast", "a b", "../up", "a.b", ""])
def test_a_name_that_cannot_be_imported_is_refused(tmp_path, name):
    refused = run(*COMMAND, "new", name)
    assert (refused.returncode, "could not import" in refused.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_new_file_runs_with_python(tmp_path):
    run(*COMMAND, "new", "shout")
    agent, port = tmp_path / "shout_agent.py", free_port()
    agent.write_text(agent.read_text().replace("port=5000", f"port={port}"))
    with Process(tmp_path, [sys.executable, agent.name]) as server:
        server.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        assert text(Caller(f"http://127.0.0.1:{port}").send("hi")) == "Echo: hi"


def test_a_standalone_agents_test_passes():
    assert run(*COMMAND, "new", "shout", "--standalone").returncode == 0
    tested = run(sys.executable, "test_shout_agent.py")
    assert (tested.returncode, "Ran 1 test" in tested.stderr) == (0, True), tested.stderr


def test_only_echo_can_stand_alone(tmp_path):
    refused = run(*COMMAND, "new", "mine", "--from", "math", "--standalone")
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
