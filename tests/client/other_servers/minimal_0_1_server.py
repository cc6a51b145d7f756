"""Shouts, with as little of A2A 0.1 as a tutorial gives: one method, at /tasks. Argument: PORT"""

import sys

from flask import Flask, request

port = int(sys.argv[1])
app = Flask(__name__)


@app.get("/.well-known/agent.json")
def card():
    where = {"protocolVersion": "0.1.0", "url": f"http://127.0.0.1:{port}"}
    return where | {"name": "Shout", "capabilities": {}, "skills": [{"id": "s", "name": "Shout"}]}


@app.post("/tasks")
def call():
    envelope, params = {"jsonrpc": "2.0", "id": request.json["id"]}, request.json["params"]
    if request.json["method"] != "tasks/send":
        return envelope | {"error": {"code": -32601, "message": "No such method"}}
    [said] = [part["text"] for part in params["message"]["parts"] if part["type"] == "text"]
    answer = {"parts": [{"type": "text", "text": f"<{said.upper()}>"}]}
    task = {"id": params["id"], "status": {"state": "completed"}, "artifacts": [answer]}
    return envelope | {"result": task}


app.run(port=port)
