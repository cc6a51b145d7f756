"""A server that says what a test tells it to, for the faults that no real one makes on demand."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CARD_PATH = "/.well-known/agent-card.json"


@dataclass
class Raw:
    """An HTTP reply, written a piece at a time. With no status, the server just hangs up."""

    pieces: object = ()
    status: int | None = 200
    headers: dict = field(default_factory=dict)


def sse(*results):
    """A str is sent as it is."""

    def data(each):
        if isinstance(each, str):
            return each
        return json.dumps(each if "error" in each else {"result": each})

    lines = [f"data: {data(each)}\n\n".encode() for each in results]
    return Raw(lines, headers={"Content-Type": "text/event-stream"})


def message(*parts):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": "m", "role": "ROLE_AGENT", "parts": parts}


def task(state="COMPLETED", *parts, said=None, **more):
    status = {"state": f"TASK_STATE_{state}"} | ({"message": message(said)} if said else {})
    artifacts = [{"artifactId": "a", "parts": message(*parts)["parts"]}] if parts else []
    return {
        "task": {"id": "t-1", "contextId": "c", "status": status, "artifacts": artifacts} | more
    }


def status(state, said=None):
    return {"statusUpdate": {"taskId": "t-1", "status": task(state, said=said)["task"]["status"]}}


def chunk(*parts, append=True):
    artifact = {"artifactId": "a", "parts": message(*parts)["parts"]}
    return {"artifactUpdate": {"taskId": "t-1", "artifact": artifact, "append": append}}


def error(code, words):
    return {"error": {"code": code, "message": words}}


def in_turn(*replies):
    """Gives each reply once, and then the last for good."""
    left = list(replies)
    return lambda: left.pop(0) if len(left) > 1 else left[0]


def streamed(agent, **options):
    return "".join(update.text for update in agent.stream("hi", **options))


def calls_under_way():
    """The client's threads. One that outlived its server would go on trying the port."""
    return {thread for thread in threading.enumerate() if thread.name == "a2a-call"}


class Scripted(ThreadingHTTPServer):
    """`replies` gives a result, an error or a Raw for each JSON-RPC method, and for each path.

    A connection stays open after a reply that has a Content-Length, if `keeps_alive` is set.
    """

    def __init__(self, **replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.card = {
            "name": "Scripted",
            "description": "Says what it is told to.",
            "version": "1",
            "supportedInterfaces": [
                {"url": self.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            ],
            "capabilities": {"streaming": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": "sum", "name": "Sum", "description": "Adds.", "tags": ["sum"]}],
        }
        self.replies = {CARD_PATH: self.card} | replies
        self.asked, self.headers, self.connections = [], [], []
        self.keeps_alive = False
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)
        self.protocol_version = "HTTP/1.1" if self.server.keeps_alive else "HTTP/1.0"

    def do_GET(self):
        self._reply(self.path, Raw([b"Not here"], 404))

    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(call["method"], error(-32601, "No such method"))

    def _reply(self, name, otherwise):
        self.server.asked.append(name)
        self.server.headers.append(self.headers)
        reply = self.server.replies.get(name, otherwise)
        reply = reply() if callable(reply) else reply
        if not isinstance(reply, Raw):
            bare = self.command == "GET" or "error" in reply
            body = json.dumps(reply if bare else {"result": reply}).encode()
            reply = Raw([body], headers={"Content-Length": len(body)})
        self.close_connection |= "Content-Length" not in reply.headers
        if reply.status:
            self.send_response_only(reply.status)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(ConnectionError):
                for piece in reply.pieces:
                    self.wfile.write(piece)
