"""The command against real servers that other people's libraries make."""

import json
import sys

import pytest

from flask_a2a import File, RemoteError, discover
from support.environments import python_with
from support.scripted import streamed
from support.servers import ROOT, Process, answers, eventually, free_port

UVICORN = "uvicorn==0.58.0"
SDK_1, LITE = ("a2a-sdk[http-server]==1.4.1", UVICORN), ("a2a-lite==1.2.1", UVICORN)
SDK_0_3 = ("a2a-sdk[http-server]==0.3.26", UVICORN)
ADK = ("google-adk[a2a]==2.17.1", "uvicorn")
SERVERS = {
    "sdk-1": (SDK_1, "sdk_1_server.py", "JSONRPC"),
    "sdk-1-rest": (SDK_1, "sdk_1_server.py", "HTTP+JSON"),
    "sdk-0.3": (SDK_0_3, "sdk_0_3_server.py"),
    "sdk-0.3-rest": (SDK_0_3, "sdk_0_3_server.py", "HTTP+JSON"),
    "fasta2a": (("fasta2a==2.1.1", UVICORN), "fasta2a_server.py"),
    "lite-message": (LITE, "lite_server.py", "message"),
    "lite-task": (LITE, "lite_server.py", "task"),
    "adk": (ADK, "adk_server.py", "classic"),
    "adk-new": (ADK, "adk_server.py", "new"),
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
            command = [python, ROOT / "tests/client/other_servers" / script, port := free_port()]
            folder = tmp_path_factory.mktemp("foreign")
            process = Process(folder, [*command, *arguments], OTEL_SDK_DISABLED="true")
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


@pytest.mark.parametrize("text", ["hi", "in chunks"])
@pytest.mark.parametrize("name", ["adk", "adk-new"])
def test_a_thought_is_kept_in_the_artifacts_and_out_of_the_text(url_of, name, text):
    agent, answer = discover(url_of(name)), f"<{text.upper()}>"
    updates = list(agent.stream(text))
    assert "".join(update.text for update in updates) == answer
    for task in (
        agent.send(text),
        updates[-1].task,
        agent.get(updates[-1].task_id),
        *agent.list(limit=1),
    ):
        assert task.text == answer
        assert "They want it louder." in task.artifacts[-1].text


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "stream"])
@pytest.mark.parametrize("name", ["sdk-1", "sdk-1-rest", "sdk-0.3", "sdk-0.3-rest"])
def test_a_question_can_be_answered(run, url_of, name, flags):
    asked = discover(url_of(name)).send("ask")
    assert (asked.state, asked.text) == ("input-required", "What?")
    assert run("send", url_of(name), "this", "--task-id", asked.id, *flags).stdout == "<THIS>\n"


@pytest.mark.parametrize("name", ["sdk-0.3", "sdk-0.3-rest"])
def test_files_and_data_reach_a_0_3_server_and_come_back(url_of, name):
    files = [File(b"\x00\xff\x01", "a.bin"), File("4321", "looks-like-base64.txt")]
    agent = discover(url_of(name))
    task = agent.send("hi", data={"data": {"n": 1.5}}, files=files)
    assert task.data == {"data": {"n": 1.5}}
    assert [(file.name, file.content) for file in task.files] == [
        ("a.bin", b"\x01\xff\x00"),
        ("looks-like-base64.txt", b"1234"),
    ]


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["plain", "stream"])
def test_the_command_sends_a_file_over_0_3_rest(run, url_of, tmp_path, flags):
    (path := tmp_path / "a.txt").write_text("hello")
    done = run("send", url_of("sdk-0.3-rest"), "hi", "--file", path, *flags, "--curl")
    assert done.returncode == 0 and "-H 'X-File-Base64: twice'" in done.stderr


def test_a_task_is_followed_and_canceled_over_0_3_rest(url_of):
    agent = discover(url_of("sdk-0.3-rest"), version="0.3", binding="HTTP+JSON")
    task = agent.send("wait", wait=False)
    eventually(lambda: agent.get(task).state == "working")
    assert agent.cancel(task).state == "canceled"
    assert list(agent.subscribe(task))[-1].state == "canceled"
    for call, argument, code in (agent.cancel, task, -32002), (agent.get, "nothing", -32001):
        with pytest.raises(RemoteError, match=f"Error {code}: Task") as raised:
            call(argument)
        assert raised.value.code == code


def test_a_0_3_server_is_called_although_its_card_says_1_0(scripted, url_of):
    card_server = scripted()
    card_server.card["supportedInterfaces"][0]["url"] = url_of("sdk-0.3")
    assert discover(card_server.url).send("hi").text == "<HI>"
    assert streamed(discover(card_server.url)) == "<HI>"


@pytest.mark.parametrize(
    ("name", "generation", "faults"),
    [
        ("sdk-1", "1.0", []),
        ("sdk-1-rest", "1.0", []),
        ("sdk-0.3", "0.3", []),
        ("sdk-0.3-rest", "0.3", []),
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
