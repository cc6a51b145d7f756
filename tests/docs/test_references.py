"""What the manual names is there: settings, messages and the targets of links."""

import re

import pytest

from flask_a2a.durable import notices
from flask_a2a.settings import Settings
from support.pages import PAGES, read_page
from support.servers import ROOT

SETTINGS = {f"A2A_{name.upper()}" for name in Settings.model_fields}


def quoted_messages(page):
    return re.findall(r"^\| (?:-?\d+ \| )?`([^`]+)` \|", page, re.M)


def test_the_settings_page_lists_each_setting_and_no_other():
    assert set(re.findall(r"`(A2A_\w+)`", read_page("settings"))) == SETTINGS


def test_no_page_names_a_setting_that_does_not_exist():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert set(re.findall(r"A2A_\w+", manual)) - SETTINGS == {"A2A_AGENT_URL"}  # The clients'.


def test_each_refusal_under_troubleshooting_is_in_the_source():
    quoted = quoted_messages(read_page("troubleshooting").split("## A request is refused")[1])
    files = [*ROOT.glob("common/**/*.py"), *ROOT.glob("agents/*.py")]
    source = re.sub(r'"\s+f?"', "", "".join(path.read_text("utf-8") for path in files))
    assert quoted
    assert [words for words in quoted if words not in source] == []


def test_troubleshooting_covers_each_notice_of_the_server():
    quoted = quoted_messages(read_page("troubleshooting"))
    said = [words for name, words in vars(notices).items() if name.isupper() and name[0] != "_"]
    assert [each for each in said if not any(words in each for words in quoted)] == []


def test_the_readme_lists_each_page():
    listed = re.findall(r"^\|.*\| \[.*\]\(docs/(\S+)\) \|", read_page("README"), re.M)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
