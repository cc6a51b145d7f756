"""What the client makes of odd and broken replies."""

import json
import time

import pytest

from flask_a2a import A2AError, RemoteError, TimedOut, Unreachable, discover
from support.scripted import Raw, error, sse, streamed, task

SSE = {"Content-Type": "text/event-stream"}


def test_keep_alive_events_and_the_case_of_the_media_type_change_nothing(scripted):
    pieces = [b"event: ping\ndata: 12:00:00\n\n", *sse(task("COMPLETED", "yes")).pieces]
    stream = Raw(pieces, headers={"Content-Type": "Text/Event-Stream"})
    assert streamed(discover(scripted(SendStreamingMessage=stream).url)) == "yes"


@pytest.mark.parametrize("bytewise", [False, True], ids=["whole", "a byte at a time"])
@pytest.mark.parametrize("newline", ["\n", "\r", "\r\n"])
def test_every_spelling_of_sse_reads_alike(scripted, newline, bytewise):
    lines = []
    for result in task("WORKING", "世\u2028"), task("COMPLETED", "世\u2028界"):
        several = json.dumps({"result": result}, indent=1, ensure_ascii=False).split("\n")
        lines += [": a comment", "", "event: message", *(f"data:{each}" for each in several), ""]
    body = (newline.join(lines) + newline).encode()

    def pieces():
        for at in range(len(body)):
            time.sleep(0.0002)
            yield body[at : at + 1]

    server = scripted(SendStreamingMessage=Raw(pieces() if bytewise else [body], headers=SSE))
    assert [update.text for update in discover(server.url).stream("hi")] == ["世\u2028", "界"]


@pytest.mark.parametrize(
    "reply",
    [
        error(-32004, "Not today"),
        sse(error(-32004, "Not today")),
        sse(task("WORKING"), error(-32004, "Not today")),
        Raw([json.dumps(error(-32004, "Not today")).encode()], 500),
    ],
    ids=["json", "first event", "later event", "http 500"],
)
def test_an_error_in_reply_to_a_stream_raises_with_code_and_message(scripted, reply):
    with pytest.raises(RemoteError, match="Not today") as raised:
        streamed(discover(scripted(SendStreamingMessage=reply).url))
    assert raised.value.code == -32004


@pytest.mark.parametrize("ending", [b"", b'data: {"resu'], ids=["cleanly", "mid-event"])
@pytest.mark.parametrize("length", [{}, {"Content-Length": "9999"}], ids=["closed", "broken"])
def test_a_stream_that_ends_early_is_finished_by_polling(scripted, ending, length):
    polls = iter([task("WORKING", "A"), task("WORKING", "A", "B"), task("COMPLETED", "AB", "C")])
    stream = Raw([*sse(task("WORKING", "A")).pieces, ending], headers=SSE | length)
    server = scripted(SendStreamingMessage=stream, GetTask=lambda: next(polls)["task"])
    assert streamed(discover(server.url)) == "ABC"
    assert server.asked.count("SendStreamingMessage") == 1


def test_a_stream_that_ends_early_is_never_reported_as_done(scripted, clock):
    server = scripted(SendStreamingMessage=sse(task("WORKING", "A")), GetTask=Raw(status=None))
    with pytest.raises(Unreachable, match="task t-1"):
        streamed(discover(server.url), timeout=10)


def test_a_stream_that_opens_with_the_old_question_goes_on_to_the_answer(scripted):
    stream = sse(task("INPUT_REQUIRED", said="Who?"), task("COMPLETED", "yes"))
    assert streamed(discover(scripted(SendStreamingMessage=stream).url), task="t-1") == "yes"


@pytest.mark.parametrize(
    ("claims_to_stream", "first_tried"),
    [(False, []), (True, ["SendStreamingMessage", "message/stream"])],
)
def test_an_agent_that_cannot_stream_is_sent_to_and_polled(scripted, claims_to_stream, first_tried):
    server = scripted(SendMessage=task("SUBMITTED"), GetTask=task("COMPLETED", "yes")["task"])
    server.card["capabilities"] = {"streaming": True} if claims_to_stream else {}
    assert streamed(discover(server.url)) == "yes"
    assert server.asked[1:] == [*first_tried, "SendMessage", "GetTask"]


@pytest.mark.parametrize(
    "reply",
    [
        Raw(status=None),
        Raw([b"<html>Bad gateway</html>"], 502),
        Raw([b"<html>Welcome</html>"]),
        Raw([b'{"result": null}']),
        Raw([b'{"result": {"task": 3}}']),
        Raw([b"[]"]),
        Raw(headers=SSE),
        Raw(status=302, headers={"Location": "/elsewhere"}),
        Raw(status=307, headers={"Location": "http://["}),
        error(-32603, "Oops"),
    ],
)
@pytest.mark.parametrize("call", [lambda agent: agent.send("hi"), streamed], ids=["send", "stream"])
def test_a_send_that_may_have_arrived_raises_and_is_not_sent_again(scripted, reply, call):
    server = scripted(SendMessage=reply, SendStreamingMessage=reply)
    server.card |= {"url": server.url, "protocolVersion": "0.3.0"}
    with pytest.raises(A2AError):
        call(discover(server.url))
    assert len(server.asked) == 2


def drip():
    for _ in range(200):
        time.sleep(0.1)
        yield b": waiting\n\n"


def stall():
    time.sleep(20)
    yield b""


@pytest.mark.parametrize(
    "reply",
    [
        lambda: Raw(drip()),
        lambda: Raw(drip(), headers=SSE),
        lambda: Raw(stall(), headers=SSE),
        lambda: time.sleep(20) or Raw(status=None),
        task("WORKING"),
    ],
    ids=["dripping body", "dripping stream", "silent stream", "no reply", "endless polling"],
)
def test_a_timeout_is_one_deadline_for_the_whole_call(scripted, reply):
    agent = discover(scripted(SendStreamingMessage=reply, GetTask=task("WORKING")).url)
    started = time.monotonic()
    with pytest.raises(TimedOut):
        streamed(agent, timeout=0.25)
    assert time.monotonic() - started < 5
