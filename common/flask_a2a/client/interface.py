"""One way to call an agent: a URL, a version and a binding."""

from collections.abc import Iterator
from dataclasses import dataclass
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
from .errors import CallError, RemoteError
from .http import Deadline, Http

JSONRPC, REST = "JSONRPC", "HTTP+JSON"
REST_PATHS = {
    Operation.SEND: ("POST", "/message:send"),
    Operation.STREAM: ("POST", "/message:stream"),
    Operation.LIST: ("GET", "/tasks"),
    Operation.GET: ("GET", "/tasks/{id}"),
    Operation.CANCEL: ("POST", "/tasks/{id}:cancel"),
    Operation.SUBSCRIBE: ("POST", "/tasks/{id}:subscribe"),
}


@dataclass(frozen=True)
class Interface:
    url: str
    dialect: Dialect
    binding: str = JSONRPC
    tenant: str | None = None

    def __str__(self) -> str:
        return f"A2A {self.dialect.version} {self.binding} at {self.url}"

    @property
    def is_python_a2a(self) -> bool:
        return isinstance(self.dialect, PythonA2ADialect)

    def call(
        self, http: Http, operation: Operation, params: Model, deadline: Deadline
    ) -> Iterator[Any]:
        """Makes one request, and yields its result, or each result of its stream."""
        written = self.dialect.write_params(operation, params)
        task_id = written.get("id")
        write = self._rest_request if self.binding == REST else self._jsonrpc_request
        method, url, body = write(operation, written)
        headers = {"A2A-Version": self.dialect.version} if self.dialect.version == "1.0" else {}
        headers["Accept"] = "text/event-stream" if operation in STREAMING else "application/json"
        if body:
            headers["Content-Type"] = "application/json"
        try:
            with http.open(method, url, deadline, body, headers) as reply:
                for value in reply.values():
                    # python-a2a and REST have no envelope.
                    yield value.get("result", value) if isinstance(value, dict) else value
        except CallError as error:
            if not isinstance(error, RemoteError):
                error.task_id = task_id
            raise

    def read(self, result: Any) -> Event:
        try:
            return self.dialect.read_event(result)
        except (ValidationError, TypeError, AttributeError) as error:
            problem = f"The reply is not a task or a message of A2A {self.dialect.version}"
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                problem += f" ({'.'.join(map(str, first['loc']))}: {first['msg']})"
            raise RemoteError(f"{problem}: {quoted(str(result))}") from None

    def _jsonrpc_request(self, operation: Operation, params: Json) -> tuple[str, str, bytes | None]:
        names = [name for name, each in self.dialect.methods.items() if each is operation]
        if not names:
            problem = f"A2A {self.dialect.version} has no method for {operation}."
            raise RemoteError(problem, Fault.METHOD_NOT_FOUND.code)
        # python-a2a has a path for each method.
        url = self.url.removesuffix("tasks/send") + names[0] if self.is_python_a2a else self.url
        tenant = {"tenant": self.tenant} if self.tenant else {}
        return "POST", url, jsontext.write(jsonrpc.call(names[0], params | tenant))

    def _rest_request(self, operation: Operation, params: Json) -> tuple[str, str, bytes | None]:
        method, path = REST_PATHS[operation]
        tenant = f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        url = self.url.rstrip("/") + tenant + path.format(id=quote(params.pop("id", ""), safe=""))
        if method == "POST":
            return method, url, jsontext.write(params)
        query = {name: "true" if value is True else value for name, value in params.items()}
        return method, f"{url}?{urlencode(query)}".removesuffix("?"), None
