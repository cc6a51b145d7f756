import io
import runpy
import sys
from pathlib import Path

import pytest

from support.scripted import sse, task
from support.servers import ROOT, free_port, slow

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
WAITING = ["countdown", "refund"]  # Their examples take seconds.


@pytest.fixture
def run_client(monkeypatch, capsys):
    """Runs a client's script in this process, with no terminal, and gives what it printed."""

    def run(name, *arguments):
        path = str(ROOT / "clients" / f"{name}_client.py")
        monkeypatch.setattr(sys, "argv", [path, *arguments])
        monkeypatch.setattr(sys, "stdin", io.StringIO())
        runpy.run_path(path, run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    "name", [*(name for name in EXPECTED if name not in WAITING), *slow(*WAITING)]
)
def test_with_no_argument_a_client_sends_the_cards_examples(run_client, site, monkeypatch, name):
    monkeypatch.setenv("A2A_AGENT_URL", f"{site.url}/{name}")
    assert EXPECTED[name] in run_client(name)


def test_the_refund_client_passes_an_answer_on(run_client, site):
    with pytest.raises(SystemExit, match="Nothing was refunded"):
        run_client("refund", "A1", "no", "--url", f"{site.url}/refund")


def test_the_countdown_client_follows_its_task_to_the_end(run_client, site):
    assert run_client("countdown", "0", "--url", f"{site.url}/countdown") == "Liftoff!\n"


@pytest.mark.parametrize("name", [*EXPECTED, "team", "chat", "orchestrator"])
def test_trouble_is_one_line_and_a_failing_exit(run_client, scripted, capsys, name):
    failed = task("FAILED", said="Out of\nbeads")
    server = scripted(SendMessage=failed, SendStreamingMessage=sse(failed), GetTask=failed)
    for url, words in (server.url, "Out of beads"), (f"127.0.0.1:{free_port()}", "running?"):
        sent = {"loan": "n=1", "table": __file__}.get(name, "1")
        with pytest.raises(SystemExit) as raised:
            run_client(name, sent, "--url", url)
        # Python prints an exit's words on standard error, and exits with 1.
        assert isinstance(raised.value.code, str)
        [line] = (capsys.readouterr().err + raised.value.code).splitlines()
        assert words in line


def test_the_booking_client_answers_questions_and_saves_the_file(run_client, site):
    printed = run_client("booking", "A room", "Oslo", "2", "--url", f"{site.url}/booking")
    [saved] = Path().glob("confirmation-*.txt")
    assert saved.read_text() == printed
    assert "Oslo for 2 nights" in printed
