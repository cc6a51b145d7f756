"""HTTP with one deadline for a whole call, and credentials that stay with their origin."""

import copy
import re
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast
from urllib.parse import urljoin

import requests
import urllib3

from ..core.errors import quoted
from ..skills import trace_hooks
from .connections import Connections
from .deadline import Deadline
from .errors import InvalidCall, RemoteError, Unauthorized, Unreachable
from .reply import Reply

MAX_REDIRECTS = 5
PROTOCOL_HEADERS = ("a2a-extensions", "a2a-version", "file-base64", "idempotency-key")
HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]*", re.ASCII)

RequestHook = Callable[[requests.PreparedRequest], None]


class Http:
    """Threads can share this."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        on_request: RequestHook | None,
        connections: Connections | None = None,
    ) -> None:
        # A token that is read from a file ends in a newline.
        self.headers = {name.strip(): value.strip() for name, value in headers.items()}
        for name, value in self.headers.items():
            if not HEADER.fullmatch(f"{name}:{value}"):
                raise InvalidCall(f"The header {quoted(name)} must be printable ASCII on one line.")
        self.server_software = ""  # As the latest reply's Server header names it.
        self._origin = origin(url)
        self._on_request = on_request
        self._connections = connections or Connections()

    def with_header(self, name: str, value: str) -> "Http":
        """The same connections, with one more header unless the caller has set it already."""
        other = copy.copy(self)
        if name.lower() not in map(str.lower, self.headers):
            other.headers = self.headers | {name: value}
        return other

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        deadline: Deadline,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[Reply]:
        headers = {**trace_hooks.current.headers(), **(headers or {})}
        try:
            with self._follow_redirects(method, url, deadline, body, headers) as response:
                self.server_software = response.headers.get("Server", "")
                # A socket's timeout starts again at each byte, so a timer keeps the deadline.
                timer = threading.Timer(deadline.left(), _interrupt, [response])
                timer.daemon = True
                timer.start()
                try:
                    yield Reply(response, deadline)
                finally:
                    timer.cancel()
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            deadline.left()
            raise self._unreachable(error, url) from None

    def get_json(self, url: str, deadline: Deadline, headers: Mapping[str, str]) -> Any:
        """A document such as a card. None if the server sends a stream in its place."""
        headers = {"Accept": "application/json", **headers}
        with self.open("GET", url, deadline, headers=headers) as reply:
            return None if reply.is_stream else next(reply.results(), None)

    @contextmanager
    def _follow_redirects(
        self,
        method: str,
        url: str,
        deadline: Deadline,
        body: bytes | None,
        headers: Mapping[str, str],
    ) -> Iterator[requests.Response]:
        for _ in range(MAX_REDIRECTS):
            with ExitStack() as on_exit:
                try:
                    request = self._request(method, url, deadline, body, headers)
                    response = on_exit.enter_context(request)
                except ValueError as error:  # The caller's own address was checked at the start.
                    problem = f"The agent gave an address that cannot be called: {error}"
                    raise RemoteError(problem) from None
                if not response.is_redirect:
                    yield response
                    return
            url = urljoin(url, response.headers["Location"])
            if method == "POST" and response.status_code not in (307, 308):
                raise RemoteError(f"The call was redirected to {url}, and not sent again.")
        raise RemoteError(f"The call was redirected {MAX_REDIRECTS} times, last to {url}.")

    @contextmanager
    def _request(
        self,
        method: str,
        url: str,
        deadline: Deadline,
        body: bytes | None,
        headers: Mapping[str, str],
    ) -> Iterator[requests.Response]:
        if origin(url) != self._origin and any(map(is_secret, self.headers)):
            raise Unauthorized(
                f"The credentials are for {self._origin}, but the agent points to another "
                f"origin, so they were not sent. If you trust {url}, call it by that address."
            )
        with (
            self._connections.borrow(origin(url)) as session,
            session.request(
                method,
                url,
                data=body,
                headers={**headers, **self.headers},
                auth=self._before_sending,  # Also keeps ~/.netrc from replacing our credentials.
                timeout=cast(Any, urllib3.Timeout(total=deadline.left())),
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            yield response

    def _before_sending(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._on_request:
            self._on_request(request)
        return request

    def _unreachable(self, error: BaseException, url: str) -> Unreachable:
        never_connected = False
        while cause := error.__cause__ or error.__context__:
            error = cause
            never_connected |= isinstance(error, urllib3.exceptions.NewConnectionError)
        if isinstance(error, ConnectionRefusedError):
            problem = f"Nothing is listening at {origin(url)}. Is the agent running?"
        else:
            reason = getattr(error, "strerror", None) or error
            problem = f"The connection to {origin(url)} failed: {reason}."
        if origin(url) != self._origin:  # Typically an agent in a container, or behind a proxy.
            problem += f" That address is in the card from {self._origin}, which may be wrong."
        unreachable = Unreachable(problem)
        unreachable.never_connected = never_connected
        # Waiting mends neither a bad certificate nor a port that does not speak TLS.
        is_tls = isinstance(error, ssl.SSLError)
        unreachable.is_temporary = not is_tls or isinstance(error, ssl.SSLEOFError)
        return unreachable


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


def _interrupt(response: requests.Response) -> None:
    with suppress(RuntimeError, ValueError, OSError):  # The reply has just ended by itself.
        response.raw.shutdown()
