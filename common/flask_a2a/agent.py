"""What an author writes: an agent and its skills."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload
from weakref import WeakSet

from flask import Flask

from .card import DEFAULT_MODES, Profile, ProtocolExtension, Provider, SkillCard
from .declaring import make_skill
from .model import Message
from .mount import Mount
from .settings import Settings, load_settings
from .skill import Skill

Function = TypeVar("Function", bound=Callable[..., Any])


class A2A:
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
        self.profile = Profile(
            name=name,
            description=description or name,
            version=version,
            provider=Provider.model_validate(provider) if provider else None,
            documentation_url=documentation_url,
            icon_url=icon_url,
            default_input_modes=default_input_modes or DEFAULT_MODES,
            default_output_modes=default_output_modes,
        )
        self.protocol_extensions = [ProtocolExtension.model_validate(each) for each in extensions]
        self.card_fields = dict(card_fields or {})
        self.skills: dict[str, Skill] = {}
        self.neighbours: list[str] = []  # The URLs of the other agents under `flask-a2a serve`.
        self._default_input_modes = default_input_modes
        self.settings_given = settings
        self._mounts: WeakSet[Mount] = WeakSet()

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
        examples: Sequence[str | Mapping[str, Any]] | None = None,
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
        self.skills[skill_id] = make_skill(
            function, skill_id, described, self._default_input_modes, task, extended
        )
        return function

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
        mount = Mount(self, app, url_prefix, load_settings(self.settings_given, app.config))
        mounts: dict[str, Mount] = app.extensions.setdefault("flask_a2a", {})
        for other in mounts.values():
            if other.url_prefix == mount.url_prefix:
                raise ValueError(f"There is an agent at {url_prefix!r}. Give another url_prefix.")
            if other.a2a is not self and other.a2a.profile.name == self.profile.name:
                name = self.profile.name
                raise ValueError(f"Two agents are named {name!r}, so they would share their tasks.")
        mount.routes.register(
            app, whole_app=isinstance(self, Flask) and app is self, root_card=root_card
        )
        mounts[mount.url_prefix] = mount
        self._mounts.add(mount)

    def close(self, grace_seconds: float | None = None) -> None:
        """Gives running tasks time to finish (by default A2A_GRACE_SECONDS), and fails the rest.

        Then it ends the agent's threads, and closes its database.
        """
        for mount in list(self._mounts):
            mount.start_grace(grace_seconds)
        for mount in list(self._mounts):
            mount.close(grace_seconds)
