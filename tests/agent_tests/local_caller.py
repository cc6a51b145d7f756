"""Calls an agent in this process, with no server."""

import json

from support.wire import METHODS, Caller, result_of, unwrap


class LocalCaller(Caller):
    def __init__(self, app):
        super().__init__("/")
        self.client = app.test_client()

    def post(self, method, params):
        body = {"jsonrpc": "2.0", "id": 7, "method": METHODS[method][0], "params": params}
        return self.client.post(self.url, json=body)

    def call(self, method, params):
        return result_of(self.post(method, params).json)

    def events(self, method, params):
        for line in self.post(method, params).data.splitlines():
            if line.startswith(b"data: "):
                yield unwrap(result_of(json.loads(line[6:])))
