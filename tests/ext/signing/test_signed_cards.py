"""An agent with A2A_SIGNING_KEY: who can verify its card, and what it will not sign."""

import asyncio
import json
from typing import Annotated, Any, Literal

import httpx
import jwt
import pytest
import requests
from a2a.client import ClientConfig, create_client
from a2a.types import a2a_pb2 as types
from a2a.utils.signing import InvalidSignaturesError
from flask import Flask
from jwt.utils import base64url_decode, base64url_encode
from pydantic import Field

from ext.signing.cards import (
    CARD,
    JWKS,
    full_card,
    sdk_verifier,
    verify_with_sdk,
    write_key,
)
from flask_a2a import A2A, Agent, discover
from flask_a2a.web.canonical_card import OBJECTS, signed_forms
from support.gunicorn import Gunicorn
from support.replies import rpc
from support.servers import ROOT

ADA = {"Authorization": "Bearer secret"}
ODD_PARAMS = {"": 1, "e": ["", None, {}, [[]], 0, False], "🙂": 1e21, "\uffff": 1e-7, "n": 2.0}
AGENTS = {
    "plain": {},
    "1.0 alone": {"versions": "1.0"},
    "credentials": {
        "tokens": "ada:secret",
        "jwks_url": "http://127.0.0.1/unused",
        "jwt_issuer": "issuer",
        "jwt_audience": "audience",
    },
    "non-ASCII": {"name": "Café 世界 🙂", "description": 'A\u2028"b"\\\x7f\n'},
    "extensions": {"extensions": [{"uri": "urn:a", "params": ODD_PARAMS}, {"uri": "urn:b"}]},
    "card_fields": {
        "card_fields": {"x-team": {"a": 1}, "icon_url": "https://a.example/i", "description": ""}
    },
}


def quote(
    note: str = "",
    gift: bool = False,
    rate: Annotated[float, Field(ge=0.0, le=1e3)] = 0.1,
    size: Literal["", "large"] = "",
    extras: list[str] = [],  # noqa: B006
    count: int | None = None,
    anything: Any = None,
) -> str:
    """Quotes a price."""
    return "5"


def test_the_signed_fields_are_those_of_the_protocols_own_definition():
    from google.api.field_behavior_pb2 import REQUIRED, field_behavior

    def compare(kind, message):
        always, unless_default, kinds = set(), set(), {kind}
        for field in message.fields:
            if field.name == "signatures":
                continue
            is_required = REQUIRED in field.GetOptions().Extensions[field_behavior]
            (always if is_required or field.has_presence else unless_default).add(field.json_name)
            inner = field.message_type
            if inner and inner.GetOptions().map_entry:
                inner = inner.fields_by_name["value"].message_type
            if inner and inner.name != "Struct":
                kinds |= compare(field.json_name, inner)
        assert [set(names.split()) for names in OBJECTS[kind]] == [always, unless_default], kind
        return kinds

    assert compare("card", types.AgentCard.DESCRIPTOR) == set(OBJECTS)


def test_the_specs_form_keeps_required_and_optional_fields_when_they_are_empty():
    card = {"skills": [], "name": "A", "description": "", "iconUrl": "", "securitySchemes": {}}
    card["capabilities"] = {"streaming": False, "extensions": []}
    assert list(signed_forms(card)) == [
        b'{"capabilities":{"streaming":false},"description":"","iconUrl":"","name":"A","skills":[]}',
        b'{"capabilities":{"streaming":false},"name":"A"}',
    ]


@pytest.mark.parametrize("options", AGENTS.values(), ids=AGENTS)
@pytest.mark.parametrize("typed", [False, True], ids=["text", "typed"])
def test_the_official_client_and_ours_verify_the_card_and_call(signer, listen, options, typed):
    app = signer(**options)
    if typed:
        app.skill(quote)
    url = listen(app)

    async def call(published):
        # There is no TLS here, and loading the authorities is slow.
        async with httpx.AsyncClient(headers=ADA, timeout=60, verify=False) as http:
            config = ClientConfig(httpx_client=http, streaming=False)
            client = await create_client(url, config, signature_verifier=sdk_verifier(published))
            message = types.Message(message_id="1", role=types.ROLE_USER, parts=[{"text": "hi"}])
            sent = client.send_message(types.SendMessageRequest(message=message))
            return [each async for each in sent][-1].task.artifacts[0].parts[0].text

    assert asyncio.run(call(requests.get(url + JWKS, timeout=60).json())) == "hi"
    agent = discover(url, bearer="secret", verify=url + JWKS)
    assert agent.send("hi").text == "hi"
    assert agent.skills == discover(url).skills  # With every empty value of their schemas.


