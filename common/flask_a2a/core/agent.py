"""An agent: its skills, its card, and its routes.

A caller reads the card to learn what the agent can do and where, and then posts JSON-RPC there.
That is `/`. Many tutorials post to `/tasks`, so it is served too.
"""

import inspect
import re
import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from flask import Blueprint, Flask, Response, request, url_for

from . import rpc
from .errors import Fault, ProtocolError, quoted
from .model import SendParams, TaskParams
from .tasks import Call, Tasks
from .turn import Skill
from .wire import Json, WireObject

CARD_PATH = "/.well-known/agent-card.json"
# Any site's page may read the card. With "*", a browser hides the reply if cookies were sent.
FOR_ANY_ORIGIN = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
DEFAULT_MODES = ("text/plain", "application/json")
MAX_BODY_BYTES = 4 * 2**20
LOOPBACK = ("localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1")

Handler = Callable[[Any], Any]  # It is given a Call.
Middleware = Callable[[Handler, Any], Any]


class SkillCard(WireObject):
    id: str
    name: str
    description: str
    tags: Sequence[str]
    examples: Sequence[str] | None = None


class A2A:
    """An agent, as an extension of any Flask app."""

    def __init__(
        self, name: str, description: str | None = None, *, version: str = "1.0.0"
    ) -> None:
        self.profile: Json = {"name": name, "description": description or name, "version": version}
        self.profile |= {"defaultInputModes": DEFAULT_MODES, "defaultOutputModes": DEFAULT_MODES}
        self.skills: dict[str, Skill] = {}

    def skill(self, function: Any = None, /, **described: Any) -> Any:
        """Makes a function a skill. Its name, its docstring and any keywords go on the card."""
        if function is None:
            return partial(self.skill, **described)
        if not callable(function):
            raise TypeError('@app.skill takes keywords only, such as @app.skill(id="echo").')
        skill = self._make_skill(function, described)
        if (skill_id := skill.card["id"]) in self.skills:
            raise ValueError(
                f"There are two skills with the id {skill_id!r}. Give one another id=."
            )
        self.skills[skill_id] = skill
        return function

    def _make_skill(self, function: Callable[..., Any], described: Json) -> Skill:
        return Skill(function, describe_skill(SkillCard, function, described))

    def init_app(self, app: Flask, url_prefix: str | None = "") -> None:
        service = Service(self.profile, Tasks(self.skills))
        routes = Blueprint(f"a2a{url_prefix or ''}".replace(".", "_"), __name__)
        routes.add_url_rule(CARD_PATH, "card", service.serve_card, methods=["GET", "OPTIONS"])
        for path, name in (("/", "rpc"), ("/tasks", "tasks")):
            routes.post(path, endpoint=name, strict_slashes=False)(service.serve_rpc)
        routes.register_error_handler(ProtocolError, rpc.refusal)
        app.register_blueprint(routes, url_prefix=url_prefix)


class Agent(A2A, Flask):
    """A Flask app that serves one agent. By default, its module's docstring describes it."""

    def __init__(
        self, import_name: str, name: str, description: str | None = None, *, version: str = "1.0.0"
    ) -> None:
        Flask.__init__(self, import_name)
        description = description or first_paragraph(sys.modules.get(import_name))
        A2A.__init__(self, name, description, version=version)
        self.init_app(self)


class Service:
    """An agent as one app serves it."""

    def __init__(self, profile: Json, tasks: Tasks) -> None:
        self.profile, self.tasks = profile, tasks
        # Each method, with the shape of its params and the function that performs it.
        self.methods: dict[str, tuple[type[WireObject], Handler]] = {
            "SendMessage": (SendParams, tasks.send),
            "SendStreamingMessage": (SendParams, tasks.stream),
            "GetTask": (TaskParams, tasks.get),
            "CancelTask": (TaskParams, tasks.cancel),
            "SubscribeToTask": (TaskParams, tasks.subscribe),
        }
        self.middleware: list[tuple[Collection[str], Middleware]] = []

    def wrap(self, methods: Collection[str], around: Middleware) -> None:
        """Puts `around(proceed, call)` around these methods, and around what was added before."""
        self.middleware.append((methods, around))

    def card(self, url: str) -> Json:
        interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return {
            **self.profile,
            "supportedInterfaces": [interface],
            "capabilities": {"streaming": True, "pushNotifications": False},
            "skills": [skill.card for skill in self.tasks.skills.values()],
        }

    def serve_card(self) -> tuple[Response, Json]:
        return rpc.json_reply(self.card(url_for(".rpc", _external=True))), FOR_ANY_ORIGIN

    def serve_rpc(self) -> Response:
        """Every call starts here."""
        _refuse_other_sites()
        method, params = rpc.read_envelope(rpc.parse(rpc.read_bytes(MAX_BODY_BYTES)))
        version = request.headers.get("A2A-Version") or request.args.get("A2A-Version") or "1.0"
        if version.split(".")[:2] != ["1", "0"]:
            raise ProtocolError(Fault.VERSION_NOT_SUPPORTED, "This agent serves A2A 1.0 alone.")
        if method not in self.methods:
            problem = f"There is no method {quoted(method)}. Use one of: {', '.join(self.methods)}."
            raise ProtocolError(Fault.METHOD_NOT_FOUND, problem)
        shape, handler = self.methods[method]
        return rpc.reply(method, self.perform(Call(method, rpc.validate(shape, params)), handler))

    def perform(self, call: Call, handler: Handler) -> Any:
        for methods, around in self.middleware:
            if call.method in methods:
                handler = partial(around, handler)
        return handler(call)


def _refuse_other_sites() -> None:
    """Keeps a web page from using an agent that runs on its visitor's machine."""
    if request.origin is None:  # Only a browser sends that header.
        return
    # A site can point its own name at 127.0.0.1 (DNS rebinding), so here the name must be ours.
    host_name = re.sub(r":\d+$", "", request.host).strip("[]")
    is_borrowed_name = request.remote_addr in LOOPBACK and host_name not in LOOPBACK
    if request.origin.partition("://")[2] != request.host or is_borrowed_name:
        problem = f"Pages at {quoted(request.origin)} may not call this agent."
        raise ProtocolError(Fault.PERMISSION_DENIED, problem)


def describe_skill(shape: type[SkillCard], function: Callable[..., Any], described: Json) -> Json:
    """A skill's entry on the card. The function gives whatever the keywords leave out."""
    if unknown := described.keys() - shape.model_fields.keys():
        raise TypeError(f"@app.skill has no argument {min(unknown)!r}.")
    skill_id = described.get("id") or function.__name__
    title = skill_id.replace("_", " ").capitalize()
    card = {"name": title, "description": first_paragraph(function) or title, "tags": [skill_id]}
    given = {field: value for field, value in described.items() if value is not None}
    return shape.model_validate(card | given | {"id": skill_id}).to_wire()


def first_paragraph(documented: object) -> str:
    """The first paragraph of a docstring, on one line."""
    docstring = inspect.getdoc(documented) if documented else None
    return " ".join((docstring or "").split("\n\n")[0].split())
