"""An agent's routes, as one Flask blueprint.

The guard runs before each of them, and an exception in any becomes the protocol's JSON error. So
an extension cannot forget either, and the app's own error handlers never see an A2A error.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flask import Blueprint, Flask, Response, request

from .card import CARD_PATHS
from .refusals import RefusalWriter, error_reply, plain_refusal

if TYPE_CHECKING:
    from .mount import Mount


@dataclass
class Route:
    view: Callable[..., Response]  # It is given the mount, and the path's variables.
    public: bool = False  # Any other route needs credentials, if the agent asks for them.
    write_refusal: RefusalWriter = plain_refusal
    websocket: bool = False


class Routes:
    def __init__(self, mount: Mount) -> None:
        self.blueprint = Blueprint(f"flask_a2a{mount.url_prefix}".replace(".", "_"), __name__)
        self.after_request: list[Callable[[Response], Response]] = []
        self.on_refusal: list[Callable[[Exception], None]] = []  # At a route that is not public.
        self._mount = mount
        self._by_path: dict[tuple[str, str], Route] = {}
        self._by_endpoint: dict[str | None, Route] = {}

    def add(self, method: str, path: str, view: Callable[..., Response], **options: Any) -> None:
        """Adds a route, or replaces one. The options are those of Route."""
        self._by_path[method, path] = Route(view, **options)

    def register(self, app: Flask, whole_app: bool = False, root_card: bool = False) -> None:
        """With `whole_app`, the guard also covers the routes that the author adds."""
        prefix = self._mount.url_prefix
        for (method, path), route in self._by_path.items():
            self._add_rule(app, method, prefix + path, route)
            if root_card and prefix and path in CARD_PATHS:
                self._add_rule(app, method, path, route)
        guarded = app if whole_app else self.blueprint
        guarded.before_request(self._admit)
        for finish in self.after_request:
            guarded.after_request(finish)
        if prefix:
            app.before_request(self._refuse_unknown_path)
        app.register_blueprint(self.blueprint)

    def _add_rule(self, app: Flask, method: str, path: str, route: Route) -> None:
        def view(**variables: str) -> Response:
            try:
                return route.view(self._mount, **variables)
            except Exception as error:
                return self.refuse(error)

        endpoint = f"{method} {path}".replace(".", "_")
        if any(name.endswith(f".{endpoint}") for name in app.view_functions):
            raise ValueError(f"Another agent has the route {method} {path}, so one would lose it.")
        self._by_endpoint[f"{self.blueprint.name}.{endpoint}"] = route
        # Many clients turn a redirected POST into a GET, so a stray slash never redirects.
        options = {"strict_slashes": False, "merge_slashes": False, "websocket": route.websocket}
        self.blueprint.add_url_rule(path, endpoint, view, None, methods=[method], **options)

    def has(self, endpoint: str | None) -> bool:
        return endpoint in self._by_endpoint

    def _admit(self) -> Response | None:
        route = self._by_endpoint.get(request.endpoint)
        try:
            return self._mount.guard.admit(public=bool(route and route.public))
        except Exception as error:
            return self.refuse(error)

    def refuse(self, error: Exception) -> Response:
        route = self._by_endpoint.get(request.endpoint)
        for tell in self.on_refusal if route and not route.public else ():
            tell(error)
        return error_reply(error, route.write_refusal if route else plain_refusal)

    def _refuse_unknown_path(self) -> Response | None:
        error, is_ours = request.routing_exception, f"{self._mount.url_prefix}/"
        if error and error.code in (404, 405) and f"{request.path}/".startswith(is_ours):
            return self.refuse(error)
        return None

    def give_way(self, path: str) -> None:
        """Drops our methods at a path where the app has a route of its own."""
        every_rule = self._mount.app.url_map.iter_rules()
        rules = [rule for rule in every_rule if _shape(rule.rule) == _shape(path)]
        theirs = [rule for rule in rules if not self.has(rule.endpoint)]
        taken = {method for rule in theirs for method in rule.methods or ()}
        for rule in rules:
            if self.has(rule.endpoint):
                rule.methods = (rule.methods or set()) - taken


def _shape(path: str) -> str:
    """What a rule matches, whatever its variables are called."""
    return re.sub(r"(string:)?\w+>", ">", path).rstrip("/")
