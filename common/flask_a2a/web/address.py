"""The address by which callers reach an agent."""

from flask import request

from ..settings import Settings


def base_url(settings: Settings, mount: str = "") -> str:
    """Has no trailing slash. `mount` is the agent's path among several, such as "/echo"."""
    if settings.public_url:
        return settings.public_url.rstrip("/") + mount
    if not settings.trust_proxy:
        return request.root_url.rstrip("/")
    scheme, host = _forwarded("Proto") or request.scheme, _forwarded("Host") or request.host
    return f"{scheme}://{host}{_forwarded('Prefix').rstrip('/')}{request.script_root}"


def _forwarded(name: str) -> str:
    # The last value is our own proxy's. Any before it came from the caller.
    return request.headers.get(f"X-Forwarded-{name}", "").split(",")[-1].strip()
