"""Two nodes behind real nginx, under a path prefix, configured as docs/deployment.md says."""

import asyncio
import re
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import requests
import simple_websocket
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest, TaskState

from support.deployments import deploy
from support.servers import LAB, Server, eventually, free_port
from support.services import Nginx, documented_site
from support.wire import Caller, state, text

pytestmark = pytest.mark.external

ALICE = {"Authorization": "Bearer alices-secret"}
READ_TIMEOUT = 6


@pytest.fixture(scope="module", params=["A2A_PUBLIC_URL", "A2A_TRUST_PROXY"])
def lab(request, tmp_path_factory):
    port = free_port()
    url = f"http://127.0.0.1:{port}/lab"
    settings = {request.param: url if "URL" in request.param else "true"}
    folder = tmp_path_factory.mktemp("lab")
    with deploy("postgresql", folder, A2A_TOKENS="alice:alices-secret", **settings) as lab:
        site = documented_site(url, lab.urls)
        with Nginx(re.sub(r"(?<=proxy_read_timeout )\d+", str(READ_TIMEOUT), site), port):
            lab.public_url = url
            yield lab


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_the_official_client_discovers_the_agent_and_gets_events_as_they_are_made(lab, binding):
    gate = lab.folder / str(uuid.uuid4())
    message = Message(message_id="1", role=Role.ROLE_USER, parts=[Part(text=gate.name)])
    message.metadata["skillId"] = "gated"

    async def stream():
        chunks = []
        async with httpx.AsyncClient(headers=ALICE, timeout=30) as http:
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=[binding])
            client = await create_client(lab.public_url, config)
            async for event in client.send_message(SendMessageRequest(message=message)):
                chunks += [part.text for part in event.artifact_update.artifact.parts]
                if chunks:  # The skill goes on only once its first chunk has come through.
                    gate.touch()
        return chunks, event.status_update.status.state

    ended = asyncio.run(asyncio.wait_for(stream(), 60))
    assert ended == (["A", "B", ""], TaskState.TASK_STATE_COMPLETED)


def test_the_card_names_the_public_address_whatever_a_caller_claims(lab):
    claims = {"X-Forwarded-Host": "other.example", "X-Forwarded-Prefix": "/other"}
    card = requests.get(f"{lab.public_url}/.well-known/agent-card.json", headers=claims).json()
    assert card["url"] == lab.public_url


def test_both_nodes_serve_and_the_base_url_never_redirects(lab):
    own_page = ALICE | {"Origin": lab.public_url.removesuffix("/lab")}
    ids = []
    for url in [lab.public_url, f"{lab.public_url}/"] * 2:
        caller = Caller(url, headers=own_page)
        reply = caller.post("send", caller.params("hi"), allow_redirects=False)
        ids.append(reply.json()["result"]["task"]["id"])
    assert all(any(task_id in node.log for task_id in ids) for node in lab.servers)


def test_a_stream_that_is_quiet_for_longer_than_nginx_waits_stays_open(lab):
    caller = Caller(lab.public_url, headers=ALICE)
    events = list(caller.stream(str(READ_TIMEOUT + 2), skill="blocking"))
    assert (text(events[-2]), state(events[-1])) == ("awake", "completed")


def test_the_websocket_passes_through(lab):
    url = f"{lab.public_url.replace('http', 'ws')}/api/v1/notifications"
    socket = simple_websocket.Client.connect(url, headers=ALICE)
    caller = Caller(lab.public_url, "0.1", ALICE)
    assert "mine" in eventually(lambda: caller.send("hi", task="mine") and socket.receive(1))
    socket.close()


@pytest.mark.parametrize("kind", ["postgresql", "postgresql-gevent"])
def test_no_send_is_lost_or_runs_twice_while_the_nodes_are_restarted_in_turn(kind, tmp_path):
    port = free_port()
    caller = Caller(f"http://127.0.0.1:{port}/lab")
    done = threading.Event()
    completed, failures = [], []

    def keep_sending(seconds):
        while not done.wait(0.01):
            reply = caller.post("send", caller.params(seconds, skill="blocking"))
            task = reply.json().get("result", {}).get("task", {}) if reply.ok else {}
            if state(task) == "completed":
                completed.append(task["id"])
            else:
                failures.append(reply.text)

    def restart(node):
        node.process.terminate()
        assert node.process.wait(40) == 0
        flags = [*lab.flags, "--port", node.url.rpartition(":")[2]]
        lab.servers.append(
            lab.stack.enter_context(Server(tmp_path, LAB, *flags, **lab.environment))
        )
        time.sleep(1)

    with (
        deploy(kind, tmp_path) as lab,
        Nginx(documented_site(caller.url, lab.urls), port),
        ThreadPoolExecutor(12) as pool,
    ):
        senders = [pool.submit(keep_sending, each) for each in ["0"] * 8 + ["0.3", "2"] * 2]
        try:
            eventually(lambda: len(completed) > 50)
            for turn in range(6):
                restart(lab.servers[turn])
        finally:
            done.set()
        for sender in senders:
            sender.result()

    print(f"{kind}: {len(completed)} completed, {len(failures)} failed")
    assert "Traceback" not in lab.log
    # The system may reset a connection that is made at the instant when a port closes. That send
    # is refused, and not run. A backlog that was left behind would fail several at each restart.
    assert len(failures) <= 1 and all("502" in each for each in failures), Counter(failures)
    assert Counter(lab.lines("runs.txt")) == dict.fromkeys(completed, 1)
    assert all("state=completed" in node.log for node in lab.servers)
