"""Connections are used again, at no risk to a send."""

import gc
import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flask_a2a import Unreachable, discover
from support.scripted import Raw, in_turn, task
from support.servers import eventually, skip_on_windows

DONE = task("COMPLETED", "yes")


@pytest.fixture
def server(scripted):
    server = scripted(SendMessage=DONE, GetTask=DONE)
    server.keeps_alive = True
    return server


def still_open(server):
    return [each for each in server.connections if each.fileno() != -1]


def test_one_connection_serves_the_card_and_many_calls(server):
    agent = discover(server.url)
    assert [agent.get(agent.send("hi")).text for _ in range(10)] == ["yes"] * 10
    assert len(server.connections) == 1


def test_a_connection_that_the_server_closed_fails_no_send(server):
    skip_on_windows("shutdown that wakes a thread which reads")
    agent = discover(server.url)
    server.connections[0].shutdown(socket.SHUT_RDWR)
    eventually(lambda: not still_open(server))
    assert agent.send("hi").text == "yes"
    assert server.asked.count("SendMessage") == 1


def test_a_send_that_is_lost_on_a_used_connection_is_not_repeated(server):
    server.replies["SendMessage"] = in_turn(Raw(status=None), DONE)
    with pytest.raises(Unreachable):
        discover(server.url).send("hi")
    assert (server.asked.count("SendMessage"), len(server.connections)) == (1, 1)


def test_a_connection_that_was_idle_for_long_is_closed_and_not_tried(server, monkeypatch):
    agent, later = discover(server.url), time.time() + 2
    monkeypatch.setattr(time, "time", lambda: later)
    assert agent.send("hi").text == "yes"
    assert len(server.connections) == 2
    eventually(lambda: still_open(server) == server.connections[1:])


def test_a_forked_process_does_not_use_its_parents_connection(server, monkeypatch):
    agent, child = discover(server.url), os.getpid() + 1
    monkeypatch.setattr(os, "getpid", lambda: child)
    agent.send("hi")
    assert len(server.connections) == 2


def test_a_cookie_is_not_sent_back(server):
    body = json.dumps({"result": DONE}).encode()
    headers = {"Set-Cookie": "user=ada", "Content-Length": len(body)}
    server.replies["SendMessage"] = Raw([body], headers=headers)
    agent = discover(server.url)
    assert agent.send("hi").text == agent.send("hi").text == "yes"
    assert [each["Cookie"] for each in server.headers] == [None] * 3


def test_no_socket_outlives_its_agent(server):
    gc.disable()
    try:
        for _ in range(5):
            discover(server.url).send("hi")
        eventually(lambda: not still_open(server), seconds=5)
    finally:
        gc.enable()


def test_threads_that_share_an_agent_each_get_their_own_answer(lab):
    agent, texts = discover(lab), [str(number) for number in range(60)]
    with ThreadPoolExecutor(12) as pool:
        assert [each.text for each in pool.map(agent.send, texts)] == texts
