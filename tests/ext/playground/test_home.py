"""What an agent's base URL gives to each kind of caller."""

import json
import subprocess

import pytest
import requests

from support import wire
from support.servers import ROOT, clean_environment, program

ECHO = ROOT / "agents" / "echo_agent.py"
BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}


@pytest.mark.parametrize(
    ("accept", "given"),
    [
        (BROWSER["Accept"], "text/html"),
        ("*/*", "text/plain"),
        ("", "text/plain"),
        ("application/json", "text/plain"),
        ("text/html;q=0, */*", "text/plain"),
    ],
)
def test_only_a_caller_that_prefers_html_gets_the_page(shared_client, accept, given):
    reply = shared_client().get("/", headers={"Accept": accept})
    assert (reply.status_code, reply.mimetype) == (200, given)
    assert "Accept" in reply.vary


def test_the_page_and_its_files_need_no_token_and_show_none(make_agent):
    client = make_agent(tokens="ann:opensesame").test_client()
    page = client.get("/", headers=BROWSER)
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "opensesame" not in page.text
    with client.get("/playground/main.js") as script:
        assert (script.status_code, script.mimetype) == (200, "text/javascript")


@pytest.mark.parametrize("name", ["agent.html", "missing.js", "../home.py", "..%2Fhome.py"])
def test_only_scripts_and_styles_are_served(shared_client, name):
    assert shared_client().get(f"/playground/{name}").status_code == 404


def test_a_setting_turns_off_the_page_its_files_and_the_index(serve):
    url = serve("echo", "countdown", A2A_PLAYGROUND="false").url
    for path in ("/", "/echo"):
        reply = requests.get(url + path, headers=BROWSER, timeout=30)
        assert reply.headers["Content-Type"].startswith("text/plain")
        assert "Echo Agent" in reply.text
    assert requests.get(f"{url}/echo/playground/main.js", timeout=30).status_code == 404


@pytest.mark.parametrize("version", wire.VERSIONS)
def test_the_command_shown_to_other_callers_works(shared_client, listen, version):
    program("curl")
    client = shared_client(ECHO, A2A_VERSIONS=version, A2A_TOKENS="ann:opensesame")
    url = listen(client.application)
    command = requests.get(url, timeout=30).text.splitlines()[-1]
    printed = subprocess.check_output(
        command, shell=True, env=clean_environment(TOKEN="opensesame")
    )
    assert wire.text(wire.unwrap(json.loads(printed)["result"])) == "Echo: hello a2a"
