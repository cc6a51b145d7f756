"""send, card and task, in a pipe."""

import json
from pathlib import Path

import pytest

from support.scripted import chunk, error, sse, status, task
from support.servers import free_port, skip_on_windows

SECRET = "a-long-enough-secret"


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--a2a-version", "0.1"]])
def test_a_pipe_gets_the_answer_alone(run, make_agent, listen, flags):
    app = make_agent()

    @app.skill
    def echo(turn):
        turn.progress("Listening")
        turn.sleep(0.05)
        return f"Echo: {turn.text}"

    done = run("send", listen(app), "-", *flags, input="\ufeffhi\r\n")
    assert (done.stdout, done.stderr, done.returncode) == ("Echo: hi\n", "", 0)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["fail", "--skill", "end"], 1, "the author's words"),
        (["reject", "--skill", "end", "--stream"], 1, "was rejected"),
        (["hi", "--skill", "fly"], 1, "-32602"),
        ([], 2, "Give TEXT"),
        (["--data", "{oops"], 2, "not JSON"),
        (["hi", "--a2a-version", "7"], 2, "1.0, 0.3, 0.1"),
        (["hi", "--header", "oops"], 2, "Name: value"),
        (["Hello", "--skill", "greet"], 6, "Who are you?"),
        (["Hello", "--skill", "greet", "--stream"], 6, "--task-id"),
    ],
)
def test_anything_but_an_answer_has_its_exit_code(run, lab, arguments, code, words):
    done = run("send", lab, *arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    ("seconds", "then"),
    # Only a long wait is sure to see the task begin, on a busy machine.
    [("0.1", ""), pytest.param("3", " (task t-1)", marks=pytest.mark.external)],
)
def test_a_timeout_exits_5(run, scripted, seconds, then):
    server = scripted(SendMessage=task("WORKING"), GetTask=task("WORKING"))
    done = run("send", server.url, "hi", "--timeout", seconds)
    assert (done.returncode, done.stdout) == (5, "")
    assert f"after {seconds} s (--timeout).{then}" in done.stderr


def test_an_agent_that_is_down_exits_3(run):
    done = run("card", f"127.0.0.1:{free_port()}")
    assert done.returncode == 3
    assert "Is the agent running?" in done.stderr


def test_curl_commands_work_when_pasted_and_hold_no_secret(run, lab_agent, listen):
    skip_on_windows("sh")
    url = listen(lab_agent(tokens=f"ada:{SECRET}"))
    assert run("send", url, "hi").returncode == 4
    text = 'it\'s $HOME `id` "é"\n\x9b'
    for flag, value, variable in [
        ("--bearer", SECRET, "TOKEN"),
        ("--api-key", SECRET, "API_KEY"),
        ("--header", f"X-API-Key: {SECRET}", "X_API_KEY"),
    ]:
        shown = run("send", url, text, "--curl", flag, value).stderr
        assert SECRET not in shown
        pasted = run(shown.splitlines()[-1], command=["sh", "-c"], **{variable: SECRET})
        [artifact] = json.loads(pasted.stdout)["result"]["task"]["artifacts"]
        assert artifact["parts"] == [{"text": text}]


def test_a_curl_command_with_a_large_body_works_too(run, lab):
    skip_on_windows("sh")
    shown = run("send", lab, "-", "--curl", input="x" * 200_000).stderr
    assert "x" * 200_000 in run(command=["sh"], input=shown).stdout


def test_data_alone_is_printed_as_json_and_the_status_goes_aside(run, scripted):
    server = scripted(SendMessage=task("COMPLETED", {"data": {"n": 1}}, said="Here it is"))
    done = run("send", server.url, "hi")
    assert (json.loads(done.stdout), done.stderr) == ({"n": 1}, "Here it is\n")


def test_json_output_is_the_whole_task(run, lab):
    done = run("send", lab, "--data", "[1]", "--skill", "mirror", "-o", "json")
    assert json.loads(done.stdout)["artifacts"][0]["parts"][1] == {"data": {"got": [1]}}


