"""What must hold on every system, and would go wrong on Windows by default."""

import os
import runpy
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import requests

from flask_a2a import discover
from flask_a2a.testing import connect
from support.servers import COMMAND, LAB, ROOT, Server, clean_environment
from support.wire import Caller, said, state, text

WORDS = "こんにちは 🌸 café"


def piped(*command, given=b""):
    """Runs a command with pipes in the encoding that they have on a Western Windows."""
    environment = clean_environment(PYTHONIOENCODING="cp1252")
    return subprocess.run(command, input=given, capture_output=True, env=environment, timeout=120)


@pytest.mark.parametrize(("argument", "given"), [(WORDS, b""), ("-", f"{WORDS}\r\n".encode())])
def test_a_message_comes_back_whole_through_a_pipe(site, argument, given):
    done = piped(*COMMAND, "send", f"{site.url}/echo", argument, given=given)
    assert done.stdout == f"Echo: {WORDS}\n".encode()


def test_an_error_and_a_file_are_utf_8_too(site):
    Path("花.txt").write_bytes(WORDS.encode())
    mirror = [*COMMAND, "send", f"{site.url}/lab", "--skill", "mirror"]
    assert "Saved 花-2.txt" in piped(*mirror, "--file", "花.txt").stderr.decode()
    assert Path("花-2.txt").read_bytes() == WORDS.encode()
    assert WORDS in piped(*mirror, "--file", WORDS).stderr.decode()


@pytest.mark.parametrize("client", ["echo", "plain"])
def test_a_clients_answer_comes_whole_through_a_pipe(site, client):
    script = ROOT / "clients" / f"{client}_client.py"
    done = piped(sys.executable, script, WORDS, "--url", f"{site.url}/echo")
    assert done.stdout.decode().splitlines() == [f"Echo: {WORDS}"]


def test_a_clients_question_comes_whole_through_a_pipe(site):
    script = ROOT / "clients" / "booking_client.py"
    done = piped(sys.executable, script, "A room in 東京", "2", "--url", f"{site.url}/booking")
    assert "did not understand 'A room in 東京'" in done.stderr.decode()


def test_an_agents_file_its_folder_and_its_settings_may_be_in_any_script(tmp_path):
    (folder := tmp_path / "花 園").mkdir()
    source = (ROOT / "agents" / "echo_agent.py").read_text().replace("Echo Agent", WORDS)
    (folder / "mine.py").write_bytes(source.encode())
    (folder / ".env").write_bytes("A2A_TOKENS=花子:secret\r\n".encode("utf-8-sig"))
    with Server(folder, f"{folder / 'mine.py'}:app", PYTHONIOENCODING="cp1252") as server:
        assert f"{WORDS}: {server.url}" in server.log
        assert discover(server.url, bearer="secret").send("hi").text == "Echo: hi"
    assert (folder / "a2a-tasks.db").exists()


def test_a_stream_arrives_piece_by_piece(site, tmp_path):
    gate = tmp_path / "gate"
    pieces = filter(None, map(text, Caller(f"{site.url}/lab").stream(str(gate), skill="gated")))
    assert next(pieces) == "A"  # The skill writes no more until the gate is there.
    gate.touch()
    assert list(pieces) == ["B"]


def test_a_cancel_gets_through_beside_many_streams_and_ends_each(site):
    caller = Caller(f"{site.url}/lab")
    task_id = caller.start("no gate", skill="gated")
    streams = [caller.subscribe(task_id) for _ in range(150)]
    with ThreadPoolExecutor(10) as threads:
        assert {each["id"] for each in threads.map(next, streams)} == {task_id}
    assert state(caller.cancel(task_id)) == "canceled"
    assert {state(list(each)[-1]) for each in streams} == {"canceled"}


def test_a_question_can_be_answered_after_the_server_is_killed(serve):
    first = serve(LAB)
    asked = Caller(first.url).send("Hello", skill="greet")
    assert said(asked) == "Who are you?"
    first.stop()
    assert text(Caller(serve(LAB).url).send(WORDS, task=asked["id"])) == f"Hello, {WORDS}"


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded"])
def test_a_proxys_caller_is_not_local(site, header):
    tasks = f"{site.url}/echo/tasks"
    assert requests.get(tasks, timeout=30).status_code == 200
    assert requests.get(tasks, headers={header: "for=a"}, timeout=30).status_code == 403


def test_a_conversation_keeps_its_order_while_the_clock_stands_still(make_agent, monkeypatch):
    app = make_agent()
    app.skill(id="recall")(lambda turn: [each.text for each in turn.history if each.text])
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    with connect(app) as agent:
        tasks = [agent.send(letter, context_id="talk") for letter in "abcdefghij"]
    assert tasks[-1].data == list("abcdefghi")


def test_a_file_with_a_devices_name_is_saved(run, site):
    caller = Caller(f"{site.url}/lab")
    task = caller.send([{"raw": "aGk=", "filename": "NUL"}], skill="mirror")
    run("task", "get", caller.url, task["id"])
    assert [Path(name).read_bytes() for name in os.listdir()] == [b"hi"]


def test_the_chat_agent_knows_the_time_zones():
    chat = runpy.run_path(str(ROOT / "agents" / "chat_agent.py"))
    in_tokyo = datetime.strptime(chat["current_time"]("Asia/Tokyo"), "%A %Y-%m-%d %H:%M")
    ahead = in_tokyo.replace(tzinfo=timezone.utc) - datetime.now(timezone.utc)
    assert round(ahead / timedelta(hours=1)) == 9
