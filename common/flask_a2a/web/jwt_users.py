"""Checks OAuth2 access tokens that are JWTs, against the issuer's published keys."""

import logging
import time
from typing import Any

import jwt
from jwt.algorithms import has_crypto

from ..protocol.errors import Fault, ProtocolError
from ..settings import Settings

if not has_crypto:
    raise ImportError("PyJWT cannot check signatures without cryptography.")

log = logging.getLogger(__name__)

# No HMAC: with it, anyone who can read the published keys could sign.
ALGORITHMS = ["EdDSA", *(f"{kind}{n}" for kind in ("RS", "PS", "ES") for n in (256, 384, 512))]
CLOCK_SKEW_SECONDS = 10
RETRY_SECONDS = 1


class IssuerKeys(jwt.PyJWKClient):
    """Tells a broken issuer from a bad token, and keeps requests from queueing up behind one."""

    _retry_at = 0.0

    def fetch_data(self) -> Any:
        if time.monotonic() >= self._retry_at:
            try:
                return super().fetch_data()
            except (jwt.PyJWTError, OSError, ValueError) as error:
                log.warning("No keys can be read from A2A_JWKS_URL: %s", error)
                self._retry_at = time.monotonic() + RETRY_SECONDS
        problem = "The issuer's keys cannot be read from A2A_JWKS_URL. Try again."
        raise ProtocolError(Fault.UNAVAILABLE, problem)


class JwtUsers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = IssuerKeys(settings.jwks_url or "", timeout=5)

    def subject(self, token: str) -> str | None:
        try:
            claims = jwt.decode(
                token,
                self._keys.get_signing_key_from_jwt(token),
                algorithms=ALGORITHMS,
                issuer=self._settings.jwt_issuer,
                audience=self._settings.jwt_audience,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWTError:
            return None
        return str(claims["sub"])
