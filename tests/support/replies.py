"""Calls through a Flask test client, and reading their replies."""

import json

from support.wire import Caller


def sending(words="hi", version="1.0", **options):
    """The params of a send."""
    return Caller("", version).params(words, **options)


def rpc(client, method, params=None, path="/", **options):
    body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    return client.post(path, json=body, **options)


def events_of(reply):
    assert reply.mimetype == "text/event-stream", reply.text
    with reply:
        return [json.loads(line[6:]) for line in reply.text.split("\n") if line[:6] == "data: "]


def task_count(client):
    return client.get("/tasks").json["totalSize"]
