"""An agent's routes, as one Flask blueprint.

The guard runs before each of them, and an exception in any becomes the protocol's JSON error. So
a layer cannot forget either, and the app's own error handlers never see an A2A error.
"""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from blinker import Signal
from flask import Blueprint, Flask, Response, request
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Rule

from ..core.agent import FOR_ANY_ORIGIN
from ..core.errors import quoted
from .card import CARD_PATHS
from .guard import Guard
from .refusals import RefusalWriter, error_reply, rest_refusal

refused = Signal()  # With `error`, at a route that is not public. Its sender is the Routes.


@dataclass
class Route:
    view: Callable[..., Response]
    is_public: bool  # Any other route needs credentials, if the agent asks for them.
    write_refusal: RefusalWriter
    is_websocket: bool
    is_card: bool  # The pages of any site may read it.


class Routes:
    """Each view is given `mount`, and then the variables of its path."""

    def __init__(self, mount: object, url_prefix: str, guard: Guard) -> None:
        self.blueprint = Blueprint(f"flask_a2a{url_prefix}".replace(".", "_"), __name__)
        self._mount, self._prefix, self._guard = mount, url_prefix, guard
        self._by_path: dict[tuple[str, str], Route] = {}
        self._by_endpoint: dict[str | None, Route] = {}
        self._taken: set[tuple[str, str]] = set()  # Each verb, with the shape of its whole path.

    def add(
        self,
        verb: str,
        path: str,
        view: Callable[..., Response],
        *,
        public: bool = False,
        write_refusal: RefusalWriter = rest_refusal,
        websocket: bool = False,
    ) -> None:
        """Adds a route, or replaces one."""
        is_card = path.endswith(CARD_PATHS)
        self._by_path[verb, path] = Route(view, public, write_refusal, websocket, is_card)

    def register(self, app: Flask, whole_app: bool = False, root_card: bool = False) -> None:
        """With `whole_app`, the guard also covers the routes that the author adds."""
        self._guard.is_whole_app = whole_app
        for (verb, path), route in self._by_path.items():
            self._add_rule(verb, self._prefix + path, route)
            if root_card and self._prefix and path in CARD_PATHS:
                self._add_rule(verb, path, route)
        if not whole_app:
            self._refuse_clashes(app.url_map.iter_rules())
        (app if whole_app else self.blueprint).before_request(self._admit)
        self.blueprint.after_request(self._share_card)
        if self._prefix:
            app.before_request(self._refuse_unknown_path)
        app.register_blueprint(self.blueprint)
        if not whole_app:
            self._watch_new_routes(app)

    def _add_rule(self, verb: str, path: str, route: Route) -> None:
        def view(**variables: str) -> Response:
            try:
                return route.view(self._mount, **variables)
            except Exception as error:
                return self.refuse(error)

        endpoint = f"{verb} {path}".replace(".", "_")
        self._taken.add((verb, _shape(path)))
        self._by_endpoint[f"{self.blueprint.name}.{endpoint}"] = route
        # Many clients turn a redirected POST into a GET, so a stray slash never redirects.
        options = {"strict_slashes": False, "merge_slashes": False, "websocket": route.is_websocket}
        self.blueprint.add_url_rule(path, endpoint, view, None, methods=[verb], **options)

    def _refuse_clashes(self, rules: Iterable[Rule]) -> None:
        """Of two routes that are alike, Flask would serve the first and say nothing."""
        for rule in rules:
            for verb in rule.methods or ():
                if (verb, _shape(rule.rule)) in self._taken and not rule.subdomain:
                    raise ValueError(
                        f"The agent needs the route {verb} {rule.rule}, which {rule.endpoint!r} "
                        "has too. Give init_app a url_prefix that nothing else uses."
                    )

    def _watch_new_routes(self, app: Flask) -> None:
        """A factory often adds its own routes after its extensions. Flask has no signal for it."""
        add = app.url_map.add

        def check_and_add(rule: Rule) -> None:
            self._refuse_clashes(rule.get_rules(app.url_map))
            add(rule)

        app.url_map.add = check_and_add  # type: ignore[method-assign,assignment]

    def has(self, endpoint: str | None) -> bool:
        return endpoint in self._by_endpoint

    def _admit(self) -> Response | None:
        route = self._by_endpoint.get(request.endpoint)
        try:
            return self._guard.admit(
                public=bool(route and route.is_public), any_origin=bool(route and route.is_card)
            )
        except Exception as error:
            return self.refuse(error)

    def _share_card(self, reply: Response) -> Response:
        route = self._by_endpoint.get(request.endpoint)
        if route and route.is_card:
            reply.headers.update(FOR_ANY_ORIGIN)
        return reply

    def refuse(self, error: Exception) -> Response:
        route = self._by_endpoint.get(request.endpoint)
        if route and not route.is_public:
            refused.send(self, error=error)
        if isinstance(error, HTTPException) and error is request.routing_exception:
            error.description = self._directions()
        return error_reply(error, route.write_refusal if route else rest_refusal)

    def _directions(self) -> str:
        """For a request that fits no route."""
        verbs = {self._prefix + path: verb for verb, path in self._by_path}
        near = difflib.get_close_matches(request.path[:200], verbs, n=1, cutoff=0.85)
        hint = f" Did you mean {verbs[near[0]]} {near[0]}?" if near else ""
        return (
            f"There is no {request.method} {quoted(request.path)} here.{hint} POST JSON-RPC to the "
            "agent's base URL, or GET /.well-known/agent-card.json under it."
        )

    def _refuse_unknown_path(self) -> Response | None:
        error = request.routing_exception
        if error and error.code in (404, 405) and f"{request.path}/".startswith(f"{self._prefix}/"):
            return self.refuse(error)
        return None

    def yield_path(self, app: Flask, path: str) -> None:
        """Drops our verbs at a path where the app has a route of its own."""
        rules = [rule for rule in app.url_map.iter_rules() if _shape(rule.rule) == _shape(path)]
        theirs = [rule for rule in rules if not self.has(rule.endpoint)]
        taken = {verb for rule in theirs for verb in rule.methods or ()}
        for rule in rules:
            if self.has(rule.endpoint):
                rule.methods = (rule.methods or set()) - taken


def _shape(path: str) -> str:
    """What a rule matches, whatever its variables are called."""
    return re.sub(r"<(string:|path:|uuid:)?\w+>", "<>", path).rstrip("/")
