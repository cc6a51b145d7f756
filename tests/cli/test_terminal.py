"""`flask-a2a send` on a terminal: questions, progress and Ctrl-C."""

import json
import os
import select
import signal
import subprocess
from contextlib import contextmanager

import pytest

from flask_a2a import discover
from support.scripted import chunk, in_turn, sse, status, task
from support.servers import COMMAND, clean_environment, eventually, skip_on_windows


@contextmanager
def on_a_terminal(*arguments):
    """Gives the process, a function that waits for words on the screen, and one that types."""
    skip_on_windows("pseudo-terminal")
    ours, theirs = os.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen([*COMMAND, *arguments], env=clean_environment(), **streams)
    screen = bytearray()

    def shows(words):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return words.encode() in screen

    try:
        yield (
            process,
            lambda words: eventually(lambda: shows(words)),
            lambda keys: os.write(ours, keys),
        )
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_a_terminal_is_shown_the_text_before_each_question(scripted):
    first = task("INPUT_REQUIRED", "A or B.", said="Which?")
    second = task("INPUT_REQUIRED", "A or B.", "It is $9.", said="Sure?")
    server = scripted(SendMessage=in_turn(first, second))
    with on_a_terminal("send", server.url, "hi") as (_, see, press):
        see("A or B.\r\nWhich?\r\n> ")
        press(b"A\n")
        see("> A\r\nIt is $9.\r\nSure?")


def test_a_streaming_terminal_does_not_repeat_what_came_before_an_earlier_question(scripted):
    def turn(before, text, question):
        return sse(before, chunk(text), status("INPUT_REQUIRED", question))

    first = turn(task("WORKING"), "A or B.", "Which?")
    second = turn(task("WORKING", "A or B."), " It is $9.", "Sure?")
    server = scripted(SendStreamingMessage=in_turn(first, second))
    with on_a_terminal("send", server.url, "hi", "--stream") as (_, see, press):
        see("A or B.\r\nWhich?\r\n> ")
        press(b"A\n")
        see("> A\r\n It is $9.\r\nSure?")


def test_a_terminal_is_prompted_for_an_approval_and_a_pipe_gives_it_as_data(run, site):
    url = f"{site.url}/refund"
    with on_a_terminal("send", url, "A1") as (process, see, press):
        see("Refund $25.00 on A1?")
        press(b"yes\n")
        see("Refunded $25.00")
        assert process.wait(30) == 0
    task_id = json.loads(run("send", url, "B2", "-o", "json").stdout)["id"]
    refused = run("send", url, "--task-id", task_id, "--data", '{"confirm": false}')
    assert "Nothing was refunded." in refused.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "at the gate"), pytest.param(["--stream"], "A", marks=pytest.mark.external)],
)
def test_a_terminal_shows_the_work_and_ctrl_c_cancels_it(lab, tmp_path, flags, words):
    arguments = ["send", lab, "never", "--skill", "gated", "--context-id", tmp_path.name, *flags]
    with on_a_terminal(*arguments) as (process, see, _):
        see(words)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert [each.state for each in discover(lab).list(context_id=tmp_path.name)] == ["canceled"]
