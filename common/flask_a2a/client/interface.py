"""One way to call an agent: a URL, a version and a binding."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import ValidationError

from ..protocol import jsonrpc, jsontext
from ..protocol.dialects import Dialect
from ..protocol.dialects.python_a2a import PythonA2ADialect
from ..protocol.errors import Fault, quoted
from ..protocol.fields import Json, Model
from ..protocol.model import Event
from ..protocol.operations import STREAMING, Operation
from .errors import RemoteError
from .http import Deadline, Http, Reply

JSONRPC, REST = "JSONRPC", "HTTP+JSON"
REST_PATHS = {
    Operation.SEND: ("POST", "/message:send"),
    Operation.STREAM: ("POST", "/message:stream"),
    Operation.LIST: ("GET", "/tasks"),
    Operation.GET: ("GET", "/tasks/{id}"),
    Operation.CANCEL: ("POST", "/tasks/{id}:cancel"),
    Operation.SUBSCRIBE: ("POST", "/tasks/{id}:subscribe"),
}

Request = tuple[str, str, bytes | None]  # An HTTP method, a URL and a body.


@dataclass(frozen=True)
class Interface:
    url: str
    dialect: Dialect
    binding: str = JSONRPC
    tenant: str | None = None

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

    def method(self, operation: Operation) -> str:
        """The operation's JSON-RPC name."""
        for name, each in self.dialect.methods.items():
            if each is operation:
                return name
        problem = f"A2A {self.dialect.version} has no method for {operation}."
        raise RemoteError(problem, Fault.METHOD_NOT_FOUND.code)

    def call(
        self, http: Http, operation: Operation, params: Model, deadline: Deadline
    ) -> Iterator[Any]:
        """Makes one request, and yields its result, or each result of its stream."""
        request = self.request(operation, params)
        with self.open(http, request, deadline, stream=operation in STREAMING) as reply:
            yield from reply.results()

    def request(self, operation: Operation, params: Model) -> Request:
        written = self.dialect.write_params(operation, params)
        if self.binding == REST:
            return self._rest_request(operation, written)
        url, name = self.url, self.method(operation)
        if self.is_python_a2a:  # It has a path for each method.
            url = url.removesuffix("tasks/send") + name
        tenant = {"tenant": self.tenant} if self.tenant else {}
        return "POST", url, jsontext.write(jsonrpc.call(name, written | tenant))

    def open(
        self, http: Http, request: Request, deadline: Deadline, stream: bool = False
    ) -> AbstractContextManager[Reply]:
        method, url, body = request
        headers = {"Accept": "text/event-stream" if stream else "application/json"}
        if body:
            headers["Content-Type"] = "application/json"
        if self.dialect.version == "1.0":
            headers["A2A-Version"] = "1.0"
        return http.open(method, url, deadline, body, headers)

    def read(self, result: Any) -> Event:
        try:
            return self.dialect.read_event(result)
        except (ValidationError, TypeError, AttributeError) as error:
            problem = f"The reply is not a task or a message of A2A {self.dialect.version}"
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                problem += f" ({'.'.join(map(str, first['loc']))}: {first['msg']})"
            raise RemoteError(f"{problem}: {quoted(str(result))}") from None

    def _rest_request(self, operation: Operation, params: Json) -> Request:
        method, path = REST_PATHS[operation]
        tenant = f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        url = self.url.rstrip("/") + tenant + path.format(id=quote(params.pop("id", ""), safe=""))
        if method == "POST":
            return method, url, jsontext.write(params)
        query = {name: "true" if value is True else value for name, value in params.items()}
        return method, f"{url}?{urlencode(query)}".removesuffix("?"), None
