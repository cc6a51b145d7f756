"""Works out who is calling: by a listed token, a JWT, or the author's own callback."""

import hashlib
import hmac
import logging
from collections.abc import Callable

from flask import Request

from ..core.errors import Fault, ProtocolError
from ..settings import Settings, missing_extra
from ..web.guard import Refused
from ..web.mount import Mount

log = logging.getLogger(__name__)

CredentialCheck = Callable[[Request], str | None]

# How the card describes each kind of credential.
SCHEMES = {
    "bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}},
    "apiKey": {"apiKeySecurityScheme": {"location": "header", "name": "X-API-Key"}},
    "jwt": {"httpAuthSecurityScheme": {"scheme": "bearer", "bearerFormat": "JWT"}},
}


def install(mount: Mount) -> None:
    authenticator = Authenticator(mount.settings)
    mount.guard.identify = authenticator.user
    mount.guard.security_schemes = {name: SCHEMES[name] for name in authenticator.schemes}


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self.schemes: list[str] = []
        self._checks: list[CredentialCheck] = []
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
        """The caller's name, from the first check that knows it."""
        causes = []
        for check in self._checks:
            try:
                user = check(request)
            except Refused as cause:
                causes.append(str(cause))
                continue
            if user and not isinstance(user, str):
                raise TypeError("An auth callback returns the user's name as a str, or None.")
            if user:
                return user
            causes.append("not known to the auth callback")
        if "Authorization" in request.headers or "X-API-Key" in request.headers:
            log.warning("Credentials were refused: %s", "; ".join(causes))
        api_key = " or X-API-Key: TOKEN" if "apiKey" in self.schemes else ""
        raise ProtocolError(
            Fault.UNAUTHENTICATED,
            f"Credentials are missing or not valid. Send Authorization: Bearer TOKEN{api_key}.",
        )


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _token_check(tokens: tuple[str, ...]) -> CredentialCheck:
    # Digests are all one length, so the time that a comparison takes tells nothing.
    pairs = [token.split(":", 1) for token in tokens]
    digests = [(user, hashlib.sha256(secret.encode()).digest()) for user, secret in pairs]

    def check(request: Request) -> str:
        offered = (_bearer(request), request.headers.get("X-API-Key", ""))
        # WSGI gives a header's bytes as Latin-1.
        given = [hashlib.sha256(text.encode("latin-1", "replace")).digest() for text in offered]
        users = [
            user for user, known in digests for each in given if hmac.compare_digest(known, each)
        ]
        if not users:
            raise Refused("not in A2A_TOKENS")
        return users[0]

    return check


def _jwt_check(settings: Settings) -> CredentialCheck:
    try:
        from .jwt import JwtUsers
    except ImportError:
        raise missing_extra("jwt", "A2A_JWKS_URL") from None
    users = JwtUsers(settings)
    return lambda request: users.subject(_bearer(request))
