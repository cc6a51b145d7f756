"""Puts the guard, the error handler and every route on an app."""

from flask import Flask

from . import about, agentle, home, pmoves, python_a2a, rest, rpc
from .failures import error_reply
from .guard import Guard

MAX_WEBSOCKET_MESSAGE_BYTES = 4096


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
    for module in (rpc, rest, about, home, python_a2a, agentle, pmoves):
        app.register_blueprint(module.routes)
