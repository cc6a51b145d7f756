"""A read is tried again, and a send never is."""

import json
import signal
import time
from email.utils import formatdate

import pytest

from flask_a2a import A2AError, RemoteError, Unreachable, discover
from support.scripted import CARD_PATH, Raw, chunk, error, in_turn, sse, streamed, task
from support.servers import LAB, free_port

DONE = task("COMPLETED", "AB")
INFO = {"reason": "OUTCOME_UNKNOWN", "metadata": {"taskId": "t-1"}}
OUTCOME_UNKNOWN = {"error": {"code": -32603, "message": "The store is down.", "data": [INFO]}}
OVER_REST = {"error": {"code": 424, "message": "The store is down.", "details": [INFO]}}
TROUBLES = {
    "503": Raw([json.dumps(error(-32000, "Busy")).encode()], 503),
    "429": Raw([b"Slow down"], 429, {"Retry-After": "soon"}),
    "502": Raw([b"<html>"], 502),
    "reset": Raw(status=None),
    "cut short": Raw([b"{"], headers={"Content-Length": "99"}),
}
READS = {
    "get": lambda agent: agent.get("t-1"),
    "list": lambda agent: agent.list()[0],
    "poll": lambda agent: list(agent.poll("t-1"))[-1].task,
    "subscribe": lambda agent: list(agent.subscribe("t-1"))[-1].task,
}


def troubled(scripted, trouble):
    return scripted(
        GetTask=in_turn(trouble, DONE),
        ListTasks=in_turn(trouble, {"tasks": [DONE["task"]]}),
        SubscribeToTask=trouble,
    )


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("read", READS)
def test_a_read_outlasts_passing_trouble(scripted, read, trouble):
    assert READS[read](discover(troubled(scripted, TROUBLES[trouble]).url)).text == "AB"


@pytest.mark.parametrize("trouble", TROUBLES)
def test_reading_the_card_outlasts_passing_trouble(scripted, trouble):
    server = scripted()
    server.replies[CARD_PATH] = in_turn(TROUBLES[trouble], server.card)
    assert discover(server.url).name == "Scripted"


def test_a_read_waits_as_long_as_it_is_asked_to(scripted):
    agent = discover(troubled(scripted, Raw(status=429, headers={"Retry-After": "1"})).url)
    started = time.monotonic()
    assert agent.get("t-1").text == "AB"
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize(
    "wait", ["3600", formatdate(time.time() + 7200, usegmt=True)], ids=["s", "date"]
)
@pytest.mark.parametrize("read", READS)
def test_a_wait_beyond_the_deadline_fails_at_once(scripted, read, wait):
    server = troubled(scripted, Raw(status=503, headers={"Retry-After": wait}))
    with pytest.raises(RemoteError, match="503"):
        READS[read](discover(server.url))
    assert len(server.asked) == 2


def test_trouble_that_lasts_is_raised_at_the_deadline(scripted, clock):
    server = scripted()
    agent = discover(server.url)
    server.stop()
    with pytest.raises(Unreachable, match="Nothing is listening") as raised:
        agent.get("t-1", timeout=10)
    assert raised.value.task_id == "t-1"
    assert 9 < clock.paused < 10


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("call", ["send", "stream", "cancel"])
def test_a_call_that_changes_something_is_made_once(scripted, call, trouble):
    methods = ["SendMessage", "SendStreamingMessage", "CancelTask"]
    server = scripted(**dict.fromkeys(methods, TROUBLES[trouble]))
    with pytest.raises(A2AError):
        list(getattr(discover(server.url), call)("t-1"))
    assert len(server.asked) == 2


@pytest.mark.parametrize("ending", [OUTCOME_UNKNOWN, OVER_REST])
def test_a_stream_that_the_server_gives_up_is_finished_by_polling(scripted, ending):
    server = scripted(
        SendStreamingMessage=sse(task("WORKING"), chunk("A"), ending),
        GetTask=in_turn(TROUBLES["reset"], task("WORKING", "A"), TROUBLES["503"], DONE),
    )
    assert streamed(discover(server.url)) == "AB"
    assert server.asked.count("SendStreamingMessage") == 1


@pytest.mark.parametrize("reply", [OUTCOME_UNKNOWN, Raw([json.dumps(OVER_REST).encode()], 424)])
def test_a_send_that_the_server_gives_up_is_finished_by_polling(scripted, reply):
    server = scripted(SendMessage=reply, GetTask=in_turn(task("WORKING"), DONE))
    assert discover(server.url).send("hi").text == "AB"
    assert server.asked[1:] == ["SendMessage", "GetTask", "GetTask"]


@pytest.mark.parametrize("then", [TROUBLES["503"], task("WORKING"), error(-32001, "Not found")])
def test_any_error_after_that_names_the_task(scripted, clock, then):
    agent = discover(scripted(SendMessage=OUTCOME_UNKNOWN, GetTask=then).url)
    with pytest.raises(A2AError) as raised:
        agent.send("hi", timeout=10)
    assert raised.value.task_id == "t-1"


@pytest.mark.external
def test_a_stream_outlives_a_restart_of_our_server(serve):
    port, settings = free_port(), {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_GRACE_SECONDS": 0}
    first = serve(LAB, "--port", port, **settings)
    agent = discover(first.url)
    agent.send("never", skill="gated", wait=False)
    queued = agent.stream("AB", skill="spell", timeout=60)
    assert next(queued).state == "submitted"
    first.process.send_signal(signal.SIGTERM)
    first.process.wait(30)
    serve(LAB, "--port", port, **settings)
    assert "".join(update.text for update in queued) == "AB"
