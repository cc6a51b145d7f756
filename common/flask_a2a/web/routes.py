"""Puts the guard, the error handler and every route on an app."""

from flask import Flask

from . import about, agentle, home, pmoves, python_a2a, rest, rpc
from .failures import error_reply
from .guard import Guard

MAX_WEBSOCKET_MESSAGE_BYTES = 4096
BLUEPRINTS = [module.routes for module in (rpc, rest, about, home, python_a2a, agentle, pmoves)]


def install(app: Flask, guard: Guard) -> None:
    # Many clients turn a redirected POST into a GET, so a stray slash never redirects.
    app.url_map.strict_slashes = False
    app.url_map.merge_slashes = False
    app.config["SOCK_SERVER_OPTIONS"] = {
        "ping_interval": 25,
        "max_message_size": MAX_WEBSOCKET_MESSAGE_BYTES,
    }
    app.before_request(guard.admit)
    if guard.settings.cors_origins:
        app.after_request(guard.add_cors_headers)
    app.register_error_handler(Exception, error_reply)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint)


def give_way(app: Flask, path: str) -> None:
    """Lets an author's route win over ours at one path. Flask alone would pick ours, unsaid."""
    prefixes = tuple(f"{blueprint.name}." for blueprint in BLUEPRINTS)
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.rstrip("/") == path.rstrip("/")]
    theirs = [rule for rule in rules if not rule.endpoint.startswith(prefixes)]
    taken = {method for rule in theirs for method in rule.methods or ()}
    for rule in rules:
        if rule.endpoint.startswith(prefixes):
            rule.methods = (rule.methods or set()) - taken
