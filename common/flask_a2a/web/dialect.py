"""A dialect translates one version's JSON to the JSON of A2A 1.0, and back.

The one here is 1.0 itself, so it changes nothing. Those of the older versions are in compat/.
Whatever a dialect reads is then validated once, as 1.0.
"""

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

from ..core import rpc
from ..core.errors import Fault, ProtocolError, quoted
from ..core.rpc import Shape
from ..core.wire import Json
from ..durable.tasks import DurableTasks, UsersCall
from ..settings import major_minor
from . import methods


class Mismatch(ValueError):
    """Some JSON is not in a dialect's shape. The text names the field, and what it must be."""


class Dialect:
    version = "1.0"
    example = rpc.EXAMPLE_PARAMS
    push_media_type = "application/a2a+json"
    # Each of its methods, with the name that 1.0 has for that.
    method_names: ClassVar[Mapping[str, str]] = {name: name for name in methods.ALL}
    # For a refusal: patterns of the fields that 1.0 names otherwise, each with this one's name.
    field_names: ClassVar[Mapping[str, str]] = {}
    # The methods whose callers expect even a refusal to come as an event stream.
    refused_in_a_stream: Collection[str] = ()

    def name_of(self, method: str) -> str | None:
        """This version's name for a method of 1.0."""
        return next((name for name, each in self.method_names.items() if each == method), None)

    # For a server. `known_as` is the task's id as the caller gave it, which 0.1 repeats.

    def read_params(self, method: str, params: Any) -> Any:
        return params

    def alias_in(self, method: str, params: Any) -> str | None:
        """The caller's own name for the task, in a version that lets it give one."""
        return None

    def claims(self, tasks: DurableTasks, call: UsersCall) -> bool:
        """Whether a call is in this version, although another has a method of the same name."""
        return False

    def write_result(self, method: str, result: Json, known_as: str = "") -> Any:
        return result

    def stream_writer(self, method: str, known_as: str = "") -> Callable[[Json], list[Json]]:
        """A function for one stream, which turns each event into what goes on the wire."""
        return lambda event: [event]

    def write_push(self, event: Json, task: Callable[[], Json], known_as: str) -> Json | None:
        """What a webhook is sent for an event, if anything. `task` gives the task as it left it."""
        return None if "message" in event else event

    # For a client.

    def write_params(self, method: str, params: Json) -> Json:
        return params

    def read_result(self, result: Any) -> Any:
        """Reads a stream's event, or the result of a send, a get or a cancel."""
        return result

    def validate(self, shape: type[Shape], method: str, params: Any) -> Shape:
        """Reads params as `shape`. A refusal names each wrong field as the caller spells it."""
        try:
            return rpc.validate(shape, self.read_params(method, params))
        except Mismatch as error:
            problem = f"{error}."
        except ProtocolError as error:
            problem = str(error)
            for pattern, name in self.field_names.items():
                problem = re.sub(pattern, name, problem)
        fix = f" In A2A {self.version}, send params like {self.example}"
        raise ProtocolError(Fault.INVALID_PARAMS, problem + fix * (method in methods.SENDING))


class Dialects:
    """The dialects that an agent knows, and the rule that picks one for a request."""

    def __init__(self, allowed: Collection[str]) -> None:
        self.known: dict[str, Dialect] = {}
        self.served: dict[str, Dialect] = {}
        self._allowed = allowed
        self.add(Dialect())

    def add(self, dialect: Dialect) -> None:
        """Add the newest first."""
        self.known[dialect.version] = dialect
        if dialect.version in self._allowed:
            self.served[dialect.version] = dialect

    def require(self, version: str) -> Dialect:
        """The dialect of a version, if the agent serves it."""
        if dialect := self.served.get(major_minor(version)):
            return dialect
        raise ProtocolError(
            Fault.VERSION_NOT_SUPPORTED,
            f"This agent does not serve A2A {quoted(version)}. "
            f"Use one of: {', '.join(self.served)}.",
        )

    def choose(self, name: str, asked: str | None) -> Dialect:
        """The method's name decides. If two versions share it, the one asked for, or the newer."""
        preferred = [self.require(asked)] if asked else []
        for dialect in [*preferred, *self.served.values(), *self.known.values()]:
            if name in dialect.method_names:
                return self.require(dialect.version)
        names = {name.lower(): name for each in self.served.values() for name in each.method_names}
        nearest = difflib.get_close_matches(name[:80].lower(), names, n=1, cutoff=0)[0]
        raise ProtocolError(
            Fault.METHOD_NOT_FOUND,
            f"There is no method {quoted(name)}. The nearest is {names[nearest]!r}.",
        )
