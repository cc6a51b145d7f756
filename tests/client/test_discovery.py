"""Finding a card, and reading what it says."""

import json
import time

import pytest

from flask_a2a import A2AError, RemoteError, Unauthorized, Unreachable, discover
from support.scripted import CARD_PATH, Raw, error, sse, streamed, task
from support.servers import free_port

OLDER_ANSWER = {"kind": "message", "role": "agent", "parts": [{"kind": "text", "text": "yes"}]}
LOAN = {
    "type": "object",
    "$defs": {
        "Plan": {"enum": ["fixed", "tracker"], "type": "string"},
        "Person": {"type": "object", "properties": {"name": {}, "age": {}}},
        "Loop": {"anyOf": [{"$ref": "#/$defs/Loop"}]},
    },
    "properties": {
        "amount": {"anyOf": [{"type": "number"}, {"type": "string"}], "description": "In\neuros."},
        "years": {"type": "integer", "default": 30},
        "plan": {"$ref": "#/$defs/Plan", "default": "fixed"},
        "start": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
        "borrowers": {"type": "array", "items": {"$ref": "#/$defs/Person"}},
        "loop": {"$ref": "#/$defs/Loop"},
        "note": True,
    },
    "required": ["amount", "borrowers"],
}


def with_schemas(server, params):
    extensions = [{"uri": "urn:other"}, {"uri": "urn:flask-a2a:skill-schemas:1", "params": params}]
    server.card["capabilities"]["extensions"] = extensions
    return server


@pytest.mark.parametrize(
    "address",
    [
        "http://127.0.0.1:{}/echo",
        "http://127.0.0.1:{}/echo/",
        "http://127.0.0.1:{}/echo/.well-known/agent-card.json",
        "http://127.0.0.1:{}/echo/.well-known/agent.json",
        "localhost:{}/echo",
        " HTTP://localhost:{}/echo#top\n",
    ],
)
def test_an_address_as_people_type_it_finds_the_card(site, address):
    agent = discover(address.format(site.url.rpartition(":")[2]))
    assert agent.send("hi").text == "Echo: hi"


def test_the_root_of_several_agents_names_their_urls(site):
    with pytest.raises(RemoteError, match=f"{site.url}/echo"):
        discover(site.url)


def test_an_unknown_binding_is_refused_with_the_known_ones(lab):
    with pytest.raises(A2AError, match=r"JSONRPC or HTTP\+JSON"):
        discover(lab, binding="rest")


def test_the_new_card_name_is_tried_before_the_old(scripted):
    server = scripted()
    server.replies = {"/.well-known/agent.json": server.card}
    assert discover(server.url).name == "Scripted"
    assert server.asked == [CARD_PATH, "/.well-known/agent.json"]


@pytest.mark.parametrize("served", ["1.0", "0.3"])
@pytest.mark.parametrize("version", [None, "0.3"])
def test_the_card_is_asked_for_in_a_version_that_the_server_takes(scripted, served, version):
    server, refusal = scripted(), Raw([json.dumps(error(-32009, "No")).encode()], 400)
    server.replies[CARD_PATH] = lambda: (
        server.card if server.headers[-1]["A2A-Version"] == served else refusal
    )
    assert discover(server.url, version=version).name == "Scripted"
    assert server.headers[0]["A2A-Version"] == (version or "1.0")


@pytest.mark.parametrize("path", ["/agentCard/v1.0", "/a2a/v1/card", "/card/", "/card?key=1"])
@pytest.mark.parametrize("elsewhere", [404, 400, 401])
def test_a_card_is_found_at_its_own_url(scripted, path, elsewhere):
    server = scripted(SendMessage=task("COMPLETED", "yes"))
    server.replies |= {path: server.card, path.rstrip("/") + CARD_PATH: Raw(status=elsewhere)}
    assert discover(server.url + path).send("hi").text == "yes"


