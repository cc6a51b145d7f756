"""A caller's credentials. They go to one origin alone, and into no error's words."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import urllib3
from requests import ConnectionError, PreparedRequest, RequestException, Response, Timeout
from requests.utils import check_header_validity

from ..core.errors import quoted
from .errors import CallError, InvalidCall, Unauthorized

PROTOCOL_HEADERS = ("a2a-extensions", "a2a-version", "file-base64", "idempotency-key")
HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]*", re.ASCII)

Auth = Callable[[PreparedRequest], PreparedRequest]  # As requests defines one.


@dataclass
class Credentials:
    origin: str
    headers: dict[str, str] = field(repr=False)
    auth: Auth | None = field(repr=False)

    def __init__(
        self, url: str, headers: Mapping[str, str] | None = None, auth: Auth | None = None
    ) -> None:
        self.origin = origin(url)
        # A token that is read from a file ends in a newline.
        self.headers = {name.strip(): value.strip() for name, value in (headers or {}).items()}
        for name, value in self.headers.items():
            if not HEADER.fullmatch(f"{name}:{value}"):
                raise InvalidCall(f"The header {quoted(name)} must be printable ASCII on one line.")
        self.auth = auth
        self._secrets = [value for name, value in self.headers.items() if is_secret(name)]
        self._latest_tokens: deque[str] = deque(maxlen=20)  # Those that `auth` has added.

    @property
    def are_secret(self) -> bool:
        return self.auth is not None or bool(self._secrets)

    def check_origin(self, url: str) -> None:
        if origin(url) != self.origin and self.are_secret:
            raise Unauthorized(
                f"The credentials are for {self.origin}, but the agent points to another "
                f"origin, so they were not sent. If you trust {url}, call it by that address."
            )

    def apply_auth(self, request: PreparedRequest) -> PreparedRequest:
        """An auth may also add hooks, which answer a 401 by sending the request again."""
        if self.auth is None:
            return request
        plain = set(request.headers.values())
        with _reporting_failure_of_auth(request):
            request = self.auth(request)
            for header in request.headers.items():  # A later refusal of one would quote it.
                check_header_validity(header)
        hooks = request.hooks["response"]

        def run_hooks(response: Response, **options: Any) -> Response:
            with _reporting_failure_of_auth(request):
                for hook in hooks:
                    if (another := hook(response, **options)) is not None:
                        response = another
            self._latest_tokens.extend(map(str, set(response.request.headers.values()) - plain))
            return response

        request.hooks["response"] = [run_hooks]
        return request

    @contextmanager
    def hidden_in_errors(self) -> Iterator[None]:
        """An error may quote the agent, who may quote these, and a skill may pass its words on."""
        try:
            yield
        except CallError as error:
            for value in [*self._secrets, *self._latest_tokens.copy()]:
                if len(secret := value.rpartition(" ")[2]) > 3:
                    error.reword(error.args[0].replace(secret, "…"))
            raise


@contextmanager
def _reporting_failure_of_auth(request: PreparedRequest) -> Iterator[None]:
    """Only the exception's type is told, since its words may hold a client secret or a token."""
    try:
        yield
    except Exception as error:
        if isinstance(error, RequestException) and getattr(error.request, "url", "") == request.url:
            raise  # A hook sent the request again, and it is the agent that did not answer.
        problem = f"The auth object for {origin(request.url or '')} failed"
        failure = Unauthorized(f"{problem}, with {type(error).__name__}.")
        # Its token server may be back in a moment, and a poll should then go on.
        failure.is_temporary = failure.never_connected = isinstance(
            error, ConnectionError | Timeout
        )
        raise failure from None


def origin(url: str) -> str:
    """The scheme, host and port, as read by the parser that will make the connection."""
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = urllib3.util.Url()
    if parts.auth:
        raise InvalidCall("A URL must not hold credentials. Give them as a token or a header.")
    if not parts.host or parts.scheme not in ("http", "https"):
        raise InvalidCall(f"{quoted(url)} is not an HTTP address, such as http://127.0.0.1:8000.")
    return f"{parts.scheme}://{parts.host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def is_secret(header: str) -> bool:
    """Any header that a caller adds may be a credential, unless it is one of A2A's own."""
    return header.lower().removeprefix("x-") not in PROTOCOL_HEADERS
