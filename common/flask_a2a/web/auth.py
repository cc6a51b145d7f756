"""Works out who is calling: by a listed token, a JWT, or the author's own callback."""

import hashlib
import hmac
from collections.abc import Callable

from flask import Request

from ..protocol.errors import Fault, ProtocolError
from ..settings import Settings, missing_extra

Check = Callable[[Request], str | None]


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self.schemes: list[str] = []
        self._checks: list[Check] = []
        if settings.tokens:
            self.schemes += ["bearer", "apiKey"]
            self._checks.append(_token_check(settings.tokens))
        if settings.jwks_url:
            self.schemes.append("jwt")
            self._checks.append(_jwt_check(settings))
        if settings.auth_callback:
            self.schemes += [] if settings.tokens else ["bearer"]
            self._checks.append(settings.auth_callback)

    def user(self, request: Request) -> str:
        """The caller's name, or "" on an agent that asks for no credentials."""
        if not self._checks:
            return ""
        for check in self._checks:
            user = check(request)
            if user and not isinstance(user, str):
                raise TypeError("An auth callback returns the user's name as a str, or None.")
            if user:
                return user
        api_key = " or X-API-Key: TOKEN" if "apiKey" in self.schemes else ""
        raise ProtocolError(
            Fault.UNAUTHENTICATED,
            f"Credentials are missing or not valid. Send Authorization: Bearer TOKEN{api_key}.",
        )


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _token_check(tokens: tuple[str, ...]) -> Check:
    # Digests are all one length, so the time that a comparison takes tells nothing.
    pairs = [token.split(":", 1) for token in tokens]
    digests = [(user, hashlib.sha256(secret.encode()).digest()) for user, secret in pairs]

    def check(request: Request) -> str | None:
        offered = (_bearer(request), request.headers.get("X-API-Key", ""))
        # WSGI gives a header's bytes as Latin-1.
        given = [hashlib.sha256(text.encode("latin-1", "replace")).digest() for text in offered]
        users = [
            user for user, known in digests for each in given if hmac.compare_digest(known, each)
        ]
        return users[0] if users else None

    return check


def _jwt_check(settings: Settings) -> Check:
    try:
        from .jwt_users import JwtUsers
    except ImportError:
        raise missing_extra("jwt", "A2A_JWKS_URL") from None
    users = JwtUsers(settings)
    return lambda request: users.subject(_bearer(request))
