"""A2A 0.3 over HTTP+JSON: the paths of 1.0 under /v1, with the bodies in v0_3_proto.py.

A webhook that is registered here is stored as one of 0.3, and is posted what JSON-RPC's are. That
is also what a2a-sdk 0.3 posts, whatever the binding.
"""

from typing import Any

from flask import request

from ..ext.rest_routes import add_routes
from ..mount import Mount
from ..wire import Json
from .v0_3_files import HEADER, FileEncoding
from .v0_3_proto import ProtoDialect


def init_app(mount: Mount) -> None:
    add_routes(mount, _callers_dialect, card_path="/card", prefix="/v1")
    if "0.3" in mount.dialects.served:
        mount.interfaces.append(("HTTP+JSON", "0.3"))
        mount.card_edits.append(_add_interface)


def _callers_dialect(body: Any) -> ProtoDialect:
    if HEADER in request.headers:
        return ProtoDialect(FileEncoding.named(request.headers[HEADER]))
    return ProtoDialect(FileEncoding(twice=_may_be_the_python_sdk(body)))


def _may_be_the_python_sdk(body: Any) -> bool:
    """a2a-sdk does not name itself. It calls with httpx, and each send has a configuration."""
    is_send = isinstance(body, dict) and ("message" in body or "request" in body)
    if is_send and "configuration" not in body:
        return False
    return request.user_agent.string.startswith("python-httpx/")


def _add_interface(card: Json, url: str) -> None:
    # JSON-RPC is left out. a2a-sdk would take its URL from here, and ignore a caller's `card.url`.
    card.setdefault("additionalInterfaces", []).append({"url": url, "transport": "HTTP+JSON"})
