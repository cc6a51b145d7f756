"""The address by which callers reach an agent."""

from urllib.parse import quote

from flask import request

from ..settings import Settings


def base_url(settings: Settings, mount: str = "") -> str:
    """Has no trailing slash. `mount` is the agent's path among several, such as "/echo"."""
    if settings.public_url:
        return settings.public_url.rstrip("/") + mount
    scheme, host, prefix = request.scheme, asked_host(), ""
    if settings.trust_proxy:
        scheme, host = _forwarded("Proto") or scheme, _forwarded("Host") or host
        prefix = f"/{_forwarded('Prefix').strip('/')}".rstrip("/")
    return f"{scheme}://{host}{prefix}{quote(request.script_root)}"


def asked_host() -> str:
    # Werkzeug gives no host for a name with an underscore, which a container's often has.
    return request.host or request.headers.get("Host", "")


def _forwarded(name: str) -> str:
    # The last value is our own proxy's. Any before it came from the caller.
    return request.headers.get(f"X-Forwarded-{name}", "").split(",")[-1].strip()
