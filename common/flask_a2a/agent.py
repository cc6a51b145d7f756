"""Agent: a Flask app whose skills are plain functions."""

import inspect
import logging
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from flask import Flask
from flask.logging import has_level_handler

from .protocol.card import DEFAULT_MODES, Extension, Offer, Profile, Provider, SkillCard, build_card
from .protocol.fields import Json
from .protocol.model import Message
from .settings import load_settings
from .tasks.database import PATIENCE_SECONDS, StoreUnavailable
from .tasks.runner import Runner
from .tasks.schema import open_database
from .tasks.service import Service
from .tasks.skill import Skill
from .tasks.store import Store
from .tasks.turn import Turn
from .web import routes
from .web.guard import Guard, is_loopback
from .web.stopping import close_with_gunicorn

Function = TypeVar("Function", bound=Callable[[Turn], Any])


class Agent(Flask):
    """An A2A agent. Its tasks are stored under its `name`.

    `card_fields` are written over the finished card. Any other keyword is a setting: for example,
    `task_timeout=60` overrides A2A_TASK_TIMEOUT.
    """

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
        super().__init__(import_name)
        _log_to_stderr(logging.getLogger("flask_a2a"), self.logger)
        self.settings = load_settings(**settings)
        self.profile = Profile(
            name=name,
            description=description or _summary(sys.modules.get(import_name)) or name,
            version=version,
            provider=Provider.model_validate(provider) if provider else None,
            documentation_url=documentation_url,
            icon_url=icon_url,
            default_input_modes=default_input_modes or DEFAULT_MODES,
            default_output_modes=default_output_modes,
        )
        self.extensions_offered = [Extension.model_validate(each) for each in extensions]
        self.skills: dict[str, Skill] = {}
        self.guard = Guard(self.settings)
        # `flask-a2a serve` sets these two: the agent's path, and the URLs of the others it serves.
        self.mount = ""
        self.neighbours: list[str] = []
        self._default_input_modes = default_input_modes
        self._card_fields = dict(card_fields or {})
        self._service: Service | None = None
        self._starting = threading.Lock()
        self._runner_type = _runner_type(self.settings.broker_url)
        routes.install(self, self.guard)
        close_with_gunicorn(self.close)

    @overload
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
        examples: Sequence[str] | None = None,
        input_modes: Sequence[str] | None = None,
        output_modes: Sequence[str] | None = None,
        task: bool = True,
        extended: bool = False,
    ) -> Callable[[Function], Function]: ...

    def skill(self, function: Function | None = None, /, **options: Any) -> Any:
        """Makes a function a skill. Its name and its docstring describe it on the card.

        With `task=False` it answers with a bare Message. With `extended=True` it is listed only
        on the extended card.
        """
        if function is None:
            return lambda function: self._add_skill(function, **options)
        return self._add_skill(function, **options)

    def _add_skill(
        self, function: Function, task: bool = True, extended: bool = False, **described: Any
    ) -> Function:
        if not callable(function):
            raise TypeError('@app.skill takes keywords only, such as @app.skill(id="echo").')
        if unknown := described.keys() - SkillCard.model_fields.keys():
            raise TypeError(f"@app.skill has no argument {min(unknown)!r}.")
        skill_id = described.get("id") or function.__name__
        if skill_id in self.skills:
            raise ValueError(
                f"There are two skills with the id {skill_id!r}. Give one another id=."
            )
        title = skill_id.replace("_", " ").capitalize()
        from_code = {"name": title, "description": _summary(function) or title, "tags": [skill_id]}
        given = {field: value for field, value in described.items() if value is not None}
        card = SkillCard.model_validate({"id": skill_id, **from_code, **given})
        input_modes = card.input_modes or self._default_input_modes
        self.skills[skill_id] = Skill(function, card, input_modes, task, extended)
        return function

    def add_url_rule(self, rule: str, *arguments: Any, **options: Any) -> None:
        super().add_url_rule(rule, *arguments, **options)
        routes.give_way(self, rule)

    def choose_skill(self, message: Message) -> str:
        """The id of the skill for a new task. Override this to go by the message's content."""
        asked = (message.metadata or {}).get("skillId")
        return next(iter(self.skills), "") if asked is None else str(asked)

    def card(self, url: str, extended: bool = False) -> Json:
        """The agent card, for callers who reach the agent at `url`."""
        skills = self.skills.values()
        offer = Offer(
            url=url,
            versions=self.settings.versions,
            skills=[skill.card for skill in skills if extended or not skill.extended],
            push=bool(self.settings.push_hosts),
            extended_card=any(skill.extended for skill in skills),
            extensions=self.extensions_offered,
            schemes=self.guard.authenticator.schemes,
        )
        return build_card(self.profile, offer) | self._card_fields

    @property
    def service(self) -> Service:
        """Started on first use, because threads and connections do not survive a server's fork."""
        if self._service is None:
            if not self._starting.acquire(timeout=PATIENCE_SECONDS):
                raise StoreUnavailable("it is still being opened")
            try:
                self._service = self._service or self._start_service()
            finally:
                self._starting.release()
        return self._service

    def _start_service(self) -> Service:
        settings = self.settings
        store = Store(
            open_database(settings.database_url), self.profile.name, settings.lease_seconds
        )
        runner = self._runner_type(store, settings, self.skills, self.app_context)
        service = Service(runner, self.choose_skill)
        service.upkeep.start()
        return service

    def close(self, grace_seconds: float | None = None) -> None:
        """Gives running tasks time to finish (by default A2A_GRACE_SECONDS), and fails the rest."""
        if self._service:
            grace = self.settings.grace_seconds if grace_seconds is None else grace_seconds
            self._service.upkeep.stop(grace)

    def run(
        self,
        host: str | None = None,
        port: int | None = None,
        debug: bool | None = None,
        load_dotenv: bool = False,
        **options: Any,
    ) -> None:
        """Flask's development server, for one machine and one process."""
        self.service  # noqa: B018 (Reports a bad store now, and takes up unfinished work.)
        self.guard.loopback_only = is_loopback(host or "localhost")
        try:
            # The settings have read .env already. Flask would also search the folders above.
            super().run(host, port, debug, load_dotenv, **options)
        finally:
            self.close(grace_seconds=0)


def _runner_type(broker_url: str | None) -> type[Runner]:
    if not broker_url:
        return Runner
    from .tasks.broker import BrokerRunner  # Celery is an extra.

    return BrokerRunner


def _summary(documented: object) -> str:
    """The first paragraph of a docstring, on one line."""
    docstring = inspect.getdoc(documented) if documented else None
    return " ".join((docstring or "").split("\n\n")[0].split())


def _log_to_stderr(*loggers: logging.Logger) -> None:
    """Shows each task's log line, unless the author has set logging up in another way."""
    for logger in loggers:
        if not has_level_handler(logger):
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
            logger.addHandler(handler)
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.INFO)
