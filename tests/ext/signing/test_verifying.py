"""discover(verify=…) and --verify, against cards that the official SDK signed."""

import copy
import json

import pytest
from a2a.client.card_resolver import parse_agent_card
from a2a.server.routes import create_agent_card_routes
from jwt.utils import base64url_encode
from starlette.applications import Starlette
from starlette.testclient import TestClient

from ext.signing.cards import CARD, JWKS, full_card, key_set, openssl, signed_by_sdk, write_key
from flask_a2a import discover
from flask_a2a.client import RemoteError, Team, Unreachable
from flask_a2a.client.errors import InvalidCall
from support.certificates import self_signed
from support.scripted import Raw, Scripted, task
from support.servers import slow

NOT_SIGNED = "no key at .* signed it, or it was changed"


@pytest.fixture
def keys(scripted, key):
    """The server of the keys that the caller trusts."""
    return scripted(**{JWKS: key_set(key)})


@pytest.fixture
def server(scripted, key):
    server = scripted(SendMessage=task("COMPLETED", "done"))
    server.card = server.replies[CARD] = signed_by_sdk(full_card(server.url), key)
    return server


@pytest.fixture
def verified(server, keys):
    def read(card, **options):
        server.replies[CARD] = card
        return discover(server.url, verify=keys.url + JWKS, **options)

    return read


def places(value, path=()):
    """The path to each value in a JSON value, at every depth."""
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*path, step)
            yield from places(value[step], (*path, step))


def at(value, path):
    for step in path:
        value = value[step]
    return value


@pytest.mark.parametrize(
    ("command", "algorithm"),
    [
        ("ecparam -genkey -name prime256v1", "ES256"),
        ("genrsa 2048", "RS256"),
        ("genrsa 2048", "PS384"),
        ("genpkey -algorithm ed25519", "EdDSA"),
    ],
)
def test_a_card_that_the_sdk_signed_is_verified(server, keys, verified, key, command, algorithm):
    keys.replies[JWKS] = key_set(openssl(command, key), algorithm)
    agent = verified(signed_by_sdk(full_card(server.url), key, algorithm))
    assert agent.card == full_card(server.url)
    assert agent.send("hi").text == "done"


def test_a_signed_card_is_verified_as_the_sdks_own_server_serves_it(verified, key):
    card = full_card("http://127.0.0.1:1")
    card["supportedInterfaces"].append(card["supportedInterfaces"][0] | {"protocolVersion": "0.3"})
    routes = create_agent_card_routes(parse_agent_card(copy.deepcopy(signed_by_sdk(card, key))))
    served = TestClient(Starlette(routes=routes)).get(CARD).json()
    assert "url" in served and "type" in served["securitySchemes"]["key"]
    assert verified(served).card == card


@pytest.mark.parametrize("depth", ["top", *slow("nested")])
def test_changing_or_removing_any_one_field_is_refused(server, verified, depth):
    paths = list(places(full_card(server.url)))
    assert len(paths) > 100
    for *parent, last in (path for path in paths if (len(path) == 1) == (depth == "top")):
        changed, removed = copy.deepcopy(server.card), copy.deepcopy(server.card)
        old = at(changed, parent)[last]
        at(changed, parent)[last] = not old if isinstance(old, bool) else "changed"
        del at(removed, parent)[last]
        with pytest.raises(RemoteError, match=NOT_SIGNED):
            verified(changed)
        with pytest.raises(RemoteError, match=f'{NOT_SIGNED}|has no "name"'):
            verified(removed)


def test_a_field_added_at_any_depth_is_dropped_or_refused(server, verified):
    whole = full_card(server.url)
    for path in [(), *(each for each in places(whole) if isinstance(at(whole, each), dict))]:
        card = copy.deepcopy(server.card)
        at(card, path)["added"] = {"list": ["x"], "mtlsSecurityScheme": {"description": "x"}}
        if path[-1:] in [("params",), ("scopes",), ("schemes",), ("securitySchemes",)]:
            with pytest.raises(RemoteError, match=NOT_SIGNED):
                verified(card)
        else:
            assert verified(card).card == whole


