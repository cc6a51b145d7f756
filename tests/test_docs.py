"""The docs say what the product does."""

import re

import pytest

from agent_tests.model_server import ModelServer
from flask_a2a.settings import Settings
from support.pages import Reader, matches
from support.servers import ROOT, program

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README", "docs/tutorial", "docs/recipes", "docs/protocol"])
def test_following_a_page_gives_the_replies_that_it_shows(tmp_path, page):
    program("curl")
    compared = 0
    with ModelServer() as model, Reader(tmp_path, {"11434": str(model.server_port)}) as reader:
        for block, shown, output in reader.follow((ROOT / f"{page}.md").read_text()):
            if shown:
                assert matches(shown[4], output), f"{block[4]}\nprinted\n{output}"
                compared += 1
            elif "the sea" in block[4]:
                assert "summary." in output and "TASK_STATE_COMPLETED" in output
    assert (
        compared == len(re.findall(r"```\n```(json|text)", (ROOT / f"{page}.md").read_text())) > 0
    )


def test_the_readme_shows_the_real_echo_agent():
    source = (ROOT / "agents" / "echo_agent.py").read_text()
    assert source[source.index("from flask_a2a") :] in (ROOT / "README.md").read_text()


def test_the_settings_page_lists_each_setting_and_no_other():
    documented = set(re.findall(r"`(A2A_\w+)`", (ROOT / "docs" / "settings.md").read_text()))
    assert documented == {f"A2A_{name.upper()}" for name in Settings.model_fields}


def test_each_refusal_under_troubleshooting_is_in_the_source():
    page = (ROOT / "docs" / "troubleshooting.md").read_text().split("## A request is refused")[1]
    files = [*ROOT.glob("common/**/*.py"), *ROOT.glob("agents/*.py")]
    source = re.sub(r'"\s+f?"', "", "".join(path.read_text() for path in files))
    quoted = re.findall(r"^\| (?:-?\d+ \| )?`([^`]+)` \|", page, re.M)
    assert quoted
    assert [words for words in quoted if words not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
