"""Who is let in: credentials, other sites' pages, and host names."""

import re

import pytest
import requests
import simple_websocket
from flask import Flask, abort

from flask_a2a import A2A
from support.replies import sending
from support.servers import COMMAND, LAB, Process, Server, slow
from support.wire import data

TOKENS = "alice:alices-secret,bob:bobs:secret"
ALICE = {"Authorization": "Bearer alices-secret"}
CARD = "/.well-known/agent-card.json"
CARDS = {CARD, "/.well-known/agent.json", "/a2a/.well-known/agent.json"}
OPEN = CARDS | {"/", "/health", "/a2a/health", "/ping"}
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


def every_route(agent):
    """A method, a path and headers for each way into the app."""
    for rule in agent.url_map.iter_rules():
        path = re.sub(r"<[^>]+>", "get", rule.rule)
        for method in rule.methods - {"OPTIONS"}:
            yield rule, method, path, UPGRADE if rule.websocket else {}


def send(client, headers, **options):
    return client.post("/message:send", json=sending(skill="describe"), headers=headers, **options)


def user_of(reply):
    return data(reply.json["task"])["user"]


def test_every_route_needs_credentials_but_the_card_health_and_the_playground(lab_agent):
    agent = lab_agent(tokens=TOKENS)
    agent.get("/the-authors-own")(lambda: "private")
    client, let_in = agent.test_client(), set()
    for rule, method, path, headers in every_route(agent):
        reply = client.open(path, method=method, headers=headers)
        if reply.status_code == 401:
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        elif not rule.rule.startswith("/playground/"):
            let_in.add((method, path))
    assert let_in == {(method, path) for method in ("GET", "HEAD") for path in OPEN}


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://localhost:3000"])
def test_every_route_but_the_public_card_refuses_another_sites_page(shared_client, origin):
    agent = shared_client().application
    for _, method, path, headers in every_route(agent):
        reply = agent.test_client().open(path, method=method, headers=headers | {"Origin": origin})
        answer = reply.status_code, reply.headers.get("Access-Control-Allow-Origin")
        assert answer == ((200, "*") if path in CARDS else (403, None)), (method, path)
    assert "A2A_CORS_ORIGINS" in send(agent.test_client(), {"Origin": origin}).text


@pytest.mark.parametrize("path", [CARD, *(f"/help{path}" for path in sorted(CARDS))])
@pytest.mark.parametrize("listed", ["", "https://app.example"])
def test_any_page_may_read_the_card_but_never_with_cookies(path, listed):
    app, a2a = Flask(__name__), A2A("Help", tokens=TOKENS, cors_origins=listed)
    a2a.skill(id="help")(lambda turn: "Helped")
    a2a.init_app(app, "/help", root_card=True)
    client, page = app.test_client(), {"Origin": "https://other.example"}
    asks = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "a2a-version"}
    preflight, card = client.options(path, headers=page | asks), client.get(path, headers=page)
    again = client.get(path, headers=page | {"If-None-Match": card.headers["ETag"]})
    assert [reply.status_code for reply in (preflight, card, again)] == [204, 200, 304]
    assert preflight.headers["Access-Control-Allow-Headers"] == "*"
    for reply in (preflight, card, again):
        assert reply.headers["Access-Control-Allow-Origin"] == "*"
        assert "Access-Control-Allow-Credentials" not in reply.headers
    assert client.post(f"/help{CARD}", headers=page).status_code == 405


@pytest.mark.parametrize(
    ("headers", "user"),
    [
        (ALICE, "alice"),
        ({"Authorization": "bearer  bobs:secret"}, "bob"),
        ({"X-API-Key": "bobs:secret"}, "bob"),
        ({"Authorization": "Basic cHJveHk6cHc=", "X-API-Key": "alices-secret"}, "alice"),
    ],
)
def test_a_token_names_its_user_to_the_skill(shared_client, headers, user):
    assert user_of(send(shared_client(A2A_TOKENS=TOKENS), headers)) == user


@pytest.mark.parametrize(
    "offered", ["", "alices-secre", "alices-secrets", "ALICES-SECRET", "alice:alices-secret", "é"]
)
def test_any_other_token_is_refused_with_what_to_send(shared_client, offered):
    client = shared_client(A2A_TOKENS=TOKENS)
    for headers in ({"Authorization": f"Bearer {offered}"}, {"X-API-Key": offered}):
        reply = send(client, headers)
        assert reply.status_code == 401
        assert "Authorization: Bearer TOKEN or X-API-Key" in reply.json["error"]["message"]


def test_the_authors_callback_names_the_user_or_refuses(lab_agent):
    def check(request):
        name = request.headers.get("X-User")
        if name == "greedy":
            abort(429, retry_after=30)
        return abort(403) if name == "banned" else True if name == "slip" else name

    client = lab_agent(auth_callback=check, tokens=TOKENS).test_client()
    assert user_of(send(client, {"X-User": "carol"})) == "carol"
    assert user_of(send(client, ALICE)) == "alice"
    refused = [send(client, {"X-User": name}) for name in ("", "banned", "slip", "greedy")]
    assert [reply.status_code for reply in refused] == [401, 403, 500, 429]
    assert refused[-1].headers["Retry-After"] == "30"