@pytest.mark.parametrize("version", [None, "0.3", "0.1"])
def test_older_fields_that_were_swapped_in_are_not_used(server, verified, scripted, version):
    other = scripted()
    card = server.card | {
        "url": other.url,
        "protocolVersion": "0.3.0",
        "preferredTransport": "JSONRPC",
        "additionalInterfaces": [{"url": other.url, "transport": "JSONRPC"}],
        "security": [{"first": []}],
    }
    card["capabilities"]["google_a2a_compatible"] = True
    card["securitySchemes"] = {
        "http": card["securitySchemes"].pop("http")
        | {"type": "apiKey", "in": "header", "name": "X"}
    } | card["securitySchemes"]
    server.replies.pop("SendMessage")  # So the client tries every interface that it knows of.
    for options in ({}, {"api_key": "secret"}):
        agent = verified(card, version=version, **options)
        assert agent.card == full_card(server.url)
        with pytest.raises(RemoteError, match="No such method"):
            agent.send("hi")
    assert (server.headers[-1]["K"], server.headers[-1]["X"], other.asked) == ("secret", None, [])

    with pytest.raises(RemoteError, match="No such method"):
        discover(server.url, version="0.3").send("hi")
    assert other.asked == ["message/send"]  # Without verify, the swap works.


def test_another_spelling_of_a_signed_field_cannot_stand_in_for_it(server, verified):
    swapped = {"supported_interfaces": full_card("http://127.0.0.1:1")["supportedInterfaces"]}
    with pytest.raises(RemoteError, match=NOT_SIGNED):
        verified(server.card | swapped)
    assert verified(swapped | server.card).card == full_card(server.url)


def test_empty_values_that_the_sdk_did_not_sign_are_not_used(server, verified):
    card = server.card
    card["securityRequirements"].insert(0, {"schemes": {}})  # It would mean "no credentials".
    card["securitySchemes"]["added"] = {"mtlsSecurityScheme": {}}
    card["skills"].insert(0, {"id": ""})
    card["capabilities"]["extensions"][0]["params"] |= {"const": "", "enum": [None], "not": {}}
    assert verified(card).card == full_card(server.url)


def test_keys_that_the_card_points_to_are_not_used(server, verified, scripted, tmp_path):
    own = write_key(tmp_path / "own.pem")
    other = scripted(**{JWKS: key_set(own)})
    pointers = {"jku": other.url + JWKS, "x5u": other.url + JWKS, "jwk": key_set(own)["keys"][0]}
    card = signed_by_sdk(full_card(server.url), own, **pointers)
    card["signatures"][0]["header"] = pointers
    with pytest.raises(RemoteError, match=NOT_SIGNED):
        verified(card)
    assert other.asked == []


@pytest.mark.parametrize(("algorithm", "secret"), [("none", None), ("HS256", b"s" * 32)])
def test_no_signature_and_a_shared_secret_count_for_nothing(
    server, keys, verified, algorithm, secret
):
    shared = {"kty": "oct", "kid": "one", "k": base64url_encode(b"s" * 32).decode()}
    keys.replies[JWKS]["keys"].append(shared)
    with pytest.raises(RemoteError, match=NOT_SIGNED):
        verified(signed_by_sdk(full_card(server.url), secret, algorithm))


@pytest.mark.filterwarnings("ignore:The RSA key is 1024 bits")
def test_a_short_key_or_one_meant_for_another_algorithm_does_not_verify(
    server, keys, verified, key
):
    for bits, more in [(1024, {}), (2048, {"alg": "PS256"})]:
        keys.replies[JWKS] = key_set(openssl(f"genrsa {bits}", key), "RS256", **more)
        with pytest.raises(RemoteError, match=NOT_SIGNED):
            verified(signed_by_sdk(full_card(server.url), key, "RS256"))


def test_one_good_signature_and_one_good_key_are_enough(server, keys, verified, tmp_path):
    def protected(header):
        return {
            "protected": base64url_encode(json.dumps(header).encode()).decode(),
            "signature": "",
        }

    headers = [[], "a", {"kid": [], "alg": {}}, {"kid": "one", "alg": "RS256"}]
    headers.append({"kid": "one", "alg": "ES256", "crit": 1, "b64": False})
    broken = [1, {}, {"protected": 1}, {"protected": "é", "signature": 1}, *map(protected, headers)]
    retired = key_set(write_key(tmp_path / "old.pem"))["keys"]
    keys.replies[JWKS]["keys"][:0] = [
        1,
        {},
        {"kty": "EC"},
        {"kty": "RSA", "n": 1, "e": 1},
        *retired,
    ]
    with pytest.raises(RemoteError, match=NOT_SIGNED):
        verified(server.card | {"signatures": broken})
    assert verified(server.card | {"signatures": broken + server.card["signatures"]}).skills


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"signatures": None}, "it is not signed"),
        ({"signatures": "yes"}, "it is not signed"),
        ({"signatures": [{}] * 21}, "over the limit of 20 signatures"),
        ({"version": float("nan")}, "a value that cannot be signed"),
        ({"version": 10**400}, "a value that cannot be signed"),
        ({"version": "\ud800"}, "a value that cannot be signed"),
        ({"version": json.loads("[" * 600 + "]" * 600)}, "is refused"),
    ],
)
def test_a_card_that_cannot_be_verified_is_refused_with_the_cause(server, verified, change, cause):
    with pytest.raises(RemoteError, match=cause):
        verified(server.card | change)