def test_files_get_safe_names_and_overwrite_nothing(run, scripted, tmp_path):
    skip_on_windows("links for an ordinary user")
    names = ["../../up.txt", "C:\\dir\\kept.txt", ".bashrc", "-rf", "..", "a\x1b\nb", "link"]
    files = [{"raw": "bmV3", "filename": name} for name in [*names, "世" * 300 + ".txt"]]
    Path("kept.txt").write_text("old")
    Path("link").symlink_to("target")
    assert run("send", scripted(SendMessage=task("COMPLETED", *files)).url, "hi").returncode == 0
    saved = {
        path.name for path in tmp_path.iterdir() if path.exists() and path.read_text() == "new"
    }
    safe = {"up.txt", "kept-2.txt", "bashrc", "rf", "file.bin", "a_b", "link-2"}
    assert saved == safe | {"世" * 56 + ".txt"}
    assert Path("kept.txt").read_text() == "old"


def test_control_characters_from_an_agent_are_spelled_out(run, scripted):
    words = "a\x1b]0;title\x07\x9b2J\rb"
    server = scripted(
        SendMessage=task("COMPLETED", words),
        SendStreamingMessage=sse(task("INPUT_REQUIRED", said=words)),
        GetTask=error(-32001, words),
    )
    server.card["name"] = words
    url = server.url
    for arguments in [
        ["send", url, "hi"],
        ["send", url, "hi", "--stream"],
        ["card", url],
        ["card", url, "-o", "json"],
        ["task", "get", url, "1"],
        ["check", url],
    ]:
        done = run(*arguments)
        shown = done.stdout + done.stderr
        assert "title" in shown
        assert not set(shown) & set("\x1b\x07\x9b\r")
    assert json.loads(run("card", url, "-o", "json").stdout)["name"] == words


def test_a_task_is_started_followed_listed_and_canceled(run, lab, tmp_path):
    def start(gate):
        flags = ["--skill", "gated", "--async", "--context-id", tmp_path.name]
        return run("send", lab, tmp_path / gate, *flags).stdout.strip()

    first, second = start("open"), start("shut")
    assert "working" in run("task", "get", lab, first).stderr
    Path("open").touch()
    assert run("task", "subscribe", lab, first).stdout == "AB\n"
    assert run("task", "get", lab, first).stdout == "AB\n"
    canceled = run("task", "cancel", lab, second)
    assert (canceled.returncode, canceled.stderr) == (0, f"Task {second} is canceled.\n")
    assert run("task", "cancel", lab, first).returncode == 1
    listed = run("task", "list", lab, "--context-id", tmp_path.name).stdout.splitlines()
    assert [line.split()[:2] for line in listed] == [[second, "canceled"], [first, "completed"]]


def test_card_shows_skills_their_fields_and_interfaces(run, site):
    shown = run("card", f"{site.url}/echo").stdout
    assert f"A2A 1.0 HTTP+JSON at {site.url}/echo" in shown
    assert "Example: hello a2a" in shown
    assert "Fields: amount (a number), rate (a number)" in run("card", f"{site.url}/loan").stdout


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--a2a-version", "0.1"], ["--curl"]])
def test_the_text_before_a_question_is_shown_with_it_once(run, scripted, flags):
    asked = task("INPUT_REQUIRED", "A: Ritz. B: Ibis.", said="Which?")
    stream = sse(task("WORKING"), chunk("A: Ritz. B: Ibis."), status("INPUT_REQUIRED", "Which?"))
    server = scripted(SendMessage=asked, SendStreamingMessage=stream, **{"tasks/send": asked})
    done = run("send", server.url, "hi", *flags)
    assert (done.stdout, done.returncode) == ("A: Ritz. B: Ibis.\n", 6)
    assert "Which?\nTo answer: " in done.stderr
