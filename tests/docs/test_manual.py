"""The docs say what the product does."""

import re
import runpy

import pytest

from flask_a2a import discover
from flask_a2a.durable import notices
from flask_a2a.settings import Settings
from flask_a2a.testing import connect
from support.model_server import ModelServer, delta, events, says
from support.pages import BLOCK, PAGES, Reader
from support.servers import ROOT, program, slow


def tutorials_model(server):
    """Its numbers come from the conversation and from the tool, so both must really reach it."""
    *earlier, last = server.requests[-1]["messages"]
    if last["role"] == "tool":
        return says("Each of you pays ", f"{last['content']}.")
    if last["content"] == "the sea":
        return says("The sea rolls in, the sea rolls out,\n", "And never says what it's about.")
    asked = " ".join(each["content"] for each in [*earlier, last] if each["role"] == "user")
    total, *_, people = re.findall(r"\d+", asked)
    function = {"name": "split_bill", "arguments": f'{{"total": {total}, "people": {people}}}'}
    call = {"index": 0, "id": "call-1", "function": function}
    calling = {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}
    return events(calling, delta(None, "tool_calls"))


@pytest.mark.parametrize(
    "name", ["README", "docs/protocol", *slow("docs/tutorial", "docs/recipes")]
)
def test_following_a_page_gives_the_replies_that_it_shows(tmp_path, name):
    program("curl")
    page = (ROOT / f"{name}.md").read_text("utf-8")
    with ModelServer() as model, Reader(tmp_path, {"11434": str(model.server_port)}) as reader:
        model.answer = lambda prompt: tutorials_model(model)
        assert reader.follow(page) == len(re.findall(r"```\n```(json|text)", page)) > 0


@pytest.mark.parametrize(
    "page",
    [
        "```sh\necho yes\n```\n```text\nno\n```\n",
        "```sh\necho not shown >&2\n```\n",
        "```sh\nfalse\ntrue\n```\n",
        '```sh\necho "The task is $TASK"\n```\n```text\nThe task is …\n```\n',
    ],
)
def test_a_page_that_misleads_its_reader_is_caught(tmp_path, page):
    with Reader(tmp_path) as reader, pytest.raises(AssertionError, match="printed"):
        reader.follow(page)


def test_the_readme_shows_the_real_echo_agent():
    source = (ROOT / "agents" / "echo_agent.py").read_text("utf-8")
    assert source[source.index("from flask_a2a") :] in (ROOT / "README.md").read_text("utf-8")


def test_the_readmes_typed_skill_works(tmp_path):
    blocks = BLOCK.finditer((ROOT / "README.md").read_text("utf-8"))
    (tmp_path / "tip.py").write_text(next(each[4] for each in blocks if each[3] == "tip_agent.py"))
    with connect(runpy.run_path("tip.py")["app"]) as agent:
        assert agent.send("40", task=agent.send("percent: 10")).text == "Leave 4.00."


def test_the_authoring_pages_skill_asks_and_remembers(tmp_path):
    blocks = BLOCK.finditer((ROOT / "docs" / "authoring.md").read_text("utf-8"))
    (tmp_path / "tea.py").write_text(next(each[4] for each in blocks if each[3] == "tea_agent.py"))
    with connect(runpy.run_path("tea.py")["app"]) as agent:
        assert agent.send("iced", task=agent.send("green tea")).text == "One iced green tea."


def test_the_journal_pages_skill_asks_and_pays(tmp_path):
    (tmp_path / "shop.py").write_text(
        next(BLOCK.finditer((ROOT / "docs/journal.md").read_text("utf-8")))[4]
    )
    with connect(runpy.run_path("shop.py")["app"]) as agent:
        assert agent.send("yes", task=agent.send("A1")).text == "Refunded A1."


def test_each_example_of_a_bundled_agent_gets_the_answer_that_is_shown(serve):
    row = r"^\| \[?(\w+)\S* \| \d+ \| `\w+` \| `(.*)` \| `(.*)` \|$"
    examples = re.findall(row, (ROOT / "docs" / "agents.md").read_text("utf-8"), re.M)
    assert len(examples) == 8
    url = serve().url
    for name, sent, answer in examples:
        assert answer in discover(f"{url}/{name}").send(sent.replace("`<br>`", "\n")).text


def test_the_settings_page_lists_each_setting_and_no_other():
    documented = set(re.findall(r"`(A2A_\w+)`", (ROOT / "docs" / "settings.md").read_text("utf-8")))
    assert documented == {f"A2A_{name.upper()}" for name in Settings.model_fields}


def test_each_refusal_under_troubleshooting_is_in_the_source():
    page = (
        (ROOT / "docs" / "troubleshooting.md")
        .read_text("utf-8")
        .split("## A request is refused")[1]
    )
    files = [*ROOT.glob("common/**/*.py"), *ROOT.glob("agents/*.py")]
    source = re.sub(r'"\s+f?"', "", "".join(path.read_text("utf-8") for path in files))
    quoted = re.findall(r"^\| (?:-?\d+ \| )?`([^`]+)` \|", page, re.M)
    assert quoted
    assert [words for words in quoted if words not in source] == []


def test_troubleshooting_covers_each_notice_of_the_server():
    quoted = re.findall(
        r"^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text("utf-8"), re.M
    )
    said = [words for name, words in vars(notices).items() if name.isupper() and name[0] != "_"]
    assert [each for each in said if not any(words in each for words in quoted)] == []


def test_no_command_has_a_variable_that_zsh_would_misread():
    """To zsh, the ":c" of "$TASK:cancel" is a modifier. "${TASK}:cancel" is safe."""
    commands = [each[4] for page in PAGES for each in BLOCK.finditer(page.read_text("utf-8"))]
    assert re.findall(r"\$[A-Z_]+:[a-zA-Z]", "".join(commands)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
