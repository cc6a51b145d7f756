"""The command against real servers that other people's libraries make."""

import json
import sys

import pytest

from flask_a2a import discover
from support.environments import python_with
from support.servers import ROOT, Process, answers, free_port

UVICORN = "uvicorn==0.58.0"
SDK_1, LITE = ("a2a-sdk[http-server]==1.4.1", UVICORN), ("a2a-lite==1.2.1", UVICORN)
SERVERS = {
    "sdk-1": (SDK_1, "sdk_1_server.py", "JSONRPC"),
    "sdk-1-rest": (SDK_1, "sdk_1_server.py", "HTTP+JSON"),
    "sdk-0.3": (("a2a-sdk[http-server]==0.3.26", UVICORN), "sdk_0_3_server.py"),
    "fasta2a": (("fasta2a==2.1.1", UVICORN), "fasta2a_server.py"),
    "lite-message": (LITE, "lite_server.py", "message"),
    "lite-task": (LITE, "lite_server.py", "task"),
    "python-a2a": (("python-a2a==0.5.10",), "python_a2a_server.py"),
    "minimal-0.1": ((), "minimal_0_1_server.py"),
}
pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def url_of(tmp_path_factory):
    """Starts each server when it is first asked for."""
    running = {}

    def url_of(name):
        if name not in running:
            requirements, script, *arguments = SERVERS[name]
            python = python_with(*requirements) if requirements else sys.executable
            command = [python, ROOT / "tests/foreign/servers" / script, port := free_port()]
            process = Process(tmp_path_factory.mktemp("foreign"), [*command, *arguments])
            running[name] = process, f"http://127.0.0.1:{port}"
            process.wait_until(lambda: answers(running[name][1]))
        return running[name][1]

    yield url_of
    for process, _ in running.values():
        process.stop()


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "stream"])
@pytest.mark.parametrize("name", SERVERS)
def test_send_prints_the_answer(run, url_of, name, flags):
    done = run("send", url_of(name), "héllo 世界", *flags)
    assert (done.stdout, done.stderr, done.returncode) == ("<HÉLLO 世界>\n", "", 0)


@pytest.mark.parametrize("name", SERVERS)
def test_a_send_that_waits_gives_the_answer(url_of, name):
    assert discover(url_of(name)).send("hi").raise_for_state().text == "<HI>"


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "stream"])
@pytest.mark.parametrize("name", ["sdk-1", "sdk-1-rest", "sdk-0.3"])
def test_a_question_can_be_answered(run, url_of, name, flags):
    asked = discover(url_of(name)).send("ask")
    assert (asked.state, asked.text) == ("input-required", "What?")
    assert run("send", url_of(name), "this", "--task-id", asked.id, *flags).stdout == "<THIS>\n"


@pytest.mark.parametrize(
    ("name", "generation", "faults"),
    [
        ("sdk-1", "1.0", []),
        ("sdk-1-rest", "1.0", []),
        ("sdk-0.3", "0.3", []),
        ("fasta2a", "1.0", ["returned at once", "lacks the zone", "has no skills"]),
        ("python-a2a", "0.3", ["message/send"]),
        ("minimal-0.1", "0.1", ['lacks "version"', "unknown task"]),
    ],
)
def test_check_finds_what_is_really_wrong(run, url_of, name, generation, faults):
    done = run("check", url_of(name), "-o", "json")
    [verdict] = [each for each in json.loads(done.stdout) if each["claimed"]]
    assert verdict["generation"] == generation
    assert [fault for fault in faults if fault not in " ".join(verdict["faults"])] == []
    assert done.returncode == bool(faults), verdict
