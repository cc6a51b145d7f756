"""Agent: a whole Flask app that serves one agent."""

import inspect
import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from flask import Flask, request
from flask.logging import has_level_handler
from werkzeug.exceptions import HTTPException

from .agent import A2A
from .card import DEFAULT_MODES, build_card
from .declaring import first_paragraph
from .envfile import load_env_file
from .guard import is_loopback
from .mount import Mount
from .wire import Json


class Agent(A2A, Flask):
    """A Flask app that serves one agent, at its root. It takes Flask's own keywords too."""

    def __init__(
        self,
        import_name: str,
        name: str,
        description: str | None = None,
        *,
        version: str = "1.0.0",
        provider: Mapping[str, str] | None = None,
        documentation_url: str | None = None,
        icon_url: str | None = None,
        default_input_modes: Sequence[str] | None = None,
        default_output_modes: Sequence[str] = DEFAULT_MODES,
        extensions: Sequence[Mapping[str, Any]] = (),
        card_fields: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        flask_keywords = inspect.signature(Flask).parameters.keys() & settings.keys()
        Flask.__init__(self, import_name, **{each: settings.pop(each) for each in flask_keywords})
        A2A.__init__(
            self,
            name,
            description or first_paragraph(sys.modules.get(import_name)),
            version=version,
            provider=provider,
            documentation_url=documentation_url,
            icon_url=icon_url,
            default_input_modes=default_input_modes,
            default_output_modes=default_output_modes,
            extensions=extensions,
            card_fields=card_fields,
            **settings,
        )
        _log_to_stderr(logging.getLogger("flask_a2a"), self.logger)
        load_env_file()
        self.url_map.strict_slashes = self.url_map.merge_slashes = False
        self.init_app(self)
        self.mount: Mount = self.extensions["flask_a2a"][""]
        self.mount.card = self.card  # A subclass may override it.
        self.settings = self.mount.settings

    def card(self, url: str, extended: bool = False) -> Json:
        """The agent card, for callers who reach the agent at `url`."""
        return build_card(self.mount, url, extended)

    def add_url_rule(self, rule: str, *arguments: Any, **options: Any) -> None:
        """Lets an author's route win over the agent's. Flask alone would pick the first, unsaid."""
        super().add_url_rule(rule, *arguments, **options)
        if hasattr(self, "mount"):
            self.mount.routes.give_way(rule)

    def handle_http_exception(self, e: HTTPException) -> Any:
        """A wrong address gets the protocol's JSON, unless the author has a handler for it."""
        handled = super().handle_http_exception(e)
        routes = self.mount.routes
        is_authors = request.endpoint not in (None, "static") and not routes.has(request.endpoint)
        return routes.refuse(e) if handled is e and not is_authors else handled

    def run(
        self,
        host: str | None = None,
        port: int | None = None,
        debug: bool | None = None,
        load_dotenv: bool = False,
        **options: Any,
    ) -> None:
        """Flask's development server, for one machine and one process."""
        self.mount.start()  # Reports a bad store now, and takes up unfinished work.
        self.mount.guard.loopback_only = is_loopback(host or "localhost")
        try:
            # The settings have read .env already. Flask would also search the folders above.
            super().run(host, port, debug, load_dotenv, **options)
        finally:
            self.close(grace_seconds=0)


def _log_to_stderr(*loggers: logging.Logger) -> None:
    """Shows each task's log line, unless the author has set logging up in another way."""
    for logger in loggers:
        if not has_level_handler(logger):
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
            logger.addHandler(handler)
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.INFO)
