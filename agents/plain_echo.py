"""Repeats what it is sent, with Flask alone: the least that an A2A 1.0 agent has to do.

Run it with: python plain_echo.py
It listens on port 5000, or on the one in the environment variable PORT.
"""

import os
import uuid
from typing import Any

from flask import Flask, request
from werkzeug.exceptions import HTTPException

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 2**20

# It answers with a message and keeps no tasks, so it has nothing to get, cancel or stream.
REFUSALS = {"GetTask": -32001, "CancelTask": -32001}
REFUSALS |= {"SendStreamingMessage": -32004, "SubscribeToTask": -32004}


@app.get("/.well-known/agent-card.json")
def card() -> dict[str, Any]:
    """A client reads this first, to learn what the agent does and where to call it."""
    return {
        "name": "Plain Echo Agent",
        "description": "Repeats what it is sent.",
        "version": "1.0.0",
        "supportedInterfaces": [
            {"url": request.url_root, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": False, "pushNotifications": False},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [
            {"id": "echo", "name": "Echo", "description": "Repeats text.", "tags": ["echo"]}
        ],
    }


@app.post("/")
@app.post("/tasks")
def call() -> dict[str, Any]:
    """Every call is a JSON-RPC request, posted to the URL on the card or to /tasks."""
    try:
        body = request.get_json(force=True, silent=True)
    except RecursionError:
        body = None
    if body is None:
        return error(None, -32700, "The body is not JSON.")
    match body:
        case {"jsonrpc": "2.0", "id": str() | int() as call_id, "method": str(method)}:
            params = body.get("params")
        case _:
            return error(None, -32600, 'Send an object with "jsonrpc": "2.0", an id and a method.')
    if (request.headers.get("A2A-Version") or "1.0").split(".")[:2] != ["1", "0"]:
        return error(call_id, -32009, "This agent speaks A2A 1.0 alone.")
    if method != "SendMessage":
        return error(call_id, REFUSALS.get(method, -32601), "This agent has only SendMessage.")

    match params:
        case {"message": {"messageId": str(), "role": "ROLE_USER", "parts": [_, *_]} as message}:
            texts = [isinstance(part, dict) and part.get("text") for part in message["parts"]]
        case _:
            return error(call_id, -32602, 'params.message needs messageId, parts and "ROLE_USER".')
    if message.get("taskId"):
        return error(call_id, -32001, "This agent keeps no tasks. Leave taskId out.")
    if not all(isinstance(text, str) for text in texts):
        return error(call_id, -32005, 'Each part must be text, such as {"text": "hello"}.')

    answer = {
        "messageId": str(uuid.uuid4()),
        "contextId": str(message.get("contextId") or uuid.uuid4()),
        "role": "ROLE_AGENT",
        "parts": [{"text": "Echo: " + "\n".join(map(str, texts))}],
    }
    return {"jsonrpc": "2.0", "id": call_id, "result": {"message": answer}}


def error(call_id: str | int | None, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}


@app.errorhandler(HTTPException)
def json_instead_of_html(fault: HTTPException) -> tuple[dict[str, Any], int]:
    return error(None, -32600, f"{fault.name}. POST up to 1 MiB of JSON to /."), fault.code or 400


if __name__ == "__main__":
    app.run(port=int(os.environ.get("PORT") or 5000))
