"""The manual's commands and programs do what it shows."""

import re
import runpy
from pathlib import Path

import pytest

from flask_a2a import discover
from flask_a2a.testing import connect
from support.model_server import ModelServer, delta, events, says
from support.pages import BLOCK, PAGES, Reader, example, read_page
from support.servers import ROOT, program, slow

STARTS_FROM_A_CLONE = ["README", "tutorial"]
FOLLOWED = [*STARTS_FROM_A_CLONE, "protocol", "recipes", "client", "security", "command"]


def tutorials_model(server):
    """Its numbers come from the conversation and from the tool, so both must really reach it."""
    *earlier, last = server.requests[-1]["messages"]
    if last["role"] == "tool":
        return says("Each of you pays ", f"{last['content']}.")
    asked = " ".join(each["content"] for each in [*earlier, last] if each["role"] == "user")
    total, *_, people = re.findall(r"\d+", asked)
    function = {"name": "split_bill", "arguments": f'{{"total": {total}, "people": {people}}}'}
    call = {"index": 0, "id": "call-1", "function": function}
    calling = {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}
    return events(calling, delta(None, "tool_calls"))


def agent_in(title):
    Path(title).write_text(example(title), "utf-8")
    return connect(runpy.run_path(title)["app"])


@pytest.mark.parametrize("name", [FOLLOWED[0], *slow(*FOLLOWED[1:])])
def test_following_a_page_gives_the_replies_that_it_shows(tmp_path, name):
    program("curl")
    page = read_page(name)
    with ModelServer() as model, Reader(tmp_path, {"11434": str(model.server_port)}) as reader:
        model.answer = lambda prompt: tutorials_model(model)
        if name not in STARTS_FROM_A_CLONE:
            reader.terminal.run(". .venv/bin/activate")
        assert reader.follow(page) == len(re.findall(r"```\n```(json|text)", page)) > 0


@pytest.mark.parametrize(
    "page",
    [
        "```sh\necho yes\n```\n```text\nno\n```\n",
        "```sh\necho not shown >&2\n```\n",
        "```sh\nfalse\ntrue\n```\n",
        '```sh\necho "The task is $TASK"\n```\n```text\nThe task is …\n```\n',
        "```sh\necho [1, 2, 3]\n```\n```json\n[1, …, 4]\n```\n",
    ],
)
def test_a_page_that_misleads_its_reader_is_caught(tmp_path, page):
    with Reader(tmp_path) as reader, pytest.raises(AssertionError, match="printed"):
        reader.follow(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_or_program_is_left_without_a_test(page):
    """A page is followed, or a test names the file. Any other block says why it is left out."""
    tests = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/*.py"))
    blocks = list(BLOCK.finditer(page.read_text("utf-8")))
    commands = [block[4] for block in blocks if block[2] == "sh" and not block[1]]
    run = "".join(commands) if page.stem in FOLLOWED else ""
    for block in blocks:
        if block[3] or block[2] == "python":
            assert block[3].removesuffix(".py") in run or f'"{block[3]}"' in tests
    # test_containers.py has the one that builds a wheel.
    assert [each for each in commands if each not in run and "pip wheel" not in each] == []


def test_the_readme_shows_the_real_echo_agent():
    assert example("echo_agent.py") in (ROOT / "agents" / "echo_agent.py").read_text("utf-8")


def test_the_tea_agent_asks_and_remembers():
    with agent_in("tea_agent.py") as agent:
        assert agent.send("iced", task=agent.send("green tea")).text == "One iced green tea."


def test_the_tutorials_step_runs_once_whatever_the_answer(capsys):
    with agent_in("seating_agent.py") as agent:
        assert agent.send("no", task=agent.send("20:00")).state == "rejected"
    assert capsys.readouterr().out == "Holding a table\n"


def test_the_office_agent_translates_and_reads(model_server, monkeypatch):
    answers = {"Hello": "Bonjour", "A7, 12.50 in all": '{"number": "A7", "total": 12.5}'}
    model_server.answer = lambda prompt: says(answers[prompt])
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    with agent_in("office_agent.py") as agent:
        assert agent.send("Hello").text == "Bonjour"
        read = agent.send("A7, 12.50 in all", skill="read")
        assert read.data == {"number": "A7", "total": "12.5"}


def test_each_example_of_a_bundled_agent_gets_the_answer_that_is_shown(site):
    row = r"^\| (\w+) \| \d+ \| `\w+` \| `(.*)` \| `(.*)` \|$"
    examples = re.findall(row, read_page("agents"), re.M)
    assert len(examples) == 8
    for name, sent, answer in examples:
        assert answer in discover(f"{site.url}/{name}").send(sent.replace("`<br>`", "\n")).text
