"""HTTP that goes straight to a WSGI app, and through no socket."""

import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from queue import Empty, Queue
from typing import Any

import requests
from flask import Flask

from ..client.credentials import Credentials
from ..client.deadline import Deadline
from ..client.http import Http, Request


class InProcessHttp(Http):
    def __init__(self, url: str, app: Flask) -> None:
        super().__init__(Credentials(url))
        self._app = app

    @contextmanager
    def _send(self, request: Request, deadline: Deadline) -> Iterator[requests.Response]:
        method, url, headers, body = request
        pipe = ReplyPipe(deadline)

        # On a thread, as a server would, so that the caller can give up at its deadline.
        def serve() -> None:
            client = self._app.test_client()
            with closing(client.open(url, method=method, data=body, headers=headers)) as reply:
                pipe.put(reply)
                for chunk in reply.iter_encoded():
                    if pipe.closed:
                        return
                    pipe.put(chunk)
            pipe.put(b"")

        threading.Thread(target=serve, name="a2a-test-request", daemon=True).start()
        reply, response = pipe.get(), requests.Response()
        response.url, response.status_code, response.raw = url, reply.status_code, pipe
        response.headers.update(reply.headers)
        with response:
            yield response


class ReplyPipe(io.IOBase):
    """The little of urllib3's response that the client reads."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._items: Queue[Any] = Queue()
        self.put = self._items.put

    def get(self) -> Any:
        while True:
            try:
                return self._items.get(timeout=self._deadline.left())
            except Empty:
                continue  # The deadline raises next.

    def read1(self, size: int, decode_content: bool) -> Any:
        return self.get()

    def shutdown(self) -> None:
        """Nothing to interrupt, since `get` keeps the deadline itself."""
