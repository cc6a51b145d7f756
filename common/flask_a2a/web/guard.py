"""The one check before every route: is the host ours, is the page allowed, and who is calling?"""

import ipaddress
from collections.abc import Callable
from urllib.parse import urlsplit

from flask import Request, Response, request

from ..core.errors import Fault, ProtocolError, quoted
from ..core.wire import Json
from ..settings import Settings, origin_of
from .http import asked_host, site_url

# Keys of a request's environ. The user is "" if the caller is local, and None for a stranger.
USER = "flask_a2a.user"
IS_TEST = "flask_a2a.is_test"
PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_", "HTTP_X_REAL_IP", "HTTP_VIA")


class Refused(Exception):
    """Why a check does not know the caller. It is for the log, and never holds the credential."""


class Guard:
    def __init__(self, settings: Settings, check_config: Callable[[], None]) -> None:
        self.settings, self._check_config = settings, check_config
        self.is_whole_app = self.is_under_serve = self.loopback_only = False
        # ext/auth.py replaces these: what names the caller or raises, and what the card says of it.
        self.identify: Callable[[Request], str | None] = self._local_user
        self.security_schemes: dict[str, Json] = {}

    def admit(self, public: bool, any_origin: bool) -> Response | None:
        self._check_config()
        self.check_site(any_origin)
        if request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers:
            return Response(status=204)  # A browser's preflight never carries credentials.
        if not public:
            request.environ[USER] = self.identify(request)
        return None

    def _local_user(self, request: Request) -> str | None:
        """Without credentials, all local callers are the user "". Any other is a stranger."""
        return "" if self._is_run_for_one_machine() and _came_straight_from_here() else None

    def _is_run_for_one_machine(self) -> bool:
        """A proxy's request can look just like curl's, so the request alone does not tell."""
        settings, environ = self.settings, request.environ
        is_flasks_server = environ.get("SERVER_SOFTWARE", "").startswith("Werkzeug/")
        is_run_so = self.is_under_serve or is_flasks_server or IS_TEST in environ
        hosts = (urlsplit(settings.public_url or "").netloc, settings.grpc_public_address)
        names_another_host = any(host and not is_loopback(_without_port(host)) for host in hosts)
        return self.is_whole_app and is_run_so and not (settings.trust_proxy or names_another_host)

    def check_site(self, any_origin: bool = False) -> None:
        """Keeps a web page from using an agent on its visitor's machine, and the API key in it."""
        if self.loopback_only and not self._is_own_host(asked_host()):
            raise ProtocolError(
                Fault.PERMISSION_DENIED,
                f"This agent is on loopback, and does not answer to {quoted(asked_host())}. "
                "Call it as localhost, or set A2A_PUBLIC_URL to the address that you use.",
            )
        origin = request.headers.get("Origin", "").lower()
        is_allowed = any_origin or origin in self.settings.cors_origins
        if origin and not is_allowed and not self._is_own_origin(origin):
            raise ProtocolError(
                Fault.PERMISSION_DENIED,
                f"Pages at {quoted(origin)} may not call this agent. "
                "To allow them, add that origin to A2A_CORS_ORIGINS.",
            )

    def _is_own_host(self, host: str) -> bool:
        # A site can point its own name at 127.0.0.1, and then its pages count as same-origin.
        name = _without_port(host)
        return is_loopback(name) or name == urlsplit(self.settings.public_url or "").hostname

    def _is_own_origin(self, origin: str) -> bool:
        # Behind a proxy that ends TLS, the scheme of this request says nothing of the page's.
        urls = (f"http://{asked_host()}", f"https://{asked_host()}", site_url(self.settings))
        return origin in map(origin_of, urls)


def _came_straight_from_here() -> bool:
    return (
        is_loopback(request.remote_addr or "")
        and is_loopback(_without_port(asked_host()))
        and request.environ["SERVER_PROTOCOL"] >= "HTTP/1.1"  # nginx long proxied in 1.0.
        and not any(name.startswith(PROXY_HEADERS) for name in request.environ)
    )


def _without_port(host: str) -> str:
    return (host if host.endswith("]") else host.rsplit(":", 1)[0]).strip("[]").lower()


def is_loopback(host: str) -> bool:
    if host in ("localhost", "127.0.0.1") or host.endswith(".localhost"):
        return True
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
