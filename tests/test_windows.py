"""What is particular to Windows. `make test-windows` runs it under Wine."""

import mimetypes
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests
import websocket

from flask_a2a import File
from flask_a2a.system import shell_command
from support.servers import COMMAND, IS_WINDOWS, LAB, Process, answers, clean_environment, free_port
from support.wire import Caller, said, state

pytestmark = pytest.mark.skipif(not IS_WINDOWS, reason="Needs Windows")

# A test cannot press keys on a console of its own, so this skill raises the signal.
SIGNALS_ITSELF = """
import signal

@app.skill
def press(turn):
    signal.raise_signal(signal.Signals[turn.text])
    return "pressed"
"""


def run(*command, **options):
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", env=clean_environment(), **options
    )


def test_the_help_lists_each_command():
    listed = re.findall(r"^  (\w+)  ", run(*COMMAND, "--help").stdout, re.M)
    assert listed == ["demo", "serve", "new", "send", "card", "task", "check", "mcp", "worker"]


@pytest.mark.parametrize("message", ["*", "~", "$HOME and %PATH%"])
def test_a_message_is_not_expanded(lab, message):
    Path("private.txt").touch()
    assert run(*COMMAND, "send", lab, message, timeout=60).stdout == f"{message}\n"


@pytest.mark.parametrize("flags", ["--workers 2", "--gevent", "--reload", "--grpc-port 0"])
def test_a_flag_that_needs_gunicorn_says_so(flags):
    refused = run(*COMMAND, "serve", "echo", *flags.split(), timeout=60)
    words = f"{flags.split()[0]} needs gunicorn, which does not run on Windows."
    assert (refused.returncode, words in refused.stderr) == (2, True)


def test_the_websocket_says_why_it_is_not_served(serve):
    address = f"{serve('echo').url.replace('http', 'ws')}/api/v1/notifications"
    with pytest.raises(websocket.WebSocketBadStatusException) as refused:
        websocket.create_connection(address, timeout=30)
    assert refused.value.status_code == 400
    assert b"has no WebSocket" in refused.value.resp_body


def test_each_printed_command_works_when_pasted_into_cmd(serve):
    printed = re.findall(r"^  flask-a2a (.*)$", serve("echo", "loan").log, re.M)
    ours = subprocess.list2cmdline(COMMAND)
    echo, loan = (subprocess.check_output(f"{ours} {each}", shell=True) for each in printed)
    assert (echo, loan[:10]) == (b"Echo: hello a2a\n", b"Loan Agent")


def test_a_second_agent_run_with_python_says_that_its_port_is_taken(tmp_path):
    Path("mine.py").write_text(f"{LAB.read_text()}\napp.run(port={(port := free_port())})")
    with Process(tmp_path, [sys.executable, "mine.py"]) as first:
        first.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        assert f"Port {port} is in use" in run(sys.executable, "mine.py", timeout=60).stderr


def test_a_word_that_a_shell_would_act_on_is_quoted_for_powershell():
    words = ["send", "$12.50", "it's; ‘so’", "a & b", "a b"]
    assert shell_command(words) == "send '$12.50' 'it''s; ‘‘so’’' 'a & b' \"a b\""


@pytest.mark.parametrize("key", ["SIGINT", "SIGBREAK"])
def test_ctrl_c_fails_the_running_tasks_and_tells_their_streams(serve, key):
    Path("mine.py").write_text(LAB.read_text() + SIGNALS_ITSELF)
    server = serve("mine.py")
    caller = Caller(server.url)
    running = caller.stream("60", skill="blocking")
    next(running)
    with suppress(requests.ConnectionError):  # The server may be gone before it has replied.
        caller.start(key, skill="press")
    *_, last = running
    assert (state(last), "shut down" in said(last)) == ("failed", True)
    assert server.process.wait(20) == 0
    assert "Traceback" not in server.log


def test_a_csv_file_is_csv_although_excel_has_claimed_it(monkeypatch):
    mimetypes.init()
    # What Python reads from the registry of a machine that has Excel.
    monkeypatch.setitem(mimetypes.types_map, ".csv", "application/vnd.ms-excel")
    assert mimetypes.guess_type("sales.csv")[0] == "application/vnd.ms-excel"
    assert File(b"a,b", "sales.csv").media_type == "text/csv"
