"""What a caller and an agent agree on: the card, the version and the extensions."""

import pytest

from support.replies import events_of, rpc, sending
from support.wire import METHODS, VERSIONS, text, unwrap

CARD = "/.well-known/agent-card.json"
SEND = dict(zip(VERSIONS, METHODS["send"], strict=True))
ADA = {"Authorization": "Bearer secret"}
OLDER = {"url", "protocolVersion", "preferredTransport", "security", "authentication"}
OLDER |= {"additionalInterfaces"}


def test_every_field_that_an_author_sets_is_on_the_card(make_agent):
    provider = {"organization": "Example", "url": "https://example.com"}
    app = make_agent(
        description="Draws.",
        version="2.1.0",
        provider=provider,
        documentation_url="https://example.com/docs",
        icon_url="https://example.com/icon.png",
        default_input_modes=["text/plain"],
        default_output_modes=["image/png"],
        card_fields={"x-team": "art"},
    )
    modes = {"input_modes": ["image/*"], "output_modes": ["image/svg+xml"]}
    app.skill(id="trace", examples=["a cat"], **modes)(lambda turn: "")
    card = app.test_client().get(CARD).json
    expected = {
        "description": "Draws.",
        "version": "2.1.0",
        "provider": provider,
        "documentationUrl": "https://example.com/docs",
        "iconUrl": "https://example.com/icon.png",
        "defaultInputModes": ["text/plain", "image/*"],
        "defaultOutputModes": ["image/png", "image/svg+xml"],
        "x-team": "art",
    }
    assert {name: card[name] for name in expected} == expected
    [skill] = card["skills"]
    listed = [skill[name] for name in ("examples", "inputModes", "outputModes")]
    assert listed == [["a cat"], ["image/*"], ["image/svg+xml"]]


def test_the_default_modes_cover_the_listed_skills_and_promise_nothing_for_another(make_agent):
    app, usual = make_agent(tokens="ada:secret"), ["text/plain", "application/json"]
    app.skill(id="talk")(lambda turn: "")
    app.skill(id="hear", input_modes=["audio/*"], output_modes=["audio/wav"], extended=True)(
        lambda turn: ""
    )
    client = app.test_client()
    card = client.get(CARD).json
    assert card["defaultInputModes"] == usual and "inputModes" not in card["skills"][0]

    for name in ("look", "trace"):
        app.skill(id=name, input_modes=["text/plain", "image/*"])(lambda turn: "")
    reply = client.get(CARD)
    assert reply.json["defaultInputModes"] == [*usual, "image/*"] and "audio" not in reply.text
    talk, look, _ = reply.json["skills"]
    assert (talk["inputModes"], look["inputModes"]) == (usual, ["text/plain", "image/*"])

    extended = client.get("/extendedAgentCard", headers=ADA).json
    assert extended["defaultInputModes"] == [*usual, "audio/*", "image/*"]
    assert extended["defaultOutputModes"] == [*usual, "audio/wav"]
    assert extended["skills"][0]["outputModes"] == usual
    assert client.get(CARD).json == reply.json


def test_one_card_spells_its_interfaces_and_credentials_for_every_version(lab_client):
    card = lab_client(A2A_TOKENS="ada:secret").get(CARD).json
    assert [tuple(each.values()) for each in card["supportedInterfaces"]] == [
        ("http://localhost", "JSONRPC", "1.0"),
        ("http://localhost", "HTTP+JSON", "1.0"),
        ("http://localhost", "JSONRPC", "0.3"),
        ("http://localhost", "HTTP+JSON", "0.3"),
    ]
    assert card["additionalInterfaces"] == [{"url": "http://localhost", "transport": "HTTP+JSON"}]
    assert (card["protocolVersion"], card["preferredTransport"]) == ("0.3.0", "JSONRPC")
    assert card["securitySchemes"]["bearer"] == {
        "httpAuthSecurityScheme": {"scheme": "bearer"},
        "type": "http",
        "scheme": "bearer",
    }
    assert card["securityRequirements"] == [
        {"schemes": {name: {}}} for name in ("bearer", "apiKey")
    ]
    assert card["security"] == [{"bearer": []}, {"apiKey": []}]
    assert card["authentication"] == {"schemes": ["bearer", "apiKey"]}


