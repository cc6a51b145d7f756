"""A loopback server that speaks OpenAI's chat API, and misbehaves on request."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: str | None  # None sends nothing at all, not even headers.
    status: int = 200
    content_type: str = "text/event-stream"
    then_stall: bool = False
    headers: dict = field(default_factory=lambda: {"Retry-After-Ms": "1"})


def delta(content, finish=None):
    return {"choices": [{"index": 0, "delta": {"content": content}, "finish_reason": finish}]}


def events(*chunks, **options):
    return Reply("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), **options)


def piece(index, name=None, arguments="", id=None):
    call = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}


def calls(*pairs, before=()):
    pieces = [
        piece(at, name, each if isinstance(each, str) else json.dumps(each), f"call-{at}")
        for at, (name, each) in enumerate(pairs)
    ]
    return events(*map(delta, before), *pieces, delta(None, "tool_calls"))


def counts(prompt_tokens, completion_tokens=1, **more):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, **more}
    return {"choices": [], "usage": usage}


def says(*words, finish="stop"):
    return events(*map(delta, words), delta(None, finish))


def refuses(status, message):
    return Reply(json.dumps({"error": {"message": message}}), status, "application/json")


class ModelServer(ThreadingHTTPServer):
    """`answer` is given each request's last message, and returns a Reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def reset(self):
        self.answer = lambda prompt: says("A ", "summary.")
        self.requests, self.authorizations, self.hang_ups = [], [], 0
        self.headers = []

    def script(self, *replies):
        """After these replies, the model repeats the last thing that it was told."""
        waiting = list(replies)
        self.answer = lambda prompt: waiting.pop(0) if waiting else says(prompt)

    def act_as(self, service):
        """`service` is given each whole request."""
        self.answer = lambda _: service(self.requests[-1])

    @property
    def results(self):
        """What the tools gave, as the latest request tells it."""
        return [each["content"] for each in self.requests[-1]["messages"] if each["role"] == "tool"]

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    @property
    def conversations(self):
        """For each request, the content of the messages after the instructions."""
        return [[each["content"] for each in request["messages"][1:]] for request in self.requests]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorizations.append(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        self.server.requests.append(request)
        reply = self.server.answer(request["messages"][-1]["content"])
        if reply.body is not None:
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.content_type)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())
        if reply.then_stall:
            self.connection.recv(1)  # Returns once the client has closed the connection.
            self.server.hang_ups += 1

    def do_CONNECT(self):
        """As a proxy, it notes where the client wanted to go, and lets it go nowhere."""
        self.server.requests.append({"connect": self.path})
        self.send_error(403)

    def log_message(self, *_):
        pass
