"""When the client picks A2A 0.3's HTTP+JSON, and how it reads other servers' replies in it."""

import gc
import json

import pytest

from flask_a2a import File, RemoteError, discover
from flask_a2a.client.errors import InvalidCall
from flask_a2a.client.shapes import reply_faults
from support.scripted import Raw
from support.servers import eventually

REST = {"version": "0.3", "binding": "HTTP+JSON"}


@pytest.fixture
def rest_only(scripted):
    """A server whose card, in 0.3's words, offers HTTP+JSON alone."""

    def start(url=None, **replies):
        server = scripted(**replies)
        del server.card["supportedInterfaces"]
        server.card["url"] = url or server.url
        server.card.update(protocolVersion="0.3.0", preferredTransport="HTTP+JSON")
        return server

    return start


def paths_called(url, **options):
    urls = []
    agent = discover(url, on_request=lambda request: urls.append(request.url), **options)
    assert agent.send("hi").text == "hi"
    return [each.partition("/lab")[2] for each in urls[1:]]


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({}, ""),
        ({"version": "0.3"}, ""),
        ({"binding": "HTTP+JSON"}, "/message:send"),
        (REST, "/v1/message:send"),
    ],
)
def test_it_is_used_with_our_agents_only_when_asked_for(lab, options, path):
    assert paths_called(lab, **options) == [path]


@pytest.mark.parametrize("options", [{}, {"version": "0.3"}])
def test_it_is_used_when_a_card_offers_nothing_else(rest_only, lab, options):
    server = rest_only(lab)
    assert paths_called(server.url, **options) == ["/v1/message:send"]
    assert paths_called(server.url, version="0.3", binding="JSONRPC") == [""]
    server.card["additionalInterfaces"] = [{"url": lab, "transport": "JSONRPC"}]
    assert paths_called(server.url, **options) == [""]


def test_a_list_needs_1_0(lab):
    with pytest.raises(RemoteError, match=r"A2A 0\.3 has no method for ListTasks"):
        discover(lab, **REST).list()


def test_a_waiting_task_is_canceled_from_the_address_that_was_stored(agent_of, lab_agent, listen):
    url = listen(lab_agent(name="Lab"))
    parent = agent_of(lambda turn: discover(url, **REST).ask(turn, "Hello", skill="greet").text)
    asked = parent.send("hi")
    gc.collect()  # Now the agent that asked is gone, as it is in another process.
    parent.cancel(asked)
    eventually(lambda: discover(url).list(state="canceled"))


@pytest.mark.parametrize("times", ["once", "Twice"])
def test_files_are_encoded_as_the_callers_header_says(lab, times):
    contents = [b"\x00\xff", b"1234", b""]
    agent = discover(lab, **REST, headers={"x-file-base64": times})
    task = agent.send("hi", files=[File(each, "a") for each in contents], skill="mirror")
    for seen in task, discover(lab).get(task):
        assert [file.content for file in seen.files] == contents


def test_the_header_is_no_credential_and_may_go_to_another_origin(rest_only, lab):
    assert paths_called(rest_only(lab).url, headers={"X-File-Base64": "once"})


def test_without_the_header_no_file_is_sent(rest_only):
    server = rest_only()
    with pytest.raises(InvalidCall, match="X-File-Base64: twice"):
        discover(server.url).send("hi", files=[File(b"hello", "a.txt")])
    assert len(server.asked) == 1  # The card.
    with pytest.raises(InvalidCall, match="once or twice"):
        discover(server.url, headers={"X-File-Base64": "2"})


def test_without_the_header_a_replys_file_that_is_base64_still_is_an_error(rest_only):
    status = {"state": "TASK_STATE_COMPLETED"}
    artifact = {"artifactId": "a", "parts": [{"file": {"fileWithBytes": "MTIzNA=="}}]}
    server = rest_only(**{"/v1/tasks/t": {"id": "t", "status": status, "artifacts": [artifact]}})
    with pytest.raises(RemoteError, match=r"unclear.*X-File-Base64.*\(task t\)"):
        discover(server.url).get("t")
    for times, content in ("once", b"1234"), ("twice", b"\xd7m\xf8"):
        [file] = discover(server.url, headers={"X-File-Base64": times}).get("t").files
        assert file.content == content


def test_an_odd_piece_does_not_hide_the_answer(rest_only):
    parts = [{"text": "yes"}, {"data": {"data": {"state": "TASK_STATE_CANCELLED"}}}]
    parts += [{"file": {"file_with_bytes": "AP8=", "mime_type": "image/png"}}]
    status = {"state": 3, "update": {"role": 2, "content": [{"text": "Done."}]}}
    task = {"id": "t", "status": status, "history": [{}], "artifacts": [{"parts": parts}]}
    got = discover(rest_only(**{"/v1/tasks/t": task}).url).get("t")
    assert (got.state, got.text, got.message) == ("completed", "yes", "Done.")
    assert got.data == {"state": "TASK_STATE_CANCELLED"}
    assert [(file.content, file.media_type) for file in got.files] == [(b"\x00\xff", "image/png")]


@pytest.mark.parametrize(
    ("status", "body", "code", "words"),
    [
        (404, {"message": "Gone"}, -32001, "Error -32001: Gone"),
        (400, {"code": -32004, "message": "No"}, -32004, "Error -32004: No"),
        (500, {"message": "unknown exception"}, None, "HTTP 500 from .*: unknown exception"),
        (404, {"detail": "Not Found"}, None, "HTTP 404"),
    ],
)
def test_a_bare_error_keeps_its_words_and_gets_its_code(rest_only, status, body, code, words):
    server = rest_only(**{"/v1/tasks/t": Raw([json.dumps(body).encode()], status)})
    with pytest.raises(RemoteError, match=words) as raised:
        discover(server.url).get("t")
    assert raised.value.code == code


def test_check_holds_a_reply_to_the_proto():
    said = {"messageId": "m", "role": "ROLE_AGENT"}

    def faults(reply):
        return " ".join(reply_faults(reply, "0.3", is_0_3_rest=True))

    assert faults({"message": said | {"content": [{"text": "hi"}]}}) == ""
    assert 'lacks "content"' in faults({"message": said | {"parts": [{"text": "hi"}]}})
    assert "must be wrapped" in faults(said | {"content": [{"text": "hi"}]})
