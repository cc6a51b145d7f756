"""One way to call an agent: a URL, a version and a binding."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import ValidationError

from ..compat.older import fields
from ..compat.python_a2a_dialect import PythonA2ADialect
from ..compat.v0_1 import Dialect01
from ..compat.v0_3 import Dialect03
from ..compat.v0_3_files import ADVICE, HEADER, FileEncoding
from ..compat.v0_3_rest import ProtoDialect
from ..core.errors import Fault, ProtocolError, quoted
from ..core.model import Event, SendParams, Task
from ..core.wire import Json, WireObject, write_json
from ..durable.store import EVENT_TYPES
from ..web import methods
from ..web.dialect import Dialect, Mismatch
from ..web.jsonrpc import write_request
from . import lenient
from .deadline import Deadline
from .errors import InvalidCall, RemoteError, UnreadableEvent
from .http import Http, Request

DIALECTS: dict[str, Dialect] = {"1.0": Dialect(), "0.3": Dialect03(), "0.1": Dialect01()}
JSONRPC, REST = "JSONRPC", "HTTP+JSON"
REST_PATHS = {
    methods.SEND: ("POST", "/message:send"),
    methods.STREAM: ("POST", "/message:stream"),
    methods.LIST: ("GET", "/tasks"),
    methods.GET: ("GET", "/tasks/{id}"),
    methods.CANCEL: ("POST", "/tasks/{id}:cancel"),
    methods.SUBSCRIBE: ("POST", "/tasks/{id}:subscribe"),
}
REST_PATHS_0_3 = {
    methods.SEND: ("POST", "/v1/message:send"),
    methods.STREAM: ("POST", "/v1/message:stream"),
    methods.GET: ("GET", "/v1/tasks/{id}"),
    methods.CANCEL: ("POST", "/v1/tasks/{id}:cancel"),
    methods.SUBSCRIBE: ("GET", "/v1/tasks/{id}:subscribe"),
}


@dataclass(frozen=True)
class Interface:
    url: str
    dialect: Dialect
    binding: str = JSONRPC
    tenant: str | None = None
    files: FileEncoding = field(default_factory=FileEncoding)  # For 0.3's HTTP+JSON.

    def __str__(self) -> str:
        return f"A2A {self.dialect.version} {self.binding} at {self.url}"

    @classmethod
    def of_python_a2a(cls, base: str) -> "Interface":
        return cls(f"{base.rstrip('/')}/tasks/send", PythonA2ADialect())

    def alternatives(self) -> list["Interface"]:
        """This one, and for A2A 0.1 the path that tutorials of that time add to the card's URL."""
        if self.dialect.version != "0.1" or self.is_python_a2a:
            return [self]
        return [self, replace(self, url=f"{self.url.rstrip('/')}/tasks")]

    @property
    def is_python_a2a(self) -> bool:
        return isinstance(self.dialect, PythonA2ADialect)

    @property
    def is_0_3_rest(self) -> bool:
        return (self.dialect.version, self.binding) == ("0.3", REST)

    @property
    def _on_the_wire(self) -> Dialect:
        """Only in 0.3 do the bindings differ in their JSON."""
        return ProtoDialect(self.files) if self.is_0_3_rest else self.dialect

    def method(self, operation: str) -> str:
        """The operation's JSON-RPC name or, where that would mean nothing, its route."""
        if self.is_0_3_rest and operation in REST_PATHS_0_3:
            return " ".join(REST_PATHS_0_3[operation])
        if name := self.dialect.name_of(operation):
            return name
        raise self._lacks(operation)

    def _lacks(self, operation: str) -> RemoteError:
        problem = f"A2A {self.dialect.version} has no method for {operation}."
        return RemoteError(problem, Fault.METHOD_NOT_FOUND.code)

    def call(
        self,
        http: Http,
        operation: str,
        params: WireObject,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[Any]:
        """Makes one request, and yields its result, or each result of its stream."""
        request = self.request(operation, params)
        request = request._replace(headers={**request.headers, **(headers or {})})
        with http.open(request, deadline) as reply:
            yield from reply.results(bare_errors=self.is_0_3_rest)

    def request(self, operation: str, params: WireObject) -> Request:
        parts = params.message.parts if isinstance(params, SendParams) else []
        if self.is_0_3_rest and self.files.is_guess and any(part.raw for part in parts):
            problem = "Over HTTP+JSON, servers of A2A 0.3 differ in how they read a file."
            raise InvalidCall(f"{problem} {ADVICE}")
        written = self._on_the_wire.write_params(operation, params.to_wire())
        write = self._write_rest if self.binding == REST else self._write_jsonrpc
        method, url, body = write(operation, written)
        is_stream = operation in methods.STREAMING
        headers = {"Accept": "text/event-stream" if is_stream else "application/json"}
        if body:
            headers["Content-Type"] = "application/json"
        if self.dialect.version == "1.0":
            headers["A2A-Version"] = "1.0"
        if self.is_0_3_rest and not self.files.is_guess:
            headers[HEADER] = "twice" if self.files.twice else "once"
        return Request(method, url, headers, body)

    def _write_jsonrpc(self, operation: str, params: Json) -> tuple[str, str, bytes]:
        url, name = self.url, self.method(operation)
        if self.is_python_a2a:  # It has a path for each method.
            url = url.removesuffix("tasks/send") + name
        tenant = {"tenant": self.tenant} if self.tenant else {}
        return "POST", url, write_json(write_request(name, params | tenant))

    def _write_rest(self, operation: str, params: Json) -> tuple[str, str, bytes | None]:
        paths = REST_PATHS_0_3 if self.is_0_3_rest else REST_PATHS
        if operation not in paths:
            raise self._lacks(operation)
        method, path = paths[operation]
        tenant = f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        url = self.url.rstrip("/") + tenant + path.format(id=quote(params.pop("id", ""), safe=""))
        if method == "POST":
            return method, url, write_json(params)
        query = {name: "true" if value is True else value for name, value in params.items()}
        return method, f"{url}?{urlencode(query)}".removesuffix("?"), None

    def read(self, result: Any) -> Event:
        try:
            return self.read_strictly(result)
        except UnreadableEvent:
            if self.is_0_3_rest:
                result = ProtoDialect(self.files).read_result(result)
            if not self.is_python_a2a:  # Only its own dialect can tell its errors from answers.
                with suppress(ValueError):
                    return lenient.read_event(result)
            raise

    def read_strictly(self, result: Any) -> Event:
        try:
            return read_event(self._on_the_wire.read_result(result))
        except ProtocolError as error:  # It is about a file's encoding.
            unclear = RemoteError(f"The reply cannot be read. {error}")
            unclear.task_id = fields(result.get("task", result)).get("id")
            raise unclear from None
        except (ValidationError, Mismatch, TypeError, AttributeError) as error:
            problem = f"The reply is not a task or a message of A2A {self.dialect.version}"
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                problem += f" ({'.'.join(map(str, first['loc']))}: {first['msg']})"
            elif isinstance(error, Mismatch):
                problem += f" ({error})"
            raise UnreadableEvent(f"{problem}: {quoted(str(result))}") from None


def read_event(result: Json) -> Event:
    """Reads A2A 1.0, in which the task that a get or a cancel gives has no wrapper."""
    for kind, shape in EVENT_TYPES.items():
        if kind in result:
            return shape.model_validate(result[kind])
    return Task.model_validate(result)
