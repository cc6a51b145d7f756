"""A bare caller for each A2A version. It shares no code with the package that it tests."""

import base64
import json
import uuid

import requests

VERSIONS = ["1.0", "0.3", "0.1"]
METHODS = {
    "send": ("SendMessage", "message/send", "tasks/send"),
    "stream": ("SendStreamingMessage", "message/stream", "tasks/sendSubscribe"),
    "get": ("GetTask", "tasks/get", "tasks/get"),
    "cancel": ("CancelTask", "tasks/cancel", "tasks/cancel"),
    "subscribe": ("SubscribeToTask", "tasks/resubscribe", "tasks/resubscribe"),
}
MARKDOWN = {"mediaType": "text/markdown"}  # In the metadata of all that a model writes.


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Caller:
    def __init__(self, url, version="1.0", headers=None):
        self.url = url
        self.version = version
        self.headers = headers or {}

    def part(self, kind, value):
        return {kind: value} | {"1.0": {}, "0.3": {"kind": kind}, "0.1": {"type": kind}}[
            self.version
        ]

    def params(self, content, skill=None, task=None, context=None, **more):
        parts = [self.part("text", content)] if isinstance(content, str) else content
        message = {"role": "ROLE_USER" if self.version == "1.0" else "user", "parts": parts}
        if skill:
            message["metadata"] = {"skillId": skill}
        if self.version == "0.1":
            return {
                "id": task or str(uuid.uuid4()),
                "sessionId": context,
                "message": message,
            } | more
        ids = {"messageId": str(uuid.uuid4()), "taskId": task, "contextId": context}
        return {"message": message | {name: id for name, id in ids.items() if id}} | more

    def body(self, method, params):
        if method in METHODS:
            method = METHODS[method][VERSIONS.index(self.version)]
        return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}

    def post(self, method, params, **options):
        body = self.body(method, params)
        return requests.post(self.url, json=body, headers=self.headers, timeout=60, **options)

    def call(self, method, params):
        return result_of(self.post(method, params).json())

    def events(self, method, params):
        with self.post(method, params, stream=True) as reply:
            if "event-stream" not in reply.headers["Content-Type"]:
                raise Refused(reply.json()["error"])
            yield from events_in(reply.iter_lines(chunk_size=None))

    def send(self, content, **options):
        return unwrap(self.call("send", self.params(content, **options)))

    def start(self, content, **options):
        """Sends without waiting, and returns the task's id. 0.1 can only hang up on a stream."""
        if self.version == "0.1":
            return next(self.stream(content, **options))["id"]
        no_wait = {"returnImmediately": True} if self.version == "1.0" else {"blocking": False}
        return self.send(content, configuration=no_wait, **options)["id"]

    def stream(self, content, **options):
        return self.events("stream", self.params(content, **options))

    def get(self, task_id, **more):
        return self.call("get", {"id": task_id, **more})

    def cancel(self, task_id):
        return self.call("cancel", {"id": task_id})

    def subscribe(self, task_id):
        return self.events("subscribe", {"id": task_id})


class LocalCaller(Caller):
    """Calls an app in this process, with no server."""

    def __init__(self, app, version="1.0", headers=None, path="/"):
        super().__init__(path, version, headers)
        self.app = app

    def post(self, method, params):
        body = self.body(method, params)
        return self.app.test_client().post(self.url, json=body, headers=self.headers)

    def call(self, method, params):
        return result_of(self.post(method, params).json)

    def events(self, method, params):
        with self.post(method, params) as reply:
            if reply.is_json:
                raise Refused(reply.json["error"])
            for chunk in reply.iter_encoded():
                yield from events_in(chunk.splitlines())


def file_part(content, name, **more):
    content = content.encode() if isinstance(content, str) else content
    return {"raw": base64.b64encode(content).decode(), "filename": name, **more}


def events_in(lines):
    for line in lines:
        if line.startswith(b"data: "):
            yield unwrap(result_of(json.loads(line[6:])))


def result_of(reply):
    if "error" in reply:
        raise Refused(reply["error"])
    assert reply["id"] == 7
    return reply["result"]


def unwrap(result):
    return next(iter(result.values())) if len(result) == 1 else result


def state(task):
    """The state of a task or a status update as a plain word, or None for another event."""
    spelled = task.get("status", {}).get("state")
    return spelled and spelled.removeprefix("TASK_STATE_").lower().replace("_", "-")


def text(holder):
    """The text of a task's artifacts, of an artifact update, or of a message."""
    wholes = holder.get("artifacts") or [holder.get("artifact", holder)]
    return "".join(part.get("text", "") for whole in wholes for part in whole.get("parts", []))


def said(task):
    """The words in a task's status."""
    return text(task["status"].get("message", {}))


def context_of(task):
    return task.get("contextId") or task["sessionId"]


def data(task):
    [artifact] = task["artifacts"]
    [value] = [part["data"] for part in artifact["parts"] if "data" in part]
    return value


def metadata(task):
    [artifact] = task["artifacts"]
    return artifact["metadata"]