@pytest.mark.parametrize(
    "token", [{"bearer": "secret-1"}, {"auth": lambda r: r.headers.update(A="secret-1") or r}]
)
def test_the_agents_credentials_do_not_go_to_the_keys_even_on_its_own_origin(server, key, token):
    server.replies[JWKS] = key_set(key)
    Team().discover(
        server.url,
        verify=server.url + JWKS,
        **token,
        api_key="secret-2",
        headers={"X-Team": "secret-3"},
        on_request=lambda request: request.headers.update({"X-Hook": "secret-4"}),
    )
    counts = [str(headers).count("secret") for headers in server.headers]
    assert dict(zip(server.asked, counts, strict=True)) == {JWKS: 0, CARD: 4}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw([b"Not here"], 404), "cannot be read. HTTP 404"),
        (Raw([b"<html>"]), "cannot be read"),
        (Raw([b"No"], 401), "are not public"),
        (Raw([b"[]"]), 'lists no "keys"'),
        ({"keys": [{"kty": "EC", "use": "enc"}]}, 'lists no "keys"'),
    ],
)
def test_keys_that_cannot_be_read_are_named_as_the_cause(server, keys, verified, reply, cause):
    keys.replies[JWKS] = reply
    with pytest.raises(RemoteError, match=f"at {keys.url}{JWKS} {cause}"):
        verified(server.card)
    assert server.asked == []


def test_keys_at_a_closed_port_are_unreachable(server, closed_port):
    with pytest.raises(Unreachable, match=r"The keys at .* Nothing is listening"):
        discover(server.url, verify=f"http://127.0.0.1:{closed_port}{JWKS}")


def test_keys_are_not_followed_from_https_to_http(server, keys, tmp_path, monkeypatch):
    (tmp_path / "tls").mkdir()
    context, certificate = self_signed(tmp_path / "tls")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))

    class OverTls(Scripted):
        def get_request(self):
            connection, address = super().get_request()
            return context.wrap_socket(connection, server_side=True), address

    moved = Raw([], 302, {"Location": keys.url + JWKS})
    secure = OverTls(**{JWKS: keys.replies[JWKS], "/moved": moved})
    url = secure.url.replace("http:", "https:")
    try:
        assert discover(server.url, verify=url + JWKS).skills
        with pytest.raises(RemoteError, match="from HTTPS to HTTP"):
            discover(server.url, verify=f"{url}/moved")
    finally:
        secure.stop()


@pytest.mark.parametrize("verify", ["", True, False, "keys.json"])
def test_a_value_that_is_no_url_never_turns_verifying_off(server, verify):
    with pytest.raises(InvalidCall, match="verify takes the URL of a set of keys"):
        discover(server.url, verify=verify)


@pytest.mark.parametrize(
    "command",
    [
        "send URL hi",
        "card URL",
        "check URL",
        "mcp URL",
        "task get URL 1",
        "task subscribe URL 1",
        "task cancel URL 1",
        "task list URL",
    ],
)
def test_each_command_refuses_a_changed_card_and_sends_nothing(server, keys, run, command):
    server.card["version"] = "2"
    done = run(*command.replace("URL", server.url).split(), "--verify", keys.url + JWKS)
    assert (done.returncode, done.stdout, server.asked) == (1, "", [CARD])
    assert "or it was changed after it was signed" in done.stderr


def test_the_command_that_answers_a_question_verifies_too(server, keys, run):
    server.replies["SendMessage"] = task("INPUT_REQUIRED", said="When?")
    done = run("send", server.url, "hi", "--verify", keys.url + JWKS)
    assert done.stderr.endswith(f"--task-id t-1 --verify {keys.url}{JWKS}\n")


def test_check_verifies_each_card_that_it_reads_and_calls_only_signed_addresses(
    server, keys, run, scripted
):
    other, older_path = scripted(), "/.well-known/agent.json"
    server.card |= {"url": other.url, "protocolVersion": "0.3.0"}
    server.replies[older_path] = server.card
    run("check", server.url, "--verify", keys.url + JWKS)
    assert "message/send" in server.asked

    server.replies[older_path] = server.card | {"version": "2"}
    done = run("check", server.url, "--verify", keys.url + JWKS)
    assert done.returncode == 1 and "or it was changed" in done.stderr
    assert other.asked == []
