"""One POST to a webhook, within one time limit however slowly the receiver reads or answers.

It uses a bare connection, which follows no redirect and lends no .netrc password.
"""

import socket
import ssl
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException
from urllib.parse import urlsplit

import requests
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from ..certificates import tls_context

CONNECT_SECONDS = 4
POST_SECONDS = 10


def is_allowed(url: str, hosts: Collection[str]) -> bool:
    """Whether the URL's authority is, to the letter, a listed host or host:port.

    Parsers disagree over user names, backslashes and escapes. None of those can match a host.
    """
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return False
    host = parts.netloc.lower().removesuffix(f":{port}")
    plain = url.isprintable() and url.lower().startswith(("http://", "https://"))
    return plain and (host in hosts or f"{host}:{port}" in hosts)


def receiver_of(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


class Poster:
    def __init__(self) -> None:
        self._tls = tls_context()

    def post(self, url: str, headers: dict[str, str], body: bytes) -> str | None:
        """Returns what went wrong, or None if the receiver answered with a 2xx."""
        deadline = time.monotonic() + POST_SECONDS
        try:
            request = requests.Request("POST", url, headers, data=body).prepare()
            status = self._send(request, deadline)
            problem = None if 200 <= status < 300 else f"HTTP {status}"
        except ssl.SSLCertVerificationError as error:
            problem = f"its certificate is not trusted ({error.verify_message})"
        except (OSError, ValueError, HTTPError, HTTPException) as error:
            problem = type(error).__name__  # Its text may hold the URL, which may be a secret.
        # Headers that were cut short can still pass for a reply.
        return problem if time.monotonic() < deadline else f"no answer in {POST_SECONDS:g} seconds"

    def _send(self, request: requests.PreparedRequest, deadline: float) -> int:
        url = request.url or ""
        connection = (
            HTTPSConnection(*receiver_of(url), timeout=CONNECT_SECONDS, ssl_context=self._tls)
            if url.startswith("https")
            else HTTPConnection(*receiver_of(url), timeout=CONNECT_SECONDS)
        )
        with closing(connection):
            connection.connect()
            connection.timeout = POST_SECONDS
            with _cut_off(connection.sock, deadline):
                connection.request(
                    "POST", request.path_url, request.body, request.headers, preload_content=False
                )
                with closing(connection.getresponse()) as reply:
                    return reply.status


@contextmanager
def _cut_off(sock: socket.socket, deadline: float) -> Iterator[None]:
    """A socket's own timeout starts again with each byte, so it cannot stop a trickle."""

    def cut() -> None:
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)  # Beneath TLS, which is still in use.

    timer = threading.Timer(deadline - time.monotonic(), cut)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