def test_a_card_is_cached_until_it_changes(client):
    first = client.get(CARD)
    assert first.cache_control.max_age == 60
    by_tag = {"If-None-Match": first.headers["ETag"]}
    by_time = {"If-Modified-Since": first.headers["Last-Modified"]}
    assert [client.get(CARD, headers=each).status_code for each in (by_tag, by_time)] == [304, 304]
    client.application.skill(id="new")(lambda turn: "")
    assert client.get(CARD, headers=by_tag | by_time).json["skills"][-1]["id"] == "new"


@pytest.fixture
def with_extended_card(make_agent):
    def make(**settings):
        app = make_agent(**settings)
        app.skill(id="public")(lambda turn: "")
        app.skill(id="private", extended=True)(lambda turn: "")
        return app.test_client()

    return make


def skill_ids(card):
    return [skill["id"] for skill in card["skills"]]


@pytest.mark.parametrize("method", ["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"])
def test_the_extended_card_needs_credentials_and_lists_more(with_extended_card, method):
    client = with_extended_card(tokens="ada:secret")
    public = client.get(CARD).json
    assert skill_ids(public) == ["public"]
    assert public["capabilities"]["extendedAgentCard"] is True
    assert public["supportsAuthenticatedExtendedCard"] is True
    assert rpc(client, method).status_code == 401
    extended = rpc(client, method, headers=ADA).json["result"]
    assert skill_ids(extended) == ["public", "private"]
    assert ("url" in extended) == ("/" in method)


def test_a_1_0_caller_gets_the_extended_card_of_a_1_0_agent(with_extended_card):
    merged, strict = (
        with_extended_card(tokens="ada:secret", versions=versions)
        .get("/extendedAgentCard", headers=ADA)
        .json
        for versions in ("1.0,0.3", "1.0")
    )
    assert merged.pop("supportedInterfaces")[:2] == strict.pop("supportedInterfaces")
    assert merged == strict


def test_an_open_agent_has_no_authenticated_card_for_0_3(with_extended_card):
    client = with_extended_card()
    assert client.get(CARD).json["supportsAuthenticatedExtendedCard"] is False
    assert rpc(client, "agent/getAuthenticatedExtendedCard").json["error"]["code"] == -32007
    assert skill_ids(client.get("/extendedAgentCard").json) == ["public", "private"]


@pytest.mark.parametrize(
    ("asked", "version", "part"),
    [
        (None, "1.0", {"text": "hi"}),
        ("", "0.3", {"kind": "text", "text": "hi"}),
        ("1.0.7", "1.0", {"text": "hi"}),
        ("0.2", "0.3", {"kind": "text", "text": "hi"}),
        ("0.3", "1.0", {"text": "hi"}),
        ("1.0", "0.1", {"type": "text", "text": "hi"}),
    ],
)
def test_a_reply_is_in_the_version_of_its_method(shared_client, asked, version, part):
    headers = {} if asked is None else {"A2A-Version": asked}
    reply = rpc(shared_client(), SEND[version], sending(version=version), headers=headers)
    assert unwrap(reply.json["result"])["artifacts"][0]["parts"] == [part]


def test_a_shared_method_goes_by_the_tasks_name_and_then_the_header(client):
    rpc(client, "tasks/send", sending(version="0.1", task="mine"))
    real_id = client.get("/tasks").json["tasks"][0]["id"]
    for name, asked, context_field in [
        ("mine", "", "sessionId"),
        (real_id, "", "contextId"),
        (real_id, "0.1", "sessionId"),
    ]:
        task = rpc(client, "tasks/get", {"id": name}, headers={"A2A-Version": asked}).json["result"]
        assert task["id"] == name
        assert context_field in task


