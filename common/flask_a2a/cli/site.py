"""What a server serves: one app at /, or several at /NAME, with a list of them at the root."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from flask import Flask, Response
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from ..core.errors import Fault, ProtocolError
from ..ext.playground import page_for_browsers
from ..web.about import health, ping, text_reply
from ..web.guard import is_loopback
from ..web.http import site_url
from ..web.mount import Mount
from ..web.refusals import error_reply
from .loading import mounts_of


@dataclass
class Site:
    app: Callable[..., Any]
    mounts: list[Mount]


def site_of(apps: Mapping[str, Flask], host: str, url: str) -> Site:
    """For a server that listens on `host`, and that this machine reaches at `url`."""
    mounts = []
    for name, app in apps.items():
        for mount in mounts_of(app):
            mount.path_in_site = f"/{quote(name)}" if len(apps) > 1 else ""
            mount.guard.is_under_serve = True
            mount.guard.loopback_only = is_loopback(host)
            mounts.append(mount)
    for mount in mounts:
        mount.a2a.neighbours = [url + path_of(each) for each in mounts if each.a2a is not mount.a2a]
    return Site(_side_by_side(mounts) if len(apps) > 1 else mounts[0].app, mounts)


def path_of(mount: Mount) -> str:
    return mount.path_in_site + quote(mount.url_prefix)


def _side_by_side(mounts: Sequence[Mount]) -> DispatcherMiddleware:
    root = Flask(__name__, static_folder=None)
    root.before_request(mounts[0].guard.check_site)
    root.register_error_handler(Exception, error_reply)

    def cards() -> dict[str, Any]:
        urls = {site_url(each.settings) + path_of(each): each for each in mounts}
        return {url: mount.write_card(url) for url, mount in urls.items()}

    @root.get("/")
    def index() -> Response:
        lines = [
            f"{url}\n  {card['name']}: {card['description']}\n" for url, card in cards().items()
        ]
        reply = text_reply("\n".join(lines))
        # The page borrows an agent's stylesheet, since any path at the root may be an agent's.
        lender = next((each for each in mounts if each.settings.playground), None)
        if not lender:
            return reply
        return page_for_browsers(
            reply,
            "index.html",
            assets_under=f".{path_of(lender)}/",
            cards={path_of(each): each.write_card(path_of(each)) for each in mounts},
        )

    root.add_url_rule("/health", "health", lambda: health(*mounts))
    root.add_url_rule("/ping", "ping", lambda: ping(*mounts))

    @root.errorhandler(404)
    @root.errorhandler(405)
    def name_the_agents(_: NotFound) -> Response:
        problem = (
            f"Each agent here has a URL of its own, with its card under it: {' '.join(cards())}"
        )
        return error_reply(ProtocolError(Fault.NO_SUCH_ROUTE, problem))

    # WSGI gives a path's bytes as Latin-1.
    apps: Any = {unquote(each.path_in_site, "latin-1"): each.app for each in mounts}
    return DispatcherMiddleware(root, apps)
