"""The project as a new user gets it: a fresh clone, a wheel, or a git URL."""

import shutil
import subprocess
import sys

import pytest
import requests

from support.servers import ROOT, Server, clean_environment, program
from support.wire import Caller, text

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]


def run(*command, cwd=None):
    ended = subprocess.run(
        command, cwd=cwd, env=clean_environment(), capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run(program("git"), "clone", "--quiet", ROOT, folder)
    return folder


def test_make_demo_sets_itself_up_shows_real_answers_and_leaves_nothing_behind(clone):
    shown = run(program("make"), "demo", f"PYTHON={sys.executable}", cwd=clone)
    for answer in ("Echo: ", "The sum is: ", "extractive"):
        assert answer in shown
    assert run("git", "status", "--porcelain", cwd=clone) == ""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_works_in_an_empty_folder(clone, tmp_path, tmp_path_factory, source):
    requirement = f"git+file://{clone}"
    if source == "wheel":
        run(sys.executable, "-m", "build", cwd=clone)
        [requirement] = clone.glob("dist/*.whl")
    environment = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    run(*pip, "install", "--no-compile", requirement)
    shutil.rmtree(clone)
    command = [environment / "bin" / "flask-a2a"]
    [packages] = environment.glob("lib/*/site-packages")
    assert not {"agents", "clients", "common"} & {path.name for path in packages.iterdir()}

    assert run(*command, "demo").endswith("Total: 1886.75 USD\n")
    assert list(tmp_path.iterdir()) == []

    with Server(tmp_path, command=command) as server:
        assert text(Caller(f"{server.url}/math").send("1, 2")).endswith("The sum is: 3")
        assert "<html" in requests.get(f"{server.url}/echo", headers={"Accept": "text/html"}).text

    shutil.copy(ROOT / "agents" / "summarizer_agent.py", tmp_path / "gist.py")
    with Server(tmp_path, "gist.py", command=command) as server:
        assert "Bees dance." in text(Caller(server.url).send("Bees dance. " * 10))

    run(*command, "new", "shout")
    run(environment / "bin" / "python", "test_shout_agent.py")
    agent = tmp_path / "shout_agent.py"
    agent.write_text(agent.read_text().replace('f"Echo: {turn.text}"', "turn.text.upper()"))
    with Server(tmp_path, "shout_agent.py", command=command) as server:
        assert run(*command, "send", server.url, "hello") == "HELLO\n"
