"""The public A2A and Agent: the core's agent, with every layer put on it."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload
from weakref import WeakSet

import click
from flask import Flask, request
from flask.helpers import get_debug_flag
from flask.logging import has_level_handler
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, is_running_from_reloader

from . import core
from .compat import adk, agentle, agentle_socket, pmoves, python_a2a, v0_1, v0_3, v0_3_rest
from .core.agent import DEFAULT_MODES, first_paragraph
from .core.wire import Json
from .ext import (
    auth,
    cors,
    delegation,
    gunicorn,
    idempotency,
    metrics,
    playground,
    signing,
    tracing,
)
from .settings import Settings, load_env_file, load_settings
from .skills.file import Message
from .skills.skill import DeclaredSkill, declare
from .skills.tasks import SkillTasks
from .system import refuse_a_taken_port
from .web import about, jsonrpc, middleware, rest
from .web.card import Description, Profile, ProtocolExtension, Provider
from .web.guard import IS_TEST, is_loopback
from .web.mount import Mount

if TYPE_CHECKING:
    from flask.testing import FlaskClient

Function = TypeVar("Function", bound=Callable[..., Any])


def add_layers(mount: Mount) -> None:
    """A later layer's routes replace an earlier one's, and its middleware goes around theirs."""
    settings = mount.settings
    for layer in (jsonrpc, rest, about, metrics, delegation, gunicorn):
        layer.install(mount)
    for layer in (v0_3, v0_3_rest, v0_1, python_a2a, agentle, agentle_socket, pmoves):
        layer.install(mount)
    if settings.has_credentials:
        auth.install(mount)
    if settings.playground:
        playground.install(mount)
    if settings.push_hosts:
        from .ext import webhooks  # It loads requests.

        webhooks.install(mount)
    if settings.signing_key:
        signing.install(mount)
    for layer in (idempotency, adk, middleware, tracing):
        layer.install(mount)


class A2A(core.A2A):
    """An agent, as a Flask extension. Its tasks are stored under its `name`.

    `card_fields` are written over the finished card. Any other keyword is a setting: for example,
    `task_timeout=60` overrides A2A_TASK_TIMEOUT.
    """

    def __init__(
        self,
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
        if unknown := settings.keys() - Settings.model_fields.keys():
            raise TypeError(f"{type(self).__name__}() has no argument {min(unknown)!r}.")
        super().__init__(name, description, version=version)
        self.profile = Profile(
            name=name,
            description=description or name,
            version=version,
            provider=Provider.model_validate(provider) if provider else None,
            documentation_url=documentation_url,
            icon_url=icon_url,
            default_input_modes=default_input_modes or DEFAULT_MODES,
            default_output_modes=default_output_modes,
        ).to_wire()
        listed = [ProtocolExtension.model_validate(each) for each in extensions]
        self.neighbours: list[str] = []  # The URLs of the other agents under `flask-a2a serve`.
        self.settings_given = settings
        self._about = Description(self.profile, listed, dict(card_fields or {}))
        self._default_input_modes = default_input_modes
        self._mounts: WeakSet[Mount] = WeakSet()

    @overload  # type: ignore[override]
    def skill(self, function: Function, /) -> Function: ...

    @overload
    def skill(
        self,
        /,
        *,
        id: str | None = None,
        name: str | None = None,
        description: str | None = None,
        tags: Sequence[str] | None = None,
        examples: Sequence[str | Mapping[str, Any]] | None = None,
        input_modes: Sequence[str] | None = None,
        output_modes: Sequence[str] | None = None,
        task: bool = True,
        resume: bool = False,
        extended: bool = False,
    ) -> Callable[[Function], Function]: ...

    def skill(self, function: Function | None = None, /, **options: Any) -> Any:
        """Makes a function a skill. Its name and its docstring describe it on the card.

        With `task=False` it answers with a bare Message. With `resume=True` it is called again if
        its process stops. With `extended=True` it is listed only on the extended card.
        """
        return super().skill(function, **options)

    def _make_skill(self, function: Callable[..., Any], described: Json) -> DeclaredSkill:
        output_modes = self.profile["defaultOutputModes"]
        return declare(function, self._default_input_modes, output_modes, **described)

    def choose_skill(self, message: Message) -> str:
        """The id of the skill for a new task. Override this to go by the message's content."""
        asked = (message.metadata or {}).get("skillId")
        return next(iter(self.skills), "") if asked is None else str(asked)

    def init_app(self, app: Flask, url_prefix: str | None = "", *, root_card: bool = False) -> None:
        """Serves this agent under a prefix of an app, and touches nothing outside it.

        With `root_card=True` the card is also at the app's own /.well-known/.
        """
        url_prefix = url_prefix or ""
        if "<" in url_prefix:
            raise ValueError("url_prefix cannot hold a variable, since an agent has one address.")
        mount = self.new_mount(app, url_prefix, load_settings(self.settings_given, app))
        mounts: dict[str, Mount] = app.extensions.setdefault("flask_a2a", {})
        for other in mounts.values():
            if other.url_prefix == mount.url_prefix:
                raise ValueError(f"There is an agent at {url_prefix!r}. Give another url_prefix.")
            if other.a2a is not self and other.name == mount.name:
                problem = f"Two agents are named {mount.name!r}, so they would share their tasks."
                raise ValueError(problem)
        is_whole_app = isinstance(self, Flask) and app is self
        if mount.settings.cors_origins:
            cors.install(app if is_whole_app else mount.routes.blueprint, mount.settings)
        mount.routes.register(app, is_whole_app, root_card)
        mounts[mount.url_prefix] = mount
        self._mounts.add(mount)

    def new_mount(self, app: Flask, url_prefix: str, settings: Settings) -> Mount:
        """The agent with all of its layers. Its routes are not yet on the app."""
        tasks = SkillTasks(self.skills, self.profile["name"], settings, app)
        tasks.choose_skill = self.choose_skill
        add_layers(mount := Mount(self, self._about, tasks, url_prefix))
        return mount

    def close(self, grace_seconds: float | None = None) -> None:
        """Gives running tasks time to finish (by default A2A_GRACE_SECONDS), and fails the rest.

        Then it ends the agent's threads, and closes its database.
        """
        for mount in list(self._mounts):
            mount.tasks.start_grace(grace_seconds)
        for mount in list(self._mounts):
            mount.tasks.close(grace_seconds)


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
        self.mount.write_card = self.card
        self.settings = self.mount.settings

    def card(self, url: str, extended: bool = False) -> Json:
        """The agent card, for callers who reach the agent at `url`."""
        return self.mount.card(url, extended)

    def add_url_rule(self, rule: str, *arguments: Any, **options: Any) -> None:
        """Lets an author's route win over the agent's. Flask alone would pick the first, unsaid."""
        super().add_url_rule(rule, *arguments, **options)
        if hasattr(self, "mount"):
            self.mount.routes.yield_path(self, rule)

    def handle_http_exception(self, e: HTTPException) -> Any:
        """A wrong address gets the protocol's JSON, unless the author has a handler for it."""
        handled = super().handle_http_exception(e)
        routes = self.mount.routes
        is_authors = request.endpoint not in (None, "static") and not routes.has(request.endpoint)
        return routes.refuse(e) if handled is e and not is_authors else handled

    def test_client(self, *arguments: Any, **options: Any) -> "FlaskClient":
        """Its calls are local, as those to Flask's development server are."""
        client = super().test_client(*arguments, **options)
        client.environ_base[IS_TEST] = "yes"
        return client

    def run(
        self,
        host: str | None = None,
        port: int | None = None,
        debug: bool | None = None,
        load_dotenv: bool = False,
        **options: Any,
    ) -> None:
        """Flask's development server, for one machine and one process."""
        is_debug = (self.debug or get_debug_flag()) if debug is None else debug
        # With the reloader, this process may only watch the files, and its code goes stale.
        if not options.get("use_reloader", is_debug) or is_running_from_reloader():
            self.mount.tasks.open()  # Reports a bad store now, and takes up unfinished work.
            click.echo(f" * Tasks are kept in {self.settings.store_address}", err=True)
        self.mount.guard.loopback_only = is_loopback(host or "localhost")
        refuse_a_taken_port(BaseWSGIServer)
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
