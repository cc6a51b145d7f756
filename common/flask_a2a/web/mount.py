"""A Mount is the core's Service with all that the layers above it add to.

They use its `methods`, its `wrap`, its `dialects`, its `card_edits` and its `routes`.
"""

import threading
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NoReturn
from urllib.parse import quote, urlsplit

from ..core import rpc
from ..core.agent import Handler, Service
from ..core.errors import Fault, ProtocolError
from ..core.wire import Json, WireObject
from ..durable.tasks import UsersCall
from ..skills.tasks import WEBHOOKS_ARE_OFF, SkillTasks
from . import methods
from .card import SKILL_SCHEMAS, Description, ProtocolExtension, widen_default_modes
from .dialect import Dialect, Dialects
from .guard import Guard
from .http import as_prefix, site_url
from .listing import list_tasks
from .routes import Routes
from .strangers import admit_call, is_stranger


class Mount(Service):
    tasks: SkillTasks

    def __init__(self, a2a: Any, about: Description, tasks: SkillTasks, url_prefix: str) -> None:
        super().__init__(about.profile, tasks)
        self.a2a = a2a  # The author's own object, which a server closes.
        self.about, self.name, self.app, self.settings = (
            about,
            tasks.agent,
            tasks.app,
            tasks.settings,
        )
        self.url_prefix = as_prefix(url_prefix)
        self.path_in_site = ""  # Such as "/echo", when `flask-a2a serve` runs several agents.
        self.stream_slots = threading.Semaphore(self.settings.max_streams)
        self.guard = Guard(self.settings, tasks.check_config)
        self.routes = Routes(self, self.url_prefix, self.guard)
        self.dialects = Dialects(self.settings.versions)
        self.card_edits: list[
            Callable[[Json, str], None]
        ] = []  # Each is given the agent's URL too.
        self.write_card: Callable[..., Json] = self.card  # An Agent's subclass may have its own.

        self.methods[methods.LIST] = methods.ListParams, self._list_tasks
        self.methods[methods.EXTENDED_CARD] = WireObject, self._extended_card
        for method in methods.ABOUT_WEBHOOKS:
            self.methods[method] = WireObject, _refuse_webhooks

    def url(self) -> str:
        """The address by which the caller of this request reaches the agent."""
        site, prefix = site_url(self.settings), quote(self.url_prefix)
        if not self.settings.public_url:
            return site + prefix
        # Some people give the site's address, and some the agent's.
        if urlsplit(site).path.endswith(prefix):
            site = site.removesuffix(prefix)
        return site + self.path_in_site + prefix

    def card(self, url: str, extended: bool = False) -> Json:
        card, skills = super().card(url), self.tasks.skills.values()
        listed = [skill for skill in skills if extended or not skill.is_extended]
        card["skills"] = [skill.card for skill in listed]
        card["capabilities"]["pushNotifications"] = bool(self.settings.push_hosts)
        card["capabilities"]["extendedAgentCard"] = any(skill.is_extended for skill in skills)
        extensions = list(self.about.extensions)
        if schemas := {skill.card["id"]: skill.schemas for skill in listed if skill.schemas}:
            about = "The JSON Schemas of each skill's fields and of its data."
            extensions.append(
                ProtocolExtension(uri=SKILL_SCHEMAS, description=about, params=schemas)
            )
        if extensions:
            card["capabilities"]["extensions"] = [each.to_wire() for each in extensions]
        if schemes := self.guard.security_schemes:
            card["securitySchemes"] = schemes
            card["securityRequirements"] = [{"schemes": {name: {}}} for name in schemes]
        if "1.0" not in self.dialects.served:
            card["supportedInterfaces"].clear()
        card = deepcopy(card)  # Whoever edits it must not reach the agent's own dicts.
        widen_default_modes(card)
        for edit in self.card_edits:
            edit(card, url)
        return card | self.about.card_fields

    def list_interface(self, binding: str, version: str) -> None:
        """Puts one more way to call the agent on its card, if that version is served."""
        interface = {"protocolBinding": binding, "protocolVersion": version}
        if version in self.dialects.served:
            self.card_edits.append(
                lambda card, url: card["supportedInterfaces"].append({"url": url, **interface})
            )

    def read_call(self, dialect: Dialect, method: str, params: Any) -> UsersCall:
        """`method` is 1.0's name for it. `params` are as the caller sent them."""
        shape, _ = self.methods[method]
        read = dialect.validate(shape, method, params)
        alias = dialect.alias_in(method, params)
        return admit_call(UsersCall(method, read, dialect.version, alias), self.tasks)

    def perform(self, call: Any, handler: Handler | None = None) -> Any:
        """Every call ends up here, whatever its version and its binding."""
        return super().perform(call, handler or self.methods[call.method][1])

    def _list_tasks(self, call: UsersCall) -> methods.TaskPage:
        return list_tasks(self.tasks.store, call.user, call.params)

    def _extended_card(self, call: UsersCall) -> Json:
        card = self.write_card(self.url(), extended=True)
        if not card["capabilities"].get("extendedAgentCard"):
            problem = "This agent has no extended card. Its public card is the whole of it."
            raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
        if is_stranger():
            problem = "The extended card is for callers with credentials, such as A2A_TOKENS."
            raise ProtocolError(Fault.PERMISSION_DENIED, f"{problem} This agent has none set.")
        return card


def result_as_json(method: str, result: Any) -> Json:
    """What a method gave, as A2A 1.0 writes it. A card is JSON already, and a delete gives None."""
    return rpc.write_result(method, result) if isinstance(result, WireObject) else result or {}


def _refuse_webhooks(call: UsersCall) -> NoReturn:
    raise ProtocolError(Fault.PUSH_NOTIFICATION_NOT_SUPPORTED, WEBHOOKS_ARE_OFF)
