"""A2A 1.0 over HTTP+JSON. The routes themselves are in rest_routes.py."""

from ..mount import Mount
from .rest_routes import add_routes


def init_app(mount: Mount) -> None:
    mount.interfaces.append(("HTTP+JSON", "1.0"))
    add_routes(mount, lambda body: mount.dialects.known["1.0"], card_path="/extendedAgentCard")
