"""The Dockerfile and the Procfile in the docs, followed without Docker in a clean environment."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
import requests

from support.pages import BLOCK, example, read_page
from support.servers import LAB, ROOT, Process, answers, clean_environment, eventually, free_port
from support.wire import Caller, state, text

pytestmark = [pytest.mark.external, pytest.mark.timeout(1200)]

PAGE = read_page("deployment")
SETTINGS = {"A2A_TOKENS": "alice:secret", "A2A_PUBLIC_URL": "https://agent.example.com"}


class Machine:
    """A fresh virtual environment, with nothing of ours on its path."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        self.path = f"{folder}/venv/bin:{os.defpath}"

    def build(self, script, cwd):
        """A build keeps the developer's variables, since pip may need them to find packages."""
        environment = clean_environment(PATH=self.path, PYTHONPATH="")
        done = subprocess.run(
            ["sh", "-ec", script], cwd=cwd, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self, command, cwd, variables):
        """Runs with these variables and no other. `env` leaves the command as the first process."""
        given = [f"{name}={value}" for name, value in ({"PATH": self.path} | variables).items()]
        return Process(self.folder, ["env", "-i", "-C", cwd, *given, *command])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The folder of a copied agent, after the page's first commands."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "flask-a2a").symlink_to(ROOT)
    (project := folder / "project").mkdir()
    shutil.copy(LAB, project / "my_agent.py")
    (project / "requirements.txt").write_text("requests")  # Many editors add no last newline.
    [commands] = [block[4] for block in BLOCK.finditer(PAGE) if "pip wheel" in block[4]]
    Machine(folder).build(commands, project)
    own, wheel = (project / "requirements.txt").read_text().splitlines()
    assert own == "requests" and f"`{wheel}[postgres]`" in PAGE
    return project


def follow_dockerfile(machine, project):
    """Gives the command, its folder and its variables. The image's paths go under the machine's."""
    dockerfile = re.sub(r"/(app|data)\b", rf"{machine.folder}\g<0>", example("Dockerfile"))
    user = re.search(r"^USER ([1-9]\d*)$", dockerfile, re.M)[1]
    if os.getuid():  # Only root can give a folder away.
        dockerfile, user = dockerfile.replace(f" {user}", f" {os.getuid()}"), os.getuid()
    variables = {}
    for line in dockerfile.splitlines():
        match line.split(maxsplit=1):
            case ["WORKDIR", folder]:
                os.mkdir(folder)
            case ["COPY", paths]:
                machine.build(f"cp -R {project}/{paths}", folder)
            case ["RUN", script]:
                machine.build(script, folder)
            case ["ENV", pairs]:
                variables |= dict(pair.split("=", 1) for pair in pairs.split())
            case ["CMD", words]:
                command = json.loads(words)
            case [instruction, _]:
                assert instruction in ("FROM", "USER")
    assert (machine.folder / "data").stat().st_uid == int(user)
    return command, folder, variables


def follow_procfile(machine, project):
    folder = shutil.copytree(project, machine.folder / "app")
    machine.build("pip install -r requirements.txt", folder)
    [command] = re.findall(r"^web: (.*)", example("Procfile"), re.M)
    return ["bash", "-c", command], folder, {}


@pytest.mark.parametrize(
    ("follow", "store"),
    [(follow_dockerfile, "data/a2a-tasks.db"), (follow_procfile, "app/a2a-tasks.db")],
)
def test_the_agent_serves_stops_gracefully_and_keeps_its_tasks(project, tmp_path, follow, store):
    machine, port, gate = Machine(tmp_path), free_port(), tmp_path / "gate"
    command, folder, variables = follow(machine, project)
    variables["PORT"] = port
    url = f"http://127.0.0.1:{port}"
    caller = Caller(url, headers={"Authorization": "Bearer secret"})

    with machine.start(command, folder, variables) as unguarded:
        assert unguarded.process.wait(120) == 1
        assert "On 0.0.0.0" in unguarded.log and "Set A2A_TOKENS" in unguarded.log

    with machine.start(command, folder, variables | SETTINGS) as server:
        server.wait_until(lambda: answers(f"{url}/health"), seconds=120)
        card = requests.get(f"{url}/.well-known/agent-card.json").json()
        assert card["url"] == SETTINGS["A2A_PUBLIC_URL"]
        assert requests.get(f"{url}/tasks").status_code == 401
        task_id = caller.start(str(gate), skill="gated")
        eventually(lambda: state(caller.get(task_id)) == "working")
        server.process.send_signal(signal.SIGTERM)  # To the first process alone, as Docker does.
        eventually(lambda: not answers(f"{url}/health"))
        gate.touch()
        assert server.process.wait(120) == 0, server.log

    assert list(tmp_path.rglob("a2a-tasks.db")) == [tmp_path / store]
    with machine.start(command, folder, variables | SETTINGS) as server:
        server.wait_until(lambda: answers(f"{url}/health"), seconds=120)
        kept = caller.get(task_id)
        assert (state(kept), text(kept)) == ("completed", "AB")
