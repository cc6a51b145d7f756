"""The playground works at whatever address the browser reaches it by."""

import io
import sys
import wave
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.servers import Process, answers, free_port
from support.services import Nginx

pytestmark = pytest.mark.external
PASS_ON = "proxy_set_header Host $http_host; proxy_pass"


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


@pytest.fixture
def host(playground, tmp_path):
    """The host app's address. The browser has logged in there."""
    port = free_port()
    url, file = f"http://127.0.0.1:{port}", Path(__file__).with_name("host_app.py")
    with Process(tmp_path, [sys.executable, file, port]) as server, playground.page:
        server.wait_until(lambda: answers(url))
        playground.page.goto(f"{url}/login")
        yield url


@pytest.mark.parametrize("slash", ["", "/"])
def test_it_works_with_a_host_apps_login_and_talismans_policy(playground, host, slash):
    port = free_port()
    site = f"server {{ listen 127.0.0.1:{port}; location /team/ {{ {PASS_ON} {host}/; }} }}"
    with Nginx(site, port), playground.page:
        for url in (host, f"http://127.0.0.1:{port}/team"):
            playground.open(f"{url}/agents/support{slash}")
            playground.send("my orders")
            expect(playground.task.locator("strong")).to_have_text("ann")
            policy = playground.page.reload().headers["content-security-policy"]
            assert policy == "default-src 'self'; object-src 'none'"
            expect(playground.task.locator("strong")).to_have_text("ann")


def test_under_talismans_policy_a_picture_is_shown_and_a_sound_is_played(playground, host):
    playground.expected_errors += ["img-src", "media-src", "default-src 'self'"]
    playground.open(f"{host}/agents/support")
    png = playground.page.screenshot(clip={"x": 0, "y": 0, "width": 30, "height": 20})
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes([128]) * 8000 * 60)
    playground.attach("a.png", png, "image/png")
    playground.attach("a.wav", sound.getvalue(), "audio/wav")
    playground.send("my orders")
    result = playground.task.locator(".artifact")
    expect(result.get_by_role("img", name="a.png")).to_have_js_property("width", 30)
    for name in ("Play", "Stop", "Play"):
        result.get_by_role("button", name=name).click()
    saved = playground.download(result.get_by_role("button", name="Download").first)
    assert saved == ("a.png", png)
