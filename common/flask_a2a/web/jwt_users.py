"""Checks OAuth2 access tokens that are JWTs, against the issuer's published keys."""

import json

import jwt
from jwt.algorithms import has_crypto

from ..protocol.errors import Fault, ProtocolError
from ..settings import Settings

if not has_crypto:
    raise ImportError("PyJWT cannot check signatures without cryptography.")

# No HMAC: with it, anyone who can read the published keys could sign.
ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)] + [
    "EdDSA"
]
CLOCK_SKEW_SECONDS = 10


class JwtUsers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = jwt.PyJWKClient(settings.jwks_url or "", timeout=5)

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
        except (jwt.PyJWKClientConnectionError, json.JSONDecodeError):
            problem = "The issuer's keys cannot be read from A2A_JWKS_URL. Try again."
            raise ProtocolError(Fault.UNAVAILABLE, problem) from None
        except jwt.PyJWTError:
            return None
        return str(claims["sub"])
