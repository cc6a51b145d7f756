"""A2A_SIGNING_KEY: which keys sign, and which packages that needs."""

import json
import subprocess
import sys

import pytest

from ext.signing.cards import (
    CARD,
    JWKS,
    P256,
    openssl,
    verify_with_sdk,
)
from flask_a2a import discover
from flask_a2a.settings import SettingError
from support.servers import skip_on_windows, slow


@pytest.mark.parametrize(
    ("command", "algorithm"),
    [
        (P256, "ES256"),
        ("ecparam -genkey -name prime256v1", "ES256"),
        ("ecparam -genkey -name secp384r1 -noout", "ES384"),
        ("ecparam -genkey -name secp521r1", "ES512"),
        ("genrsa 2048", "RS256"),
        ("genrsa -traditional 2048", "RS256"),
        ("genpkey -algorithm ed25519", "EdDSA"),
    ],
)
def test_each_kind_of_key_signs_and_only_its_public_half_is_served(
    signer, listen, key, command, algorithm
):
    openssl(command, key)
    app = signer(tokens="ada:secret")
    published = app.test_client().get(JWKS).json
    [jwk] = published["keys"]
    assert jwk["alg"] == algorithm
    assert jwk.keys() <= {"kty", "crv", "x", "y", "n", "e", "kid", "alg", "use"}
    verify_with_sdk(app.test_client().get(CARD).json, published)
    url = listen(app)
    assert discover(url, verify=url + JWKS).name == "Test Agent"


def test_a_key_saved_on_windows_in_the_home_folder_is_the_same_key(signer, key, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(key.parent))
    saved = b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n")
    key.with_name("saved.pem").write_bytes(saved)
    published = signer(signing_key="~/saved.pem").test_client().get(JWKS).json
    assert published == signer().test_client().get(JWKS).json


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("pkey -in key.pem -aes256 -passout pass:secret", "is encrypted"),
        ("ec -in key.pem -aes256 -passout pass:secret", "is encrypted"),
        ("pkey -in key.pem -pubout", "holds a public key"),
        ("req -x509 -key key.pem -subj /CN=Test", "holds a public key"),
        ("pkey -in key.pem -outform DER", "no private key in PEM format"),
        ("rand -hex 32", "no private key in PEM format"),
        ("genrsa 1024", "RSA of at least 2048 bits"),
        ("genpkey -algorithm x25519", "must be EC"),
        ("ecparam -genkey -name secp256k1", "must be EC"),
    ],
)
def test_a_key_that_cannot_sign_stops_the_start_with_the_cause(signer, tmp_path, command, cause):
    if command.startswith("req"):
        skip_on_windows("configuration for openssl")
    with pytest.raises(SettingError, match=f"A2A_SIGNING_KEY: .*{cause}"):
        signer(signing_key=openssl(command, tmp_path / "bad.pem"))


def test_a_path_with_no_file_stops_the_start_and_a_pasted_key_is_not_shown(signer, key):
    for value in ("absent.pem", key.parent, key.read_text()):
        with pytest.raises(SettingError, match="A2A_SIGNING_KEY: must be the path of") as raised:
            signer(signing_key=value)
        assert key.read_text().splitlines()[1] not in str(raised.value)


def python_without(packages, script):
    hide = f"import sys; sys.modules.update(dict.fromkeys({packages}))\n"
    return subprocess.run([sys.executable, "-c", hide + script], capture_output=True, text=True)


@pytest.mark.parametrize("package", ["jwt", *slow("rfc8785", "cryptography")])
def test_only_signing_and_verifying_need_the_extra(key, closed_port, package):
    url = f"http://127.0.0.1:{closed_port}"
    script = f"""
from flask_a2a import Agent
from flask_a2a.cli import main
print(Agent("a", "Unsigned").test_client().get("/.well-known/agent.json").status_code)
try:
    Agent("a", "Signed", signing_key="key.pem")
except ValueError as error:
    print(error)
main(["check", "{url}", "--verify", "{url}/keys"])
"""
    done = python_without([package], script)
    assert done.stdout.startswith("200\nA2A_SIGNING_KEY needs the jwt extra"), done.stderr
    assert done.stderr.startswith("Error: Verifying a card needs the jwt extra")


@pytest.mark.external
def test_signing_needs_no_official_sdk(key):
    script = f"""
from flask_a2a import Agent
print(Agent("a", "Signed", signing_key="key.pem").test_client().get({CARD!r}).text)
"""
    assert json.loads(python_without(["a2a", "google"], script).stdout)["signatures"]