def test_the_official_sdk_verifies_every_field_and_refuses_a_change(signer):
    client = signer(card_fields=full_card("https://shop.example")).test_client()
    card, published = client.get(CARD).json, client.get(JWKS).json
    verify_with_sdk(card, published)
    with pytest.raises(InvalidSignaturesError):
        verify_with_sdk(card | {"version": "2"}, published)


def test_a_card_with_empty_values_also_has_a_signature_in_the_specs_form(signer):
    client = signer(versions="1.0", tokens="ada:secret").test_client()
    card, key = client.get(CARD).json, jwt.PyJWK(client.get(JWKS).json["keys"][0])
    _, signature = card.pop("signatures")
    assert card["securityRequirements"][0] == {"schemes": {"bearer": {}}}
    payload = json.dumps(card, sort_keys=True, separators=(",", ":")).encode()
    token = f"{signature['protected']}.{base64url_encode(payload).decode()}."
    assert jwt.decode_complete(token + signature["signature"], key)["header"] == {
        "alg": "ES256",
        "typ": "JOSE",
        "kid": key.key_id,
        "jku": f"http://localhost{JWKS}",
    }


def test_an_integer_too_long_for_a_double_is_verified_as_the_double(signer, listen):
    url = listen(signer(extensions=[{"uri": "urn:a", "params": {"most": 2**63 - 1}}]))
    extension, _ = discover(url, verify=url + JWKS).card["capabilities"]["extensions"]
    assert extension["params"] == {"most": 2.0**63}
    verify_with_sdk(*(requests.get(url + path, timeout=60).json() for path in (CARD, JWKS)))


def test_a_subclasss_own_card_is_what_is_signed(key):
    class Branded(Agent):
        def card(self, url, extended=False):
            return super().card(url, extended) | {"version": "branded"}

    client = Branded(__name__, "Branded", signing_key=key).test_client()
    for path in (CARD, "/.well-known/agent.json"):
        assert client.get(path).json["version"] == "branded"
        verify_with_sdk(client.get(path).json, client.get(JWKS).json)


def test_the_extended_card_is_signed_in_each_version_and_binding(signer):
    app = signer(tokens="ada:secret")
    app.skill(id="hidden", extended=True)(lambda turn: "")
    client = app.test_client()
    cards = [client.get(path, headers=ADA).json for path in ("/extendedAgentCard", "/v1/card")]
    for method in ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"):
        cards.append(rpc(client, method, headers=ADA).json["result"])
    for card in cards:
        assert [skill["id"] for skill in card["skills"]] == ["echo", "hidden"]
        verify_with_sdk(card, client.get(JWKS).json)


@pytest.mark.parametrize(
    "fields", [{"securitySchemes": {"a": {"type": "http", "scheme": "basic"}}}, {"security": [{}]}]
)
def test_security_in_the_older_spelling_alone_gets_a_warning(signer, caplog, fields):
    signer(card_fields=full_card("https://shop.example") | {"security": [{"password": ["read"]}]})
    assert not caplog.text
    signer(card_fields=fields)
    assert "Add the spelling of A2A 1.0" in caplog.text


NOT_LOOPBACK = [
    {"Host": "other.example"},
    {"Host": "localhost.other.example"},
    {"Host": "other.example\\@localhost"},
    {"Host": "other.example/.localhost"},
    {"X-Forwarded-Host": "other.example"},
    {"X-Forwarded-Host": "localhost:80@other.example"},
    {"X-Forwarded-Host": "other.example\\.localhost"},
    {"X-Forwarded-Host": "other.example#.localhost"},
    {"X-Forwarded-Proto": "https://other.example/"},
    {"X-Forwarded-Proto": "//other.example/?"},
]


