"""A send whose reply is lost is sent again, but only if an Idempotency-Key makes that safe."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from flask_a2a import RemoteError, Unreachable, discover
from support.deployments import STORES, deploy
from support.servers import LAB, Server
from support.wire import VERSIONS


@contextmanager
def lossy_proxy(target, loses, status=None):
    """Passes each request on. If `loses()`, it then hangs up or answers with `status`."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, body=None):
            reply = requests.request(
                self.command, target + self.path, data=body, headers=self.headers
            )
            if body:
                keys.append(self.headers["Idempotency-Key"])
                if loses():
                    return status and self.send_error(status)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

        def do_POST(self):
            self.do_GET(self.rfile.read(int(self.headers["Content-Length"])))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}", keys
        proxy.shutdown()


def first_of_two():
    """Loses one reply, and lets the next through."""
    return iter([True, False] * 10).__next__


@pytest.fixture
def server(shared_client, listen):
    return listen(shared_client().application)


@pytest.mark.parametrize("status", [None, 502, 504])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_client_sends_again_when_a_reply_is_lost(server, version, status):
    with lossy_proxy(server, first_of_two(), status) as (url, keys):
        agent = discover(url, version=version)
        question = agent.send("Hello", skill="greet")
        *_, last = agent.stream("Ada", task=question)
    assert (last.task.state, last.task.text) == ("completed", "Hello, Ada")
    assert keys[0] == keys[1] != keys[2] == keys[3]
    assert None not in keys[:4]


@pytest.mark.parametrize("skill", ["direct", None])
def test_the_client_sends_once_if_the_skill_may_ignore_the_key(server, skill):
    with lossy_proxy(server, first_of_two()) as (url, keys), pytest.raises(Unreachable):
        discover(url).send("hi", skill=skill)
    assert keys == [None]


def test_the_client_sends_no_key_unless_the_card_lists_it(server):
    with lossy_proxy(server, first_of_two()) as (url, keys), pytest.raises(Unreachable):
        agent = discover(url)
        del agent.card["capabilities"]["extensions"]
        agent.send("hi", skill="repeat")
    assert keys == [None]


def test_the_client_gives_up_on_replies_that_never_come(server, monkeypatch):
    monkeypatch.setattr("flask_a2a.client.retrying.MAX_PAUSE", 0)
    with lossy_proxy(server, lambda: True, 502) as (url, keys), pytest.raises(RemoteError):
        discover(url).send("hi", skill="repeat")
    assert (len(keys), len(set(keys))) == (21, 1)


def test_a_lost_reply_is_reported_as_that_although_the_resends_find_nobody(
    server, closed_port, monkeypatch
):
    monkeypatch.setattr("flask_a2a.client.retrying.MAX_PAUSE", 0)

    def only_once(request):
        if keys:
            request.url = f"http://127.0.0.1:{closed_port}"

    with (
        lossy_proxy(server, lambda: True) as (url, keys),
        pytest.raises(Unreachable, match="may have taken the message") as caught,
    ):
        discover(url, on_request=only_once).send("hi", skill="repeat")
    assert (len(keys), caught.value.never_connected) == (1, False)


@pytest.mark.external
@pytest.mark.parametrize("kind", STORES)
def test_a_thousand_sends_run_once_each_though_one_reply_in_five_is_lost(kind, tmp_path):
    chance = random.Random(1).random
    with (
        deploy(kind, tmp_path, servers=0) as lab,
        Server(tmp_path, LAB, "--workers", "2", **lab.environment) as server,
        lossy_proxy(server.url, lambda: chance() < 0.2) as (url, keys),
        ThreadPoolExecutor(4) as pool,
    ):
        agent = discover(url)
        tasks = list(pool.map(lambda _: agent.send("0", skill="blocking"), range(1000)))
    print(f"{len(keys)} requests, {len(lab.lines('runs.txt'))} runs")
    assert {task.text for task in tasks} == {"awake"} and len(keys) > 1150
    assert sorted(lab.lines("runs.txt")) == sorted({task.id for task in tasks})
    assert len(lab.lines("runs.txt")) == 1000
