import runpy
import sys
from pathlib import Path

import pytest

from support.scripted import sse, task
from support.servers import ROOT, free_port

EXPECTED = {
    "echo": "Echo: hello a2a",
    "math": "The sum is: 5030",
    "table": "The sum is: 20",
    "summarizer": "extractive",
    "countdown": "Liftoff!",
    "booking": "nothing real was booked",
    "loan": "1013.37 a month",
    "refund": "nothing real was refunded",
    "coordinator": "Total: 1886.75 USD",
}


def script(name):
    return [sys.executable, ROOT / "clients" / f"{name}_client.py"]


@pytest.mark.parametrize("name", EXPECTED)
def test_with_no_argument_a_client_sends_the_cards_examples(run, site, name):
    done = run(command=script(name), A2A_AGENT_URL=f"{site.url}/{name}")
    assert EXPECTED[name] in done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize("name", [*EXPECTED, "team", "chat", "orchestrator"])
def test_trouble_is_one_line_and_a_failing_exit(scripted, monkeypatch, capsys, name):
    failed = task("FAILED", said="Out of\nbeads")
    server = scripted(SendMessage=failed, SendStreamingMessage=sse(failed), GetTask=failed)
    for url, words in (server.url, "Out of beads"), (f"127.0.0.1:{free_port()}", "running?"):
        path = str(script(name)[1])
        sent = {"loan": "n=1", "table": __file__}.get(name, "1")
        monkeypatch.setattr(sys, "argv", [path, sent, "--url", url])
        with pytest.raises(SystemExit) as raised:
            runpy.run_path(path, run_name="__main__")
        # Python prints an exit's words on standard error, and exits with 1.
        assert isinstance(raised.value.code, str)
        [line] = (capsys.readouterr().err + raised.value.code).splitlines()
        assert words in line


def test_the_booking_client_answers_questions_and_saves_the_file(run, site):
    done = run("A room", "Oslo", "2", "--url", f"{site.url}/booking", command=script("booking"))
    [saved] = Path().glob("confirmation-*.txt")
    assert saved.read_text() == done.stdout
    assert "Oslo for 2 nights" in done.stdout
