"""`flask-a2a new`."""

import select
import socket
import sys

import pytest

from support.servers import ROOT, Process, answers, free_port, slow
from support.wire import Caller, text

TEMPLATES = sorted(path.stem.removesuffix("_agent") for path in ROOT.glob("agents/*_agent.py"))
PYTHON = [sys.executable]


@pytest.mark.parametrize(
    "template", ["echo", "plain_echo", *slow(*(each for each in TEMPLATES if each != "echo"))]
)
def test_each_template_gives_an_agent_a_client_and_a_test_that_passes(run, tmp_path, template):
    assert run("new", "my_bot", "--from", template).returncode == 0
    assert '"My Bot Agent"' in (tmp_path / "my_bot_agent.py").read_text()
    assert "my_bot_client.py" in run("my_bot_client.py", "--help", command=PYTHON).stdout
    tested = run("test_my_bot_agent.py", command=PYTHON)
    assert (tested.returncode, "Ran 1 test" in tested.stderr) == (0, True), tested.stderr
    assert not list(tmp_path.glob("*.db"))


@pytest.mark.parametrize("template", slow("chat", "coordinator", "orchestrator"))
def test_the_generated_test_calls_neither_a_team_nor_a_model(run, template):
    run("new", "mine", "--from", template)
    with socket.create_server(("127.0.0.1", 0)) as outside:
        url = f"http://127.0.0.1:{outside.getsockname()[1]}"
        settings = {"COORDINATOR_AGENTS": url, "OPENAI_BASE_URL": url}
        tested = run("test_mine_agent.py", "-v", command=PYTHON, **settings)
        assert select.select([outside], [], [], 0)[0] == []
    assert tested.returncode == 0 and "test_it_answers" not in tested.stderr


def test_the_generated_test_notices_a_changed_answer(run, tmp_path):
    run("new", "shout")
    agent = tmp_path / "shout_agent.py"
    agent.write_text(agent.read_text().replace('f"Echo: {turn.text}"', "turn.text.upper()"))
    tested = run("-m", "pytest", command=PYTHON, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    assert "1 failed" in tested.stdout


def test_nothing_is_written_if_one_of_the_files_exists(run, tmp_path):
    (tmp_path / "shout_client.py").write_text("mine")
    refused = run("new", "shout")
    assert (refused.returncode, "shout_client.py already exists" in refused.stderr) == (1, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "shout_client.py": "mine"
    }


@pytest.mark.parametrize("name", ["my-bot", "2fast", "a b", "../up", "a.b", ""])
def test_a_name_that_cannot_be_imported_is_refused(run, tmp_path, name):
    refused = run("new", name)
    assert (refused.returncode, "could not import" in refused.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_new_file_runs_with_python(run, tmp_path):
    run("new", "shout")
    agent, port = tmp_path / "shout_agent.py", free_port()
    agent.write_text(agent.read_text().replace("port=5000", f"port={port}"))
    with Process(tmp_path, [sys.executable, agent.name]) as server:
        server.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        assert text(Caller(f"http://127.0.0.1:{port}").send("hi")) == "Echo: hi"


def test_a_standalone_agents_test_passes(run):
    assert run("new", "shout", "--standalone").returncode == 0
    tested = run("test_shout_agent.py", command=PYTHON)
    assert (tested.returncode, "Ran 1 test" in tested.stderr) == (0, True), tested.stderr


def test_only_echo_can_stand_alone(run, tmp_path):
    refused = run("new", "mine", "--from", "math", "--standalone")
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
