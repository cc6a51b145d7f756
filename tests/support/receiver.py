"""A webhook's other end, on loopback."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.servers import eventually
from support.wire import state, unwrap


class Receiver(ThreadingHTTPServer):
    """Keeps each post under its path. `answer` gives a path's HTTP status, in its own time."""

    request_queue_size = 1024

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.posts = defaultdict(list)
        self.headers = []
        self.closed = threading.Event()
        self.answer = lambda path: 204
        self.drips = False  # If so, the headers of an answer never end.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def hang(self, path):
        return self.closed.wait() and 204

    def states(self, path="/hook"):
        return [found for post in self.posts[path] if (found := state(unwrap(post)))]

    def wait_for(self, wanted, path="/hook"):
        eventually(lambda: wanted in self.states(path))
        return self.states(path)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers.append(self.headers)
        self.server.posts[self.path].append(body)
        self.send_response(self.server.answer(self.path))
        self.send_header("Location", "/elsewhere")
        with suppress(OSError):
            while self.server.drips and not self.server.closed.wait(0.05):
                self.flush_headers()
                self.wfile.write(b"x")
            self.end_headers()

    def log_message(self, *_):
        pass
