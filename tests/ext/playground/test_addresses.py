"""The playground works at whatever address the browser reaches it by."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.servers import Process, answers, free_port
from support.services import Nginx

pytestmark = pytest.mark.external


def try_echo(playground, base_url):
    """Sends the example, and checks that nothing was asked of any other address."""
    asked = []
    playground.page.on("request", lambda request: asked.append(request.url))
    for slash in ("", "/"):
        playground.open(base_url + slash)
        playground.page.locator(".examples").get_by_text("hello a2a").click()
        expect(playground.answer).to_have_text("Echo: hello a2a")
    assert {url[: len(base_url)] for url in asked} == {base_url}
    assert "Echo: hello a2a" in playground.run_curl()


def test_it_works_as_localhost_although_the_card_names_another_address(playground, serve):
    port = free_port()
    serve("echo", "--port", port, A2A_PUBLIC_URL=f"http://127.0.0.1:{port}/elsewhere")
    try_echo(playground, f"http://localhost:{port}")


def test_the_index_leads_to_each_agent_and_back(playground, serve):
    url, page = serve("echo", "countdown").url, playground.page
    page.goto(url)
    page.get_by_role("link", name="Countdown Agent").click()
    playground.send("0")
    expect(playground.answer).to_have_text("Liftoff!")
    page.get_by_role("link", name="All agents").click()
    expect(page.get_by_role("link")).to_have_text(["Echo Agent", "Countdown Agent"])
    try_echo(playground, f"{url}/echo")


@pytest.mark.parametrize("setting", ["A2A_PUBLIC_URL", "A2A_TRUST_PROXY"])
@pytest.mark.parametrize("agents", [["echo"], ["echo", "countdown"]], ids=["one", "several"])
def test_it_works_under_a_proxys_prefix(playground, serve, setting, agents):
    port = free_port()
    public = f"http://127.0.0.1:{port}/team/agents"
    server = serve(*agents, **{setting: public if setting == "A2A_PUBLIC_URL" else "true"})
    site = f"""server {{
        listen 127.0.0.1:{port};
        location /team/agents {{
            rewrite ^/team/agents/?(.*) /$1 break;
            proxy_pass {server.url};
            proxy_set_header X-Forwarded-Host $http_host;
            proxy_set_header X-Forwarded-Prefix /team/agents;
        }}
    }}"""
    playground.expected_errors.append("403")  # Behind a proxy it is a stranger, and gets no list.
    with Nginx(site, port), playground.page:  # The page closes before its server.
        if len(agents) > 1:
            playground.page.goto(public)
            playground.page.get_by_role("link", name="Echo Agent").click()
            expect(playground.box).to_be_visible()
            public += "/echo"
        try_echo(playground, public)


@pytest.mark.parametrize("versions", ["1.0", "0.3,0.1", "0.1"])
def test_the_switch_offers_only_the_versions_that_are_served(playground, serve, versions):
    try_echo(playground, serve("echo", A2A_VERSIONS=versions).url)
    switch = playground.page.get_by_role("group", name="A2A version")
    expect(switch.get_by_role("button")).to_have_text(versions.split(","))
    playground.press("Start over")
    playground.rows.last.click()  # The list needs no particular version.
    expect(playground.answer).to_have_text("Echo: hello a2a")


def test_it_works_in_a_host_app_with_that_apps_login(playground, tmp_path):
    port = free_port()
    host = Path(__file__).with_name("host_app.py")
    with Process(tmp_path, [sys.executable, host, port]) as server, playground.page:
        server.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        playground.page.goto(f"http://127.0.0.1:{port}/login")
        playground.open(f"http://127.0.0.1:{port}/agents/support")
        playground.send("my orders")
        expect(playground.task.locator("strong")).to_have_text("ann")
        playground.page.reload()
        playground.rows.get_by_text("my orders").click()
        expect(playground.task.locator("strong")).to_have_text("ann")
