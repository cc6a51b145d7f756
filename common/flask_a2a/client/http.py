"""One HTTP request, with its redirects, within a deadline."""

import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, cast
from urllib.parse import urljoin

import requests
import urllib3

from ..skills import trace_hooks
from .connections import Connections
from .credentials import Credentials, origin
from .deadline import Deadline
from .errors import CallError, RemoteError, Unreachable
from .reply import Reply

MAX_REDIRECTS = 5

RequestHook = Callable[[requests.PreparedRequest], None]


class Request(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None = None


class Http:
    """Threads can share this."""

    def __init__(self, credentials: Credentials, on_request: RequestHook | None = None) -> None:
        self.credentials = credentials
        self.server_software = ""  # As the latest reply's Server header names it.
        self._on_request = on_request
        self._connections = Connections()

    @contextmanager
    def open(self, request: Request, deadline: Deadline) -> Iterator[Reply]:
        request = request._replace(headers={**trace_hooks.current.headers(), **request.headers})
        try:
            with (
                self.credentials.hidden_in_errors(),
                self._follow_redirects(request, deadline) as response,
            ):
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
            raise self._unreachable(error, request.url) from None

    def get_json(self, url: str, deadline: Deadline, headers: Mapping[str, str]) -> Any:
        """A document such as a card. None if the server sends a stream in its place."""
        request = Request("GET", url, {"Accept": "application/json", **headers})
        try:
            with self.open(request, deadline) as reply:
                return None if reply.is_stream else next(reply.results(), None)
        except CallError as error:
            if error.never_connected:  # Most likely the address is wrong, so say so at once.
                error.is_temporary = False
            raise

    @contextmanager
    def _follow_redirects(
        self, request: Request, deadline: Deadline
    ) -> Iterator[requests.Response]:
        for _ in range(MAX_REDIRECTS):
            with ExitStack() as on_exit:
                try:
                    response = on_exit.enter_context(self._send(request, deadline))
                except ValueError as error:  # The caller's own address was checked at the start.
                    problem = f"The agent gave an address that cannot be called: {error}"
                    raise RemoteError(problem) from None
                if not response.is_redirect:
                    yield response
                    return
            request = request._replace(url=urljoin(request.url, response.headers["Location"]))
            if request.method == "POST" and response.status_code not in (307, 308):
                raise RemoteError(f"The call was redirected to {request.url}, and not sent again.")
        raise RemoteError(f"The call was redirected {MAX_REDIRECTS} times, last to {request.url}.")

    @contextmanager
    def _send(self, request: Request, deadline: Deadline) -> Iterator[requests.Response]:
        self.credentials.check_origin(request.url)
        with (
            self._connections.borrow(origin(request.url)) as session,
            session.request(
                request.method,
                request.url,
                data=request.body,
                headers={**request.headers, **self.credentials.headers},
                auth=self._before_sending,  # Also keeps ~/.netrc from replacing our credentials.
                timeout=cast(Any, urllib3.Timeout(total=deadline.left())),
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            yield response

    def _before_sending(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request = self.credentials.apply_auth(request)
        if self._on_request:
            self._on_request(request)
        return request

    def _unreachable(self, error: BaseException, url: str) -> Unreachable:
        never_connected, called = False, self.credentials.origin
        while cause := error.__cause__ or error.__context__:
            error = cause
            never_connected |= isinstance(error, urllib3.exceptions.NewConnectionError)
        if isinstance(error, ConnectionRefusedError):
            problem = f"Nothing is listening at {origin(url)}. Is the agent running?"
        else:
            reason = getattr(error, "strerror", None) or error
            problem = f"The connection to {origin(url)} failed: {reason}."
        if origin(url) != called:  # Typically an agent in a container, or behind a proxy.
            problem += f" That address is in the card from {called}, which may be wrong."
        unreachable = Unreachable(problem)
        unreachable.never_connected = never_connected
        # Waiting mends neither a bad certificate nor a port that does not speak TLS.
        is_tls = isinstance(error, ssl.SSLError)
        unreachable.is_temporary = not is_tls or isinstance(error, ssl.SSLEOFError)
        return unreachable


def _interrupt(response: requests.Response) -> None:
    with suppress(RuntimeError, ValueError, OSError):  # The reply has just ended by itself.
        response.raw.shutdown()
