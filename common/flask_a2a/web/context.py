"""What the routes know of the agent that is serving the request."""

from typing import Protocol, cast

from flask import current_app, request

from ..protocol.card import Extension
from ..protocol.fields import Json
from ..settings import Settings
from ..tasks.service import Service
from .address import base_url
from .guard import Guard


class Served(Protocol):
    settings: Settings
    extensions_offered: list[Extension]
    guard: Guard
    mount: str

    @property
    def service(self) -> Service: ...

    def card(self, url: str, extended: bool = False) -> Json: ...


agent = cast(Served, current_app)


def current_user() -> str:
    """Whom the guard let in. On an open agent, everyone is the same user, ""."""
    return str(request.environ["flask_a2a.user"])


def agent_url() -> str:
    return base_url(agent.settings, agent.mount)
