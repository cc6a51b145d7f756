"""The one check before every route: is the host ours, is the page allowed, and who is calling?"""

import ipaddress
from collections.abc import Callable
from urllib.parse import urlsplit

from flask import Request, Response, request

from ..core.errors import Fault, ProtocolError, quoted
from ..core.wire import Json
from ..settings import Settings, origin_of
from .http import asked_host, site_url

USER = "flask_a2a.user"


class Refused(Exception):
    """Why a check does not know the caller. It is for the log, and never holds the credential."""


def current_user() -> str:
    """Whom the guard let in. On an open agent, everyone is the same user, ""."""
    return str(request.environ[USER])


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.loopback_only = False
        # ext/auth.py replaces these: what names the caller or raises, and what the card says of it.
        self.identify: Callable[[Request], str] = lambda request: ""
        self.security_schemes: dict[str, Json] = {}

    def admit(self, public: bool) -> Response | None:
        self.check_site()
        if request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers:
            return Response(status=204)  # A browser's preflight never carries credentials.
        if not public:
            request.environ[USER] = self.identify(request)
        return None

    def check_site(self) -> None:
        """Keeps a web page from using an agent on its visitor's machine, and the API key in it."""
        if self.loopback_only and not self._is_own_host(asked_host()):
            raise ProtocolError(
                Fault.PERMISSION_DENIED,
                f"This agent is on loopback, and does not answer to {quoted(asked_host())}. "
                "Call it as localhost, or set A2A_PUBLIC_URL to the address that you use.",
            )
        origin = request.headers.get("Origin", "").lower()
        if origin and origin not in self.settings.cors_origins and not self._is_own_origin(origin):
            raise ProtocolError(
                Fault.PERMISSION_DENIED,
                f"Pages at {quoted(origin)} may not call this agent. "
                "To allow them, add that origin to A2A_CORS_ORIGINS.",
            )

    def _is_own_host(self, host: str) -> bool:
        # A site can point its own name at 127.0.0.1, and then its pages count as same-origin.
        name = (host if host.endswith("]") else host.rsplit(":", 1)[0]).strip("[]").lower()
        return is_loopback(name) or name == urlsplit(self.settings.public_url or "").hostname

    def _is_own_origin(self, origin: str) -> bool:
        # Behind a proxy that ends TLS, the scheme of this request says nothing of the page's.
        urls = (f"http://{asked_host()}", f"https://{asked_host()}", site_url(self.settings))
        return origin in map(origin_of, urls)


def is_loopback(host: str) -> bool:
    if host in ("localhost", "127.0.0.1") or host.endswith(".localhost"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
