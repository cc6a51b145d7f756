"""What the client makes of odd and broken replies."""

import json
import threading
import time

import pytest

from flask_a2a import A2AError, RemoteError, Team, TimedOut, Unauthorized, Unreachable, discover
from support.scripted import CARD_PATH, Raw, error, message, sse, streamed, task
from support.servers import free_port

SSE = {"Content-Type": "text/event-stream"}


def test_the_new_card_name_is_tried_before_the_old(scripted):
    server = scripted()
    server.replies = {"/.well-known/agent.json": server.card}
    assert discover(server.url).name == "Scripted"
    assert server.asked == [CARD_PATH, "/.well-known/agent.json"]


def test_a_card_with_no_url_and_a_list_of_capabilities_is_usable(scripted):
    artifacts = [{"parts": [{"type": "text", "text": "yes"}]}]
    done = {"id": "1", "status": {"state": "completed"}, "artifacts": artifacts}
    card = {"name": "Loose", "capabilities": ["streaming"], "skills": [{"id": "a", "examples": 1}]}
    server = scripted(**{CARD_PATH: card, "tasks/send": done})
    assert streamed(discover(server.url)) == "yes"


@pytest.mark.parametrize("url", ["ws://127.0.0.1:1", "http://127.0.0.1:${PORT}", "//["])
def test_a_bad_address_in_the_card_is_the_agents_fault(scripted, url):
    server = scripted()
    server.card["supportedInterfaces"][0]["url"] = url
    with pytest.raises(RemoteError, match="agent gave an address that cannot be called"):
        discover(server.url).send("hi")


def test_a_dead_address_is_traced_to_the_card(scripted):
    server, dead = scripted(), f"http://127.0.0.1:{free_port()}"
    server.card["supportedInterfaces"][0]["url"] = dead
    with pytest.raises(Unreachable, match=f"{dead}.*in the card from {server.url}"):
        discover(server.url).send("hi")


def test_a_tenant_that_is_no_string_is_left_out(scripted):
    server = scripted(SendMessage=task("COMPLETED", "yes"))
    server.card["supportedInterfaces"][0]["tenant"] = {"id": 1}
    assert discover(server.url).send("hi").text == "yes"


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
    "result",
    [
        task("COMPLETED", "y", "es", said="Done"),
        task(said="yes"),
        task(history=[message("old"), message("hi") | {"role": "ROLE_USER"}, message("yes")]),
        {"message": message("yes")},
    ],
    ids=["artifact", "status", "history", "bare message"],
)
def test_the_answer_is_found_wherever_it_is(scripted, result):
    agent = discover(scripted(SendMessage=result, SendStreamingMessage=sse(result)).url)
    assert agent.send("hi").text == streamed(agent) == "yes"


def test_an_agent_that_only_claims_to_stream_is_sent_to(scripted):
    assert streamed(discover(scripted(SendMessage=task("COMPLETED", "yes")).url)) == "yes"


@pytest.mark.parametrize("reply", [error(-32000, "Bad key s3cret."), {"s3cret": 1}])
def test_an_error_holds_no_credentials_and_no_query(scripted, reply):
    server = scripted(SendMessage=reply)
    with pytest.raises(RemoteError, match="…") as raised:
        discover(server.url, bearer="s3cret").send("hi")
    with pytest.raises(RemoteError, match="/nobody") as not_found:
        discover(f"{server.url}/nobody?key=s3cret")
    assert "s3cret" not in repr(raised.value) + repr(not_found.value)


def test_an_agent_without_streaming_is_sent_to_and_polled(scripted):
    server = scripted(SendMessage=task("SUBMITTED"), GetTask=task("COMPLETED", "yes")["task"])
    server.card["capabilities"] = {}
    assert streamed(discover(server.url)) == "yes"
    assert server.asked[1:] == ["SendMessage", "GetTask"]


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


@pytest.mark.parametrize(
    "secret", [{"bearer": "s"}, {"api_key": "s"}, {"headers": {"Key": "s"}}, {"auth": ("a", "s")}]
)
@pytest.mark.parametrize("pointer", ["card", "card redirect", "call redirect"])
def test_credentials_never_go_to_another_origin(scripted, secret, pointer):
    first, other = scripted(), scripted(SendMessage=task("COMPLETED", "yes"))
    first.replies |= {
        "card": {CARD_PATH: other.card},
        "card redirect": {CARD_PATH: Raw(status=302, headers={"Location": other.url + CARD_PATH})},
        "call redirect": {"SendMessage": Raw(status=307, headers={"Location": other.url})},
    }[pointer]
    with pytest.raises(Unauthorized, match=f"another origin.*{other.url}"):
        discover(first.url, **secret).send("hi")
    assert other.asked == []
    assert discover(first.url).send("hi").text == "yes"


def test_an_api_key_goes_in_the_header_that_the_card_names(scripted):
    server = scripted(SendMessage=task())
    scheme = {"apiKeySecurityScheme": {"location": "header", "name": "Their-Key"}}
    server.card["securitySchemes"] = {"key": scheme}
    discover(server.url, api_key="s").send("hi")
    assert server.headers[-1]["Their-Key"] == "s"


def test_a_broadcast_is_parallel_and_outlives_a_dead_agent(scripted, site):
    together = threading.Barrier(2, timeout=20)

    def once_both_are_asked():
        together.wait()
        return task("COMPLETED", "yes")

    dead, *alive = [scripted(SendMessage=once_both_are_asked) for _ in range(3)]
    team = Team()
    for url in dead.url, *(each.url for each in alive), f"{site.url}/echo":
        team.discover(url)
    dead.stop()
    outcomes = team.broadcast("sum", "1 2")
    assert isinstance(outcomes.pop(dead.url), Unreachable)
    assert {url: each.text for url, each in outcomes.items()} == {each.url: "yes" for each in alive}


def test_delegate_finds_the_agent_and_passes_metadata(site, lab):
    team = Team()
    for url in f"{site.url}/echo", lab, f"{lab}/":
        team.discover(url)
    assert [agent.name for agent in team.agents] == ["Echo Agent", "Lab Agent"]
    task = team.delegate("describe", "hi", metadata={"priority": 1}, timeout=30)
    assert task.data["metadata"] == {"priority": 1, "skillId": "describe"}
    with pytest.raises(A2AError, match=r"No discovered agent has the skill 'fly'.*echo"):
        team.delegate("fly", "hi")
