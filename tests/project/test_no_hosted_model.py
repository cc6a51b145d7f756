"""Runs pytest in a copy of this repository whose developer has a model set up everywhere.

The model is a loopback server, which is also the proxy, so a leak here goes nowhere else.
"""

import os
import shutil
import subprocess
import sys

import pytest

from support.servers import ROOT

LIVE = "tests/agents/test_summarizer_live.py::test_a_summary_is_streamed"
CARELESS_TESTS = """
import runpy, sys
import pytest
from support.servers import ROOT, Process, Server, answers, free_port
from support.wire import Caller, text

AGENT = str(ROOT / "agents" / "summarizer_agent.py")
TEXT = "The tram line opened on Monday, in the rain. " * 3

def summarize_in_this_process():
    app = runpy.run_path(AGENT)["app"]
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": Caller("").params(TEXT)}
    reply = app.test_client().post("/", json=call).text
    app.close()
    return reply

@pytest.fixture(scope="module")
def made_before_any_test():
    return summarize_in_this_process()

def test_in_a_module_fixture(made_before_any_test):
    assert "extractive" in made_before_any_test

def test_in_this_process():
    assert "extractive" in summarize_in_this_process()

def test_served_from_the_root():
    with Server(ROOT, AGENT) as server:
        assert "extractive" in text(Caller(server.url).send(TEXT))

def test_under_flask_which_searches_parent_folders():
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "flask", "--app", AGENT, "run", "--port", port]
    with Process(ROOT / "tests", command) as flask:
        flask.wait_until(lambda: answers(url))
        assert "extractive" in text(Caller(url).send(TEXT))
"""


@pytest.fixture
def run_pytest(tmp_path, model_server):
    for folder in ("agents", "tests/support", "tests/agents"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(ROOT / file, tmp_path / file)
    (tmp_path / "tests" / "test_careless.py").write_text(CARELESS_TESTS)
    (tmp_path / ".env").write_text(
        f"OPENAI_API_KEY=from-file\nOPENAI_BASE_URL={model_server.url}\n"
    )
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "PYTEST_"))}
    proxy = {"https_proxy": model_server.url.removesuffix("/v1"), "no_proxy": "127.0.0.1"}

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "pytest", "-q", "--basetemp=temporary", *arguments]
        command += ["--disable-plugin-autoload", "-p", "pytest_timeout"]  # The rest load slowly.
        environment = inherited | proxy | {"OPENAI_API_KEY": "from-shell"} | environment
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def test_neither_the_environment_nor_a_dotenv_file_reaches_a_test(run_pytest, model_server):
    ran = run_pytest("tests/test_careless.py", LIVE, OPENAI_BASE_URL=model_server.url)
    assert "4 passed, 1 deselected" in ran.stdout, ran.stdout
    assert model_server.requests == []


@pytest.mark.external
def test_live_tests_need_a_base_url_that_is_not_from_a_dotenv_file(run_pytest, model_server):
    assert "1 skipped" in run_pytest(LIVE, "-m", "live").stdout
    assert model_server.requests == []


@pytest.mark.external
def test_live_tests_run_only_when_asked_for_by_name(run_pytest, model_server):
    assert (
        "1 skipped"
        in run_pytest(LIVE, "-m", "not external", OPENAI_BASE_URL=model_server.url).stdout
    )
    assert model_server.requests == []
    assert "1 passed" in run_pytest(LIVE, "-m", "live", OPENAI_BASE_URL=model_server.url).stdout
    assert model_server.authorizations == ["Bearer from-shell"]
