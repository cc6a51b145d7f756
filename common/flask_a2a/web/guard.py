"""The one check before every route: is the host ours, is the page allowed, and who is calling?"""

import ipaddress
from urllib.parse import urlsplit

from flask import Response, request

from ..protocol.errors import Fault, ProtocolError, quoted
from ..settings import Settings
from .address import base_url
from .auth import Authenticator

# Any route that is not named here needs credentials, so a new one cannot be forgotten.
OPEN_ENDPOINTS = frozenset({"about.card", "about.health", "home.page", "home.asset"})


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.authenticator = Authenticator(settings)
        self.loopback_only = False

    def admit(self) -> Response | None:
        self.check_site()
        if request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers:
            return Response(status=204)  # A browser's preflight never carries credentials.
        if request.endpoint not in OPEN_ENDPOINTS:
            request.environ["flask_a2a.user"] = self.authenticator.user(request)
        return None

    def check_site(self) -> None:
        """Keeps a web page from using an agent on its visitor's machine, and the API key in it."""
        if self.loopback_only and not self._is_own_host(request.host):
            raise ProtocolError(
                Fault.PERMISSION_DENIED,
                f"This agent is on loopback, and does not answer to {quoted(request.host)}. "
                "Call it as localhost, or set A2A_PUBLIC_URL to the address that you use.",
            )
        origin = request.headers.get("Origin", "").lower()
        if origin and origin not in self.settings.cors_origins and not self._is_own_origin(origin):
            raise ProtocolError(
                Fault.PERMISSION_DENIED,
                f"Pages at {quoted(origin)} may not call this agent. "
                "To allow them, add that origin to A2A_CORS_ORIGINS.",
            )

    def add_cors_headers(self, response: Response) -> Response:
        response.vary.add("Origin")
        origin = request.headers.get("Origin", "").lower()
        if origin in self.settings.cors_origins:
            asked = request.headers.get("Access-Control-Request-Headers", "")
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE"
            response.headers["Access-Control-Allow-Headers"] = asked
            response.headers["Access-Control-Expose-Headers"] = "A2A-Extensions, Retry-After"
        return response

    def _is_own_host(self, host: str) -> bool:
        # A site can point its own name at 127.0.0.1, and then its pages count as same-origin.
        name = (host if host.endswith("]") else host.rsplit(":", 1)[0]).strip("[]").lower()
        return is_loopback(name) or name == urlsplit(self.settings.public_url or "").hostname

    def _is_own_origin(self, origin: str) -> bool:
        public_host = base_url(self.settings).split("/")[2]
        return origin.partition("://")[2] in (request.host.lower(), public_host.lower())


def is_loopback(host: str) -> bool:
    if host in ("localhost", "127.0.0.1") or host.endswith(".localhost"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
