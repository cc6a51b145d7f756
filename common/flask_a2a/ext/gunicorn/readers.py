"""Drops a caller who has stopped reading a reply, after A2A_STALLED_READER_SECONDS.

gunicorn waits on a write for ever, and so keeps the reply in memory and its stream slot taken.
Here a reply is written in slices, each with the time limit, so that a slow reader is not dropped.
"""

import errno
import socket
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Flask, request, request_started

from ...web.mount import Mount

SECONDS = "flask_a2a.stalled_reader_seconds"
SLICE_BYTES = 32 * 1024
RESET_ON_CLOSE = struct.pack("ii", 1, 0)

Environ = dict[str, Any]


def drop_when_stalled(worker: Any, mounts: Sequence[Mount]) -> None:
    for mount in mounts:
        request_started.connect(partial(_mark_if_ours, mount), mount.app, weak=False)
    worker.wsgi = partial(_respond, worker.wsgi)


def _mark_if_ours(mount: Mount, app: Flask, **_: Any) -> None:
    environ = request.environ
    # With HTTP/2 other requests share the socket, and gunicorn has a limit of its own.
    has_socket = "gunicorn.socket" in environ and environ["SERVER_PROTOCOL"].startswith("HTTP/1")
    if has_socket and request.url_rule and mount.routes.has(request.endpoint):
        environ[SECONDS] = mount.settings.stalled_reader_seconds
        if request.url_rule.websocket:  # Its view writes to the socket by itself.
            _limit_writes(environ["gunicorn.socket"], environ[SECONDS])


def _respond(app: Any, environ: Environ, start_response: Any) -> Any:
    writers = []

    def start(*arguments: Any) -> Any:
        writers.append(start_response(*arguments))
        return writers[-1]

    body = app(environ, start)
    if SECONDS not in environ:
        return body
    connection = environ["gunicorn.socket"]
    try:
        _write(body, lambda data: writers[-1](data), connection, environ[SECONDS])
    except TimeoutError:
        with suppress(OSError):  # The kernel would go on holding what is unsent.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
            connection.shutdown(socket.SHUT_RDWR)
        # gunicorn takes this for a caller who hung up, and logs no traceback.
        raise BrokenPipeError(errno.EPIPE, "The caller stopped reading.") from None
    finally:
        if hasattr(body, "close"):
            body.close()
        if connection.gettimeout():  # The next request on it may be for one of the app's routes.
            _limit_writes(connection, None)
    return []


def _write(
    body: Iterable[bytes], write: Callable[[bytes], Any], connection: socket.socket, seconds: float
) -> None:
    size = 0
    for chunk in body:
        size += len(chunk)
        # A short reply fits in the socket's buffer, so it is spared the system calls.
        if size > SLICE_BYTES and not connection.gettimeout():
            _limit_writes(connection, seconds)
        for start in range(0, len(chunk), SLICE_BYTES):
            write(chunk[start : start + SLICE_BYTES])


def _limit_writes(connection: socket.socket, seconds: float | None) -> None:
    # Left alone, the kernel takes megabytes, and wakes a writer only when a third has been read.
    most_unsent = 2 * SLICE_BYTES if seconds else 0
    with suppress(OSError, AttributeError):  # A Unix socket has no such option.
        connection.settimeout(seconds)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, most_unsent)