@pytest.mark.parametrize(
    ("settings", "schemes"),
    [
        ({}, []),
        ({"tokens": TOKENS}, ["bearer", "apiKey"]),
        ({"auth_callback": "builtins:print"}, ["bearer"]),
        ({"jwks_url": "http://127.0.0.1", "jwt_issuer": "i", "jwt_audience": "a"}, ["jwt"]),
    ],
)
def test_the_card_declares_the_credentials_in_force(make_agent, settings, schemes):
    card = make_agent(**settings).test_client().get(CARD).json
    assert list(card.get("securitySchemes", [])) == schemes
    assert card.get("security", []) == [{name: []} for name in schemes]


@pytest.mark.parametrize("listed", ["https://app.example", "HTTPS://App.example:443/"])
def test_a_listed_origin_may_call_and_read_even_a_refusal(lab_agent, listed):
    client = lab_agent(tokens=TOKENS, cors_origins=listed).test_client()
    page = {"Origin": "https://app.example"}
    asks = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "x-api-key"}
    preflight = client.options("/", headers=page | asks)
    assert preflight.headers["Access-Control-Allow-Headers"] == "x-api-key"
    assert preflight.headers["Access-Control-Allow-Methods"] == "PUT"
    replies = [preflight, send(client, page | ALICE), send(client, page)]
    assert [reply.status_code for reply in replies] == [204, 200, 401]
    for reply in replies:
        assert reply.headers["Access-Control-Allow-Origin"] == page["Origin"]
        assert "Origin" in reply.vary
    assert client.options("/", headers=asks | {"Origin": "http://app.example"}).status_code == 403


@pytest.mark.parametrize(
    ("base_url", "origin"),
    [
        ("http://localhost:8000", "http://localhost:8000"),
        ("http://localhost:8000", "https://agents.example"),
        ("http://my_agent:8000", "http://my_agent:8000"),
    ],
)
def test_the_agents_own_pages_may_call_it(shared_client, base_url, origin):
    client = shared_client(A2A_PUBLIC_URL="https://agents.example:443/lab")
    assert send(client, {"Origin": origin}, base_url=base_url).status_code == 200


FORWARDED = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "from-the-caller.example, agents.example",
    "X-Forwarded-Prefix": "/lab/",
}


@pytest.mark.parametrize(
    ("settings", "headers", "url"),
    [
        ({}, FORWARDED, "http://localhost"),
        ({}, {"Host": "my_agent:8000"}, "http://my_agent:8000"),
        ({"trust_proxy": True}, {}, "http://localhost"),
        ({"trust_proxy": True}, FORWARDED, "https://agents.example/lab"),
        ({"trust_proxy": True}, {"X-Forwarded-Prefix": "lab"}, "http://localhost/lab"),
        ({"trust_proxy": True, "public_url": "https://a.example/"}, FORWARDED, "https://a.example"),
    ],
)
def test_the_card_goes_by_forwarded_headers_only_on_opt_in(make_agent, settings, headers, url):
    card = make_agent(**settings).test_client().get(CARD, headers=headers).json
    assert {card["url"], *(each["url"] for each in card["supportedInterfaces"])} == {url}


@pytest.mark.parametrize("agents", [[LAB], *slow([LAB, "echo"])])
def test_on_loopback_only_loopback_names_and_the_public_one_are_answered(serve, agents):
    server = serve(*agents, A2A_PUBLIC_URL="https://agents.example/lab")
    ours = ["localhost:1", "127.0.0.1", "[::1]:1", "[::1]", "lab.localhost", "Agents.example:443"]
    others = ["other.example", "localhost.other.example", "127.0.0.1.example:1", "a_b", "["]
    statuses = {
        host: requests.get(f"{server.url}/health", headers={"Host": host}).status_code
        for host in ours + others
    }
    assert statuses == dict.fromkeys(ours, 200) | dict.fromkeys(others, 403)
    card = f"{server.url}{'/lab' if agents[1:] else ''}{CARD}"
    for host, status in (("localhost", 200), ("other.example", 403)):
        assert requests.get(card, headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("flags", "settings", "complaint"),
    [
        ([], {}, "Set A2A_TOKENS=user:secret, or pass --public"),
        pytest.param(["--public"], {}, "already in use", marks=pytest.mark.external),
        pytest.param([], {"A2A_TOKENS": TOKENS}, "already in use", marks=pytest.mark.external),
    ],
)
def test_beyond_loopback_serve_stops_unless_it_has_credentials_or_is_told_public(
    tmp_path, taken_port, flags, settings, complaint
):
    command = [*COMMAND, "serve", LAB, "--host", "0.0.0.0", "--port", taken_port, *flags]
    with Process(tmp_path, command, **settings) as serve:
        serve.process.wait(60)
    assert complaint in serve.log


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("guarded"), LAB, A2A_TOKENS=TOKENS) as server:
        yield server


@pytest.mark.parametrize(("headers", "status"), [({}, 401), (ALICE | {"Origin": "null"}, 403)])
def test_a_websocket_is_refused_before_its_handshake(guarded, headers, status):
    url = guarded.url.replace("http", "ws")
    with pytest.raises(simple_websocket.ConnectionError) as caught:
        simple_websocket.Client.connect(f"{url}/api/v1/notifications", headers=headers)
    assert caught.value.status_code == status
