"""HTTP with one deadline for a whole call, and credentials that stay with their origin."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast
from urllib.parse import urljoin

import requests
import urllib3
from sseclient import SSEClient

from ..protocol.errors import Fault, quoted
from .errors import InvalidCall, RemoteError, TimedOut, Unauthorized, Unreachable

MAX_REPLY_BYTES = 256 * 2**20
MAX_REDIRECTS = 5
KEEP_ALIVES = ("ping", "heartbeat", "keepalive")  # Some servers send an event and not a comment.
HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]*", re.ASCII)

Watcher = Callable[[requests.PreparedRequest], None]


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """The seconds that remain. Raises if there are none."""
        if not (left := self._end - time.monotonic()) > 0:
            raise TimedOut(f"The call timed out after {self.seconds:g} s.")
        return min(left, threading.TIMEOUT_MAX / 2)


class Reply:
    """A response whose body is still to be read."""

    def __init__(self, response: requests.Response, deadline: Deadline) -> None:
        self.is_stream = "text/event-stream" in response.headers.get("Content-Type", "").lower()
        self._response = response
        self._deadline = deadline

    def results(self) -> Iterator[Any]:
        """The body's JSON, or each event's, less any JSON-RPC envelope. Raises on an error."""
        if self.is_stream and self._response.ok:
            for event in SSEClient(cast(Any, self._chunks())).events():
                if event.data.strip() and event.event not in KEEP_ALIVES:
                    yield self._read(event.data)
        else:
            yield self._read(b"".join(self._chunks()).decode("utf-8-sig", "replace"))

    def _chunks(self) -> Iterator[bytes]:
        size = 0
        # Unlike iter_content, read1 gives what has arrived, however the body is framed.
        while chunk := self._response.raw.read1(2**16, decode_content=True):
            self._deadline.left()
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise RemoteError(f"The reply is over the limit of {MAX_REPLY_BYTES} bytes.")
            yield chunk
        self._deadline.left()

    def _read(self, text: str) -> Any:
        status, url = self._response.status_code, self._response.url
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = None
        error = value.get("error") if isinstance(value, dict) else None
        if value is not None and not error and status < 300:
            return value.get("result", value) if isinstance(value, dict) else value
        said = str(error.get("message", error) if isinstance(error, dict) else error or "")
        code = _jsonrpc_code(error)
        if status in (401, 403):
            raise Unauthorized(f"{url} refused the call's credentials (HTTP {status}). {said}")
        if code is not None:
            raise RemoteError(f"Error {code}: {said}", code, status)
        said = said or f"{quoted(text)} is not an A2A reply."
        raise RemoteError(f"HTTP {status} from {url}: {said}", None, status)


class Http:
    """Each request has a connection of its own, so none goes stale and threads can share this."""

    def __init__(self, url: str, headers: Mapping[str, str], on_request: Watcher | None) -> None:
        # A token that is read from a file ends in a newline.
        self.headers = {name.strip(): value.strip() for name, value in headers.items()}
        for name, value in self.headers.items():
            if not HEADER.fullmatch(f"{name}:{value}"):
                raise InvalidCall(f"The header {quoted(name)} must be printable ASCII on one line.")
        self._origin = origin(url)
        self._on_request = on_request

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        deadline: Deadline,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[Reply]:
        try:
            with self._follow_redirects(method, url, deadline, body, headers or {}) as response:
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
            raise Unreachable(self._why_unreachable(error, url)) from None

    def _follow_redirects(
        self,
        method: str,
        url: str,
        deadline: Deadline,
        body: bytes | None,
        headers: Mapping[str, str],
    ) -> requests.Response:
        for _ in range(MAX_REDIRECTS):
            try:
                response = self._request(method, url, deadline, body, headers)
            except ValueError as error:  # The caller's own address was checked at the start.
                problem = f"The agent gave an address that cannot be called: {error}"
                raise RemoteError(problem) from None
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
            if method == "POST" and response.status_code not in (307, 308):
                raise RemoteError(f"The call was redirected to {url}, and not sent again.")
        raise RemoteError(f"The call was redirected {MAX_REDIRECTS} times, last to {url}.")

    def _request(
        self,
        method: str,
        url: str,
        deadline: Deadline,
        body: bytes | None,
        headers: Mapping[str, str],
    ) -> requests.Response:
        if origin(url) != self._origin and any(map(is_secret, self.headers)):
            raise Unauthorized(
                f"The credentials are for {self._origin}, but the agent points to another "
                f"origin, so they were not sent. If you trust {url}, call it by that address."
            )
        return requests.request(
            method,
            url,
            data=body,
            headers={**headers, **self.headers},
            auth=self._before_sending,  # Also keeps ~/.netrc from replacing our credentials.
            timeout=cast(Any, urllib3.Timeout(total=deadline.left())),
            allow_redirects=False,
            stream=True,
        )

    def _before_sending(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._on_request:
            self._on_request(request)
        return request

    def _why_unreachable(self, error: BaseException, url: str) -> str:
        while cause := error.__cause__ or error.__context__:
            error = cause
        if isinstance(error, ConnectionRefusedError):
            problem = f"Nothing is listening at {origin(url)}. Is the agent running?"
        else:
            reason = getattr(error, "strerror", None) or error
            problem = f"The connection to {origin(url)} failed: {reason}."
        if origin(url) != self._origin:  # Typically an agent in a container, or behind a proxy.
            problem += f" That address is in the card from {self._origin}, which may be wrong."
        return problem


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
    return header.lower().removeprefix("x-") not in ("a2a-extensions", "a2a-version")


def _interrupt(response: requests.Response) -> None:
    with suppress(RuntimeError, ValueError, OSError):  # The reply has just ended by itself.
        response.raw.shutdown()


def _jsonrpc_code(error: Any) -> int | None:
    """A REST error has an HTTP status for its code, and names its kind in its details."""
    match error:
        case {"code": int(code)} if not 400 <= code < 600:
            return code
        case {"details": [{"reason": str(reason)}, *_]} if reason in Fault.__members__:
            return None if reason == Fault.NO_SUCH_ROUTE.name else Fault[reason].code
    return None
