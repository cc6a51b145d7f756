"""Several agents in one server, each at /NAME, with a list of them at the root."""

from collections.abc import Mapping
from typing import Any

from flask import Flask, Response
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from ..protocol.errors import Fault, ProtocolError
from .address import base_url
from .bodies import json_reply
from .context import Served
from .failures import error_reply
from .pages import page_or_text


def site(agents: Mapping[str, Served]) -> DispatcherMiddleware:
    root = Flask(__name__, static_folder=None)
    root.before_request(next(iter(agents.values())).guard.check_site)
    root.register_error_handler(Exception, error_reply)

    def cards() -> dict[str, Any]:
        urls = {base_url(agent.settings) + agent.mount: agent for agent in agents.values()}
        return {url: agent.card(url) for url, agent in urls.items()}

    @root.get("/")
    def index() -> Response:
        lines = [
            f"{url}\n  {card['name']}: {card['description']}\n" for url, card in cards().items()
        ]
        # The page borrows an agent's stylesheet, since any path at the root may be an agent's.
        lender = next((agent for agent in agents.values() if agent.settings.playground), None)
        return page_or_text(
            "index.html" if lender else None,
            "\n".join(lines),
            assets_under=f".{lender.mount}/" if lender else "",
            cards={agent.mount: agent.card(agent.mount) for agent in agents.values()},
        )

    @root.get("/health")
    def health() -> Response:
        for agent in agents.values():
            agent.service.store.check_writable()
        return json_reply({"status": "ok"})

    @root.errorhandler(404)
    @root.errorhandler(405)
    def name_the_agents(_: NotFound) -> Response:
        problem = (
            f"Each agent here has a URL of its own, with its card under it: {' '.join(cards())}"
        )
        return error_reply(ProtocolError(Fault.NO_SUCH_ROUTE, problem))

    # WSGI gives a path's bytes as Latin-1.
    mounts: Any = {f"/{name.encode().decode('latin-1')}": agent for name, agent in agents.items()}
    return DispatcherMiddleware(root, mounts)
