"""The private key that signs an agent's card."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import jwt
import rfc8785
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from jwt.utils import base64url_encode

from ..core.wire import Json, read_json, write_json
from ..settings import SettingError
from ..web.canonical_card import signed_forms

CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
FEWEST_RSA_BITS = 2048
KINDS = f"EC (P-256, P-384 or P-521), Ed25519, or RSA of at least {FEWEST_RSA_BITS} bits"


class SigningKey:
    def __init__(self, path: Path) -> None:
        self._key = _read_key(path)
        self._algorithm = _algorithm_of(self._key)
        jwk = jwt.get_algorithm_by_name(self._algorithm).to_jwk(self._key.public_key(), True)
        jwk.pop("key_ops", None)
        # The key's thumbprint (RFC 7638), so every worker gives it the same id.
        self.id = base64url_encode(hashlib.sha256(rfc8785.dumps(jwk)).digest()).decode()
        self.public_jwk = jwk | {"kid": self.id, "alg": self._algorithm, "use": "sig"}
        # Anyone may ask for the card, and an RSA signature takes milliseconds.
        self._signature = lru_cache(maxsize=32)(self._sign)

    def signed(self, card: Json, jwks_url: str) -> Json:
        """The card with a signature for each of its forms, the official SDK's first."""
        as_sent = read_json(write_json(card))
        ours = [self._signature(payload, jwks_url) for payload in reversed(signed_forms(as_sent))]
        return card | {"signatures": [*(as_sent.get("signatures") or []), *ours]}

    def _sign(self, payload: bytes, jwks_url: str) -> Json:
        header = {"typ": "JOSE", "kid": self.id, "jku": jwks_url}
        token = jwt.PyJWS().encode(payload, self._key, self._algorithm, header)
        protected, _, signature = token.split(".")
        return {"protected": protected, "signature": signature}


def _read_key(path: Path) -> Any:
    # No message shows the setting's value, which by mistake may be the key itself.
    try:
        pem = path.expanduser().read_bytes()
    except OSError as error:
        raise _bad_key(f"must be the path of a file that can be read ({error.strerror})") from None
    try:
        return load_pem_private_key(pem, password=None)
    except TypeError:
        raise _bad_key("the key is encrypted. Decrypt it with: openssl pkey -in FILE") from None
    except UnsupportedAlgorithm:
        raise _bad_key(f"the key must be {KINDS}") from None
    except ValueError:
        if b"PUBLIC KEY-----" in pem or b"CERTIFICATE-----" in pem:
            raise _bad_key("the file holds a public key. Give the private one") from None
        raise _bad_key("the file holds no private key in PEM format") from None


def _algorithm_of(key: Any) -> str:
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in CURVES:
        return CURVES[key.curve.name]
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size >= FEWEST_RSA_BITS:
        return "RS256"
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return "EdDSA"
    raise _bad_key(f"the key must be {KINDS}")


def _bad_key(problem: str) -> SettingError:
    return SettingError(f"A2A_SIGNING_KEY: {problem}.")
