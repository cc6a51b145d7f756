"""What a real browser lets the page of another site do with an agent."""

import sys

import pytest

from support.servers import LAB, Process, answers, free_port

pytestmark = pytest.mark.external
FETCH = """([url, options]) => fetch(url, options).then(reply => reply.json(), () => "blocked")"""


@pytest.fixture(params=["whole", "core"])
def agent_url(request, lab, tmp_path):
    if request.param == "whole":
        yield lab
        return
    port, file = free_port(), LAB.with_name("core_agent.py")
    command = [sys.executable, "-m", "flask", "--app", file, "run", "--port", port]
    with Process(tmp_path, command) as process:
        process.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        yield f"http://127.0.0.1:{port}"


def test_it_may_read_the_card_without_cookies_and_may_not_call(chromium, scripted, agent_url):
    card = f"{agent_url}/.well-known/agent-card.json"
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(scripted().url)
        for options in ({}, {"headers": {"A2A-Version": "1.0"}, "cache": "no-cache"}):
            assert page.evaluate(FETCH, [card, options])["skills"]
        assert page.evaluate(FETCH, [card, {"credentials": "include"}]) == "blocked"
        assert page.evaluate(FETCH, [agent_url, {"method": "POST", "body": "{}"}]) == "blocked"
