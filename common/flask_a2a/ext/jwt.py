"""Checks OAuth2 access tokens that are JWTs, against the issuer's published keys."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import jwt
from jwt.algorithms import has_crypto

from ..core.errors import Fault, ProtocolError
from ..settings import Settings
from ..web.guard import Refused
from .certificates import tls_context

if not has_crypto:
    raise ImportError("PyJWT cannot check signatures without cryptography.")

log = logging.getLogger(__name__)

RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
# No HMAC: with it, anyone who can read the published keys could sign.
ALGORITHMS = [*RSA_ALGORITHMS, "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SKEW_SECONDS = 10
RETRY_SECONDS = 1


class IssuerKeys(jwt.PyJWKClient):
    """Tells a broken issuer from a bad token, and keeps requests from queueing up behind one."""

    _retry_at = 0.0
    ids_without_algorithm: Sequence[object] = ()

    def fetch_data(self) -> Any:
        if time.monotonic() >= self._retry_at:
            try:
                published = super().fetch_data()
                keys = [key for key in published["keys"] if isinstance(key, dict)]
                self.ids_without_algorithm = [key.get("kid") for key in keys if not key.get("alg")]
                return published
            except (jwt.PyJWTError, OSError, ValueError) as error:
                log.warning("No keys can be read from A2A_JWKS_URL: %s", error)
                self._retry_at = time.monotonic() + RETRY_SECONDS
        problem = "The issuer's keys cannot be read from A2A_JWKS_URL. Try again."
        raise ProtocolError(Fault.UNAVAILABLE, problem)


class JwtUsers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        url = settings.jwks_url or ""
        context = tls_context() if url.startswith("https") else None
        self._keys = IssuerKeys(url, timeout=5, ssl_context=context)

    def subject(self, token: str) -> str:
        try:
            key = self._keys.get_signing_key_from_jwt(token)
            # PyJWT takes such a key to mean RS256 alone. Any other key's curve fixes its algorithm.
            is_any_rsa = key.key_type == "RSA" and key.key_id in self._keys.ids_without_algorithm
            claims = jwt.decode(
                token,
                key.key if is_any_rsa else key,
                algorithms=RSA_ALGORITHMS if is_any_rsa else ALGORITHMS,
                issuer=self._settings.jwt_issuer,
                audience=self._settings.jwt_audience,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWTError as error:
            # What does not decode may be some other secret, and the error could quote a part of it.
            is_jwt = type(error) is not jwt.DecodeError
            raise Refused(f"as a JWT, {str(error)[:200]!r}" if is_jwt else "not a JWT") from None
        if not claims["sub"]:
            raise Refused("as a JWT, its sub is empty")
        return str(claims["sub"])