@pytest.mark.parametrize("where", ["headers", "query_string"])
@pytest.mark.parametrize("asked", ["99.0", "1.1", "1", "latest"])
def test_an_unknown_version_is_told_the_known_ones(shared_client, where, asked):
    asking = {where: {"A2A-Version": asked}}
    error = rpc(shared_client(), "SendMessage", sending(), **asking).json["error"]
    assert error["code"] == -32009
    assert "1.0, 0.3, 0.1" in error["message"]


@pytest.mark.parametrize("served", VERSIONS)
def test_only_the_listed_versions_are_served(lab_client, served):
    client = lab_client(A2A_VERSIONS=served)
    card = client.get(CARD).json
    assert {each["protocolVersion"] for each in card["supportedInterfaces"]} == {served}
    for version, method in SEND.items():
        reply = rpc(client, method, sending(version=version)).json
        assert reply.get("error", {}).get("code") == (None if version == served else -32009)
    assert client.get("/tasks").status_code == (200 if served == "1.0" else 400)
    assert client.get("/v1/tasks").status_code == (200 if served == "0.3" else 400)
    assert ("additionalInterfaces" in card) == (served == "0.3")
    old = sending(version="0.1")
    for reply in (
        client.post("/api/v1/tasks/send", json=old),
        rpc(client, "tasks/send", old, path="/a2a/tasks/send"),
        client.post("/a2a", json={"role": "user", "content": {"text": "hi"}}),
    ):
        assert ("VERSION_NOT_SUPPORTED" in reply.text) == (served != "0.1")


def test_a_1_0_agents_card_has_no_older_field(lab_client):
    card = lab_client(A2A_VERSIONS="1.0", A2A_TOKENS="ada:secret").get(CARD).json
    assert not card.keys() & OLDER
    assert list(card["securitySchemes"]["bearer"]) == ["httpAuthSecurityScheme"]


EXTENSIONS = [
    {"uri": "urn:example:units:1", "required": True, "params": {"system": "metric"}},
    {"uri": "urn:example:tone:1", "description": "Sets the tone."},
]


@pytest.fixture
def extended(make_agent):
    app = make_agent(extensions=EXTENSIONS)
    app.skill(id="repeat")(lambda turn: turn.text)
    return app.test_client()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("asked", ["", "urn:example:tone:1", "urn:example:units:2"])
def test_a_send_without_a_required_extension_is_told_its_uri(extended, version, asked):
    assert extended.get(CARD).json["capabilities"]["extensions"][:-1] == EXTENSIONS
    reply = rpc(
        extended, SEND[version], sending(version=version), headers={"A2A-Extensions": asked}
    )
    assert reply.json["error"]["code"] == -32008
    assert "A2A-Extensions: urn:example:units:1" in reply.json["error"]["message"]
    assert extended.get("/tasks").json["totalSize"] == 0


@pytest.mark.parametrize("header", ["A2A-Extensions", "X-A2A-Extensions"])
def test_the_reply_names_the_extensions_in_use_and_ignores_others(extended, header):
    asked = {header: "urn:example:other , urn:example:tone:1,urn:example:units:1"}
    reply = extended.post("/message:stream", json=sending(), headers=asked)
    assert reply.headers[header] == "urn:example:units:1, urn:example:tone:1"
    assert "".join(text(unwrap(event)) for event in events_of(reply)) == "hi"


@pytest.mark.parametrize(("version", "method"), [("0.3.0", "message/send"), ("9", "SendMessage")])
def test_the_front_page_copes_with_an_authors_own_interfaces(make_agent, version, method):
    interface = {"url": "https://a.example", "protocolBinding": "JSONRPC"}
    app = make_agent(
        card_fields={"supportedInterfaces": [interface | {"protocolVersion": version}]}
    )
    page = app.test_client().get("/")
    assert (page.status_code, method in page.text) == (200, True)