@pytest.mark.parametrize("headers", NOT_LOOPBACK, ids=str)
def test_an_address_from_a_header_is_signed_only_if_it_is_loopback(signer, headers):
    app = signer(trust_proxy=True, tokens="ada:secret")
    app.skill(id="hidden", extended=True)(lambda turn: "")
    for path in (CARD, "/extendedAgentCard"):
        reply = app.test_client().get(path, headers=headers | {"X-API-Key": "secret"})
        assert reply.status_code == 403 and "needs A2A_PUBLIC_URL" in reply.text

    public = signer(trust_proxy=True, public_url="https://shop.example").test_client()
    assert public.get(CARD, headers=headers).json == public.get(CARD).json
    assert public.get(CARD).json["supportedInterfaces"][0]["url"] == "https://shop.example"


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:80", "Shop.localhost"])
def test_a_loopback_address_is_signed_only_for_a_caller_on_loopback(signer, host):
    app = signer(auth_callback=lambda request: "ada")
    app.skill(id="hidden", extended=True)(lambda turn: "")
    client = app.test_client()
    assert client.get(CARD, headers={"Host": host}).json["signatures"]
    client.environ_base["REMOTE_ADDR"] = "192.0.2.1"
    assert client.get(CARD, headers={"Host": host}).status_code == 403
    assert rpc(client, "GetExtendedAgentCard", {}).status_code == 403


@pytest.mark.external
def test_beyond_loopback_serve_stops_without_a_public_url(key, run, taken_port):
    def complaint(**environment):
        command = ["serve", "echo", "--public", "--host", "0.0.0.0", "--port", taken_port]
        return run(*command, A2A_SIGNING_KEY=key.name, **environment).stderr

    assert "A2A_SIGNING_KEY needs A2A_PUBLIC_URL" in complaint()
    assert "already in use" in complaint(A2A_PUBLIC_URL="https://shop.example")


@pytest.mark.external
def test_the_signature_covers_the_grpc_interface(serve, key):
    url = serve("echo", "--grpc-port", "0", A2A_SIGNING_KEY=key.name).url
    interfaces = discover(url, verify=url + JWKS).card["supportedInterfaces"]
    assert interfaces[-1]["protocolBinding"] == "GRPC"


@pytest.mark.external
def test_plain_gunicorn_signs_no_foreign_host(tmp_path, key):
    arguments = ["--pythonpath", ROOT / "agents", "echo_agent:app"]
    with Gunicorn(tmp_path, *arguments, A2A_SIGNING_KEY=key.name) as server:
        server.wait_until_answering()
        assert discover(server.url, verify=server.url + JWKS).send("hi").text == "Echo: hi"
        reply = requests.get(server.url + CARD, headers={"Host": "other.example"}, timeout=60)
        assert reply.status_code == 403 and "needs A2A_PUBLIC_URL" in reply.text


def test_a_tag_holds_in_every_worker_until_the_card_or_the_key_changes(signer, key):
    first = signer().test_client()
    for path in (CARD, JWKS):
        cached = {"If-None-Match": first.get(path).headers["ETag"]}
        assert first.get(path, headers=cached).status_code == 304
        assert signer().test_client().get(path, headers=cached).status_code == 304
        rotated = signer(signing_key=write_key(key.with_name("new.pem")))
        assert rotated.test_client().get(path, headers=cached).status_code == 200
    cached = {"If-None-Match": first.get(CARD).headers["ETag"]}
    assert signer(version="2").test_client().get(CARD, headers=cached).status_code == 200


def test_the_keys_are_under_the_agents_prefix_and_the_apps_own_stay_its_own(key, listen):
    app, a2a = Flask(__name__), A2A("Helper", signing_key=key)
    a2a.init_app(app, "/help", root_card=True)
    app.get(JWKS)(lambda: {"keys": ["the app's"]})
    url = listen(app)
    for base in (url, f"{url}/help"):
        assert discover(base, verify=f"{url}/help{JWKS}").name == "Helper"
    client = app.test_client()
    assert client.get(JWKS).json == {"keys": ["the app's"]}
    header = json.loads(base64url_decode(client.get(CARD).json["signatures"][0]["protected"]))
    assert header["jku"] == f"http://localhost/help{JWKS}"


def test_each_agent_of_a_site_is_signed_and_passes_the_check(serve, key, run):
    site = serve("echo", "loan", "--workers", "2", A2A_SIGNING_KEY=key).url
    assert discover(f"{site}/loan", verify=f"{site}/loan{JWKS}").skills[0].input_schema
    assert requests.get(site, timeout=60).ok
    done = run("check", f"{site}/echo", "--verify", f"{site}/echo{JWKS}")
    assert (done.returncode, done.stdout.count("clients: can use it")) == (0, 5)
    assert "fault" not in done.stdout