@pytest.mark.parametrize("page", [{"name": "A shop"}, sse({"name": "A stream", "skills": []})])
def test_another_page_at_the_address_is_no_card(scripted, page):
    with pytest.raises(RemoteError, match="Found no agent card"):
        discover(scripted(**{"/shop": page}).url + "/shop")


def test_a_card_that_wants_credentials_says_so(scripted):
    with pytest.raises(Unauthorized):
        discover(scripted(**{CARD_PATH: Raw(status=401)}).url)


def test_a_wrong_address_fails_at_once(scripted):
    started = time.monotonic()
    for url in f"127.0.0.1:{free_port()}", scripted().url.replace("http:", "https:"):
        with pytest.raises(Unreachable):
            discover(url)
    assert time.monotonic() - started < 10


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


def test_a_card_with_no_url_and_a_list_of_capabilities_is_usable(scripted):
    artifacts = [{"parts": [{"type": "text", "text": "yes"}]}]
    done = {"id": "1", "status": {"state": "completed"}, "artifacts": artifacts}
    card = {"name": "Loose", "capabilities": ["streaming"], "skills": [{"id": "a", "examples": 1}]}
    server = scripted(**{CARD_PATH: card, "tasks/send": done})
    assert streamed(discover(server.url)) == "yes"


def test_a_tenant_that_is_no_string_is_left_out(scripted):
    server = scripted(SendMessage=task("COMPLETED", "yes"))
    server.card["supportedInterfaces"][0]["tenant"] = {"id": 1}
    assert discover(server.url).send("hi").text == "yes"


def test_a_card_in_snake_case_is_read(scripted):
    server, rest = scripted(), scripted(**{"/tasks/t-1": task("COMPLETED", "yes")["task"]})
    del server.card["supportedInterfaces"]
    server.card["supported_interfaces"] = [
        {"url": rest.url, "protocol_binding": "HTTP+JSON", "protocol_version": "1.0"}
    ]
    assert discover(server.url).get("t-1").text == "yes"


def test_a_server_that_is_older_than_its_card_is_called_in_its_own_version(scripted):
    server = scripted(**{"message/send": OLDER_ANSWER, "message/stream": sse(OLDER_ANSWER)})
    agent = discover(server.url)
    assert agent.send("hi").text == streamed(agent) == "yes"
    assert server.asked[1:] == ["SendMessage", "message/send", "message/stream"]
    with pytest.raises(RemoteError, match="No such method"):
        discover(server.url, version="1.0").send("hi")


def test_a_server_that_is_newer_than_its_card_is_called_in_its_own_version(scripted):
    server = scripted(SendMessage=task("COMPLETED", "yes"))
    server.card["supportedInterfaces"][0]["protocolVersion"] = "0.3"
    assert discover(server.url).send("hi").text == "yes"


@pytest.mark.parametrize("reply", [error(-32602, "Bad params"), Raw([b"Oops"], 500)])
def test_a_vague_refusal_of_a_first_send_names_the_older_version(scripted, reply):
    server = scripted(SendMessage=reply)
    with pytest.raises(RemoteError, match=r"--a2a-version 0\.3"):
        discover(server.url).send("hi")
    assert server.asked[1:] == ["SendMessage"]


def test_a_refusal_in_the_manner_of_1_0_names_no_other_version(lab):
    with pytest.raises(RemoteError) as raised:
        discover(lab).send("hi", skill="fly")
    assert "--a2a-version" not in str(raised.value)


@pytest.mark.parametrize(
    ("params", "schemas"),
    [
        ({"sum": {"input": LOAN, "output": {"type": "number"}}}, (LOAN, {"type": "number"})),
        ({"sum": {"output": LOAN}}, (None, LOAN)),
        ({"other": {"input": LOAN}}, (None, None)),
        ({"sum": {"input": "text"}}, (None, None)),
        ([], (None, None)),
    ],
)
def test_a_skill_has_the_schemas_that_the_card_gives_it(scripted, params, schemas):
    [skill] = discover(with_schemas(scripted(), params).url).skills
    assert (skill.input_schema, skill.output_schema) == schemas
