"""The first requests of a tutorial and of the README get their answers, also through nginx."""

import json
import subprocess
import sys

import pytest
import requests

from support.gunicorn import Gunicorn
from support.pages import BLOCK, read_page
from support.servers import ROOT, Process, answers, free_port, program, slow
from support.services import Nginx, bare_site
from support.wire import text

ECHO = ROOT / "agents" / "echo_agent.py"


@pytest.fixture(params=["script", "prefix", *slow("nginx")])
def url(request, tmp_path, serve):
    if request.param == "prefix":
        yield f"{serve('echo', 'math').url}/echo"
        return
    port = free_port()
    if request.param == "nginx":
        url = f"http://127.0.0.1:{port}"
        flags = ["--pythonpath", ECHO.parent, "echo_agent:app"]
        node = Gunicorn(tmp_path, *flags, A2A_PUBLIC_URL=url)
        with node, Nginx(bare_site(port, node.url), port):
            yield url
        return
    script = tmp_path / ECHO.name
    script.write_text(ECHO.read_text().replace("port=5000", f"port={port}"))
    with Process(tmp_path, [sys.executable, script]) as process:
        process.wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"))
        yield f"http://127.0.0.1:{port}"


def test_the_same_0_1_request_gets_the_tutorials_reply_twice_in_a_row(url):
    card = requests.get(f"{url}/.well-known/agent.json", timeout=30).json()
    assert (card["name"], card["url"], card["skills"][0]["id"]) == ("Echo Agent", url, "echo")
    for words in ("hello a2a", "hello a2a", "something else"):
        message = {"role": "user", "parts": [{"type": "text", "text": words}]}
        params = {"id": "task-001", "message": message}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tasks/send", "params": params}
        reply = requests.post(f"{card['url']}/tasks", json=call, allow_redirects=False, timeout=30)
        body = reply.json()
        task = body.pop("result")
        assert (reply.status_code, body) == (200, {"jsonrpc": "2.0", "id": 1})
        assert (task["id"], task["status"]["state"]) == ("task-001", "completed")
        parts = [artifact["parts"] for artifact in task["artifacts"]]
        assert parts == [[{"type": "text", "text": f"Echo: {words}"}]]


def test_the_readmes_curls_get_the_card_and_the_answer(url):
    program("curl")
    blocks = BLOCK.finditer(read_page("README"))
    [command] = [each[4] for each in blocks if each[4].startswith("curl")]
    shown = subprocess.check_output(command.replace("http://127.0.0.1:8000/echo", url), shell=True)
    card, reply = map(json.loads, shown.splitlines())
    assert (card["url"], text(reply["result"]["task"])) == (url, "Echo: hello a2a")
