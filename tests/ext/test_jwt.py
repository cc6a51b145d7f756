"""OAuth2 access tokens, checked against an issuer on loopback."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from werkzeug import Response
from werkzeug.serving import make_server

from support.certificates import self_signed
from support.servers import eventually
from support.wire import Caller

KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}
PUBLISHED = [
    jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
    for name, key in KEYS.items()
]
BOUND = PUBLISHED[0] | {"kid": "bound", "alg": "RS384"}
SHARED = jwt.get_algorithm_by_name("HS256").to_jwk(b"k" * 32, as_dict=True) | {"kid": "HS256"}


class Issuer:
    def __init__(self):
        self.keys = json.dumps({"keys": [*PUBLISHED, BOUND, SHARED]})
        self.status, self.fetches = 200, 0

    def __call__(self, environ, start_response):
        self.fetches += 1
        return Response(self.keys, self.status)(environ, start_response)


@contextmanager
def serving(issuer, tls=None):
    server = make_server("127.0.0.1", 0, issuer, ssl_context=tls)
    issuer.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}/keys?key=hunter2"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield issuer
    finally:
        server.shutdown()


def sender(make_client, issuer):
    """Gives a function that sends a token to an agent that trusts this issuer."""
    settings = {"A2A_JWKS_URL": issuer.url, "A2A_JWT_ISSUER": "us", "A2A_JWT_AUDIENCE": "lab"}
    agent = make_client(**settings, A2A_TOKENS="bob:fixed").application
    body = Caller("").params("hi", skill="describe")
    return lambda token: agent.test_client().post(
        "/message:send", json=body, headers={"Authorization": f"Bearer {token}"}
    )


@pytest.fixture(scope="module")
def steady_issuer():
    with serving(Issuer()) as issuer:
        yield issuer


@pytest.fixture
def issuer():
    """One that a test may change."""
    with serving(Issuer()) as issuer:
        yield issuer


@pytest.fixture
def send(shared_client, steady_issuer):
    return sender(shared_client, steady_issuer)


def token(algorithm="RS256", key=None, kid=None, **changes):
    claims = {"iss": "us", "aud": "lab", "sub": "alice", "exp": time.time() + 3600} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key or KEYS.get(algorithm), algorithm, {"kid": kid or algorithm})


def our_log(caplog):
    """Less the store's lines, since an earlier test's task may be logged late."""
    ours = (each for each in caplog.records if each.name.startswith("flask_a2a"))
    return [each.getMessage() for each in ours if not each.name.startswith("flask_a2a.durable")]


@pytest.mark.parametrize("algorithm", KEYS)
def test_a_valid_token_names_its_subject(send, algorithm):
    task = send(token(algorithm, aud=["other", "lab"])).json["task"]
    assert task["artifacts"][0]["parts"][0]["data"]["user"] == "alice"


@pytest.mark.parametrize("algorithm", ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"])
def test_an_rsa_key_takes_any_rsa_algorithm_unless_it_names_one(send, algorithm):
    assert send(token(algorithm, KEYS["RS256"], kid="RS256")).status_code == 200
    by_bound_key = send(token(algorithm, KEYS["RS256"], kid="bound"))
    assert by_bound_key.status_code == (200 if algorithm == "RS384" else 401)


@pytest.mark.parametrize(("algorithm", "curve"), [("ES384", ec.SECP384R1), ("ES512", ec.SECP521R1)])
def test_an_elliptic_key_takes_the_algorithm_of_its_curve(lab_client, issuer, algorithm, curve):
    send = sender(lab_client, issuer)
    key = ec.generate_private_key(curve())
    published = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
    issuer.keys = json.dumps({"keys": [published | {"kid": algorithm}]})
    assert send(token(algorithm, key)).status_code == 200
    assert send(token("ES256", kid=algorithm)).status_code == 401


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"exp": 1}, "expired"),
        ({"aud": "other"}, "Audience"),
        ({"iss": "u"}, "issuer"),  # A part of the right one.
        ({"sub": None}, "sub"),
        ({"sub": ""}, "sub"),
        ({"kid": "new\nline"}, "signing key"),
        ({"kid": "bound"}, "RS384"),
        ({"algorithm": "EdDSA", "key": ed25519.Ed25519PrivateKey.generate()}, "verification"),
    ],
)
def test_a_refusal_is_logged_with_its_cause_and_without_the_token(send, caplog, flaw, cause):
    refused = token(**flaw)
    reply = send(refused)
    assert reply.status_code == 401
    assert cause not in reply.text
    [line] = our_log(caplog)
    assert cause in line
    assert "\n" not in line
    assert not any(piece in caplog.text for piece in refused.split("."))


@pytest.mark.parametrize(
    "flaw",
    [
        {"exp": None},
        {"nbf": 2**40},
        {"iss": None},
        {"aud": None},
        {"kid": "ES256"},
        {"kid": "EdDSA"},
        {"kid": "HS256"},
        {"algorithm": "ES256", "kid": "RS256"},
        {"algorithm": "EdDSA", "kid": "RS256"},
        {"algorithm": "ES256", "key": ec.generate_private_key(ec.SECP256R1())},
        {"algorithm": "none", "kid": "RS256"},
        {"algorithm": "HS256", "key": b"k" * 32},
        {"algorithm": "HS256", "key": b"k" * 32, "kid": "RS256"},
    ],
    ids=lambda flaw: "-".join(flaw),
)
def test_a_token_with_any_other_flaw_is_refused_too(send, flaw):
    assert send(token(**flaw)).status_code == 401


def test_a_mistyped_secret_is_logged_as_refused_and_a_right_one_is_not(send, caplog):
    send("fixed")
    assert not any("refused" in line for line in our_log(caplog))
    send("fixxed")
    assert "A2A_TOKENS" in our_log(caplog)[-1]
    assert "fixxed" not in caplog.text


@pytest.mark.parametrize("text", ["", "a.b.c", "e30.e30.", "W10.W10.", "é.é.é"])
def test_text_that_is_no_token_is_refused(send, text):
    assert send(text).status_code == 401


def test_unknown_key_ids_do_not_each_cost_the_issuer_a_request(lab_client, issuer):
    send = sender(lab_client, issuer)
    assert {send(token(kid=str(number))).status_code for number in range(20)} == {401}
    assert issuer.fetches <= 2


@pytest.mark.parametrize(
    ("status", "keys"),
    [(500, ""), (200, "<html>"), (200, b"\xff\xff\xff"), (200, "{}"), (200, "[]")],
)
def test_an_issuer_that_is_broken_gives_503_until_it_is_mended(
    lab_client, issuer, caplog, monkeypatch, status, keys
):
    send = sender(lab_client, issuer)
    monkeypatch.setattr("flask_a2a.ext.jwt.RETRY_SECONDS", 0.3)
    good, issuer.keys, issuer.status = issuer.keys, keys, status
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(send, [token()] * 10))
    assert {reply.status_code for reply in replies} == {503}
    assert issuer.fetches < 5  # Were it hanging, each request would wait out its own timeout.
    assert "A2A_JWKS_URL" in replies[0].text
    ours = our_log(caplog)
    assert "A2A_JWKS_URL" in ours[0]
    assert "hunter2" not in str(ours)
    assert (send("fixed").status_code, send("wrong").status_code) == (200, 401)
    issuer.keys, issuer.status = good, 200
    eventually(lambda: send(token()).status_code == 200)


@pytest.mark.parametrize(
    ("variable", "status"), [("REQUESTS_CA_BUNDLE", 200), ("SSL_CERT_FILE", 200), ("UNREAD", 503)]
)
def test_an_issuers_own_authority_is_trusted_if_the_environment_names_it(
    lab_client, tmp_path, monkeypatch, variable, status
):
    tls, certificate = self_signed(tmp_path)
    monkeypatch.setenv(variable, str(certificate))
    with serving(Issuer(), tls) as issuer:
        assert sender(lab_client, issuer)(token()).status_code == status
