"""The least that a Flask echo can cost: it checks nothing and stores nothing."""

from flask import Flask, request

app = Flask(__name__)


@app.post("/")
def echo():
    call = request.get_json()
    parts = [{"text": f"Echo: {call['params']['message']['parts'][0]['text']}"}]
    status, artifacts = {"state": "TASK_STATE_COMPLETED"}, [{"artifactId": "1", "parts": parts}]
    task = {"id": "1", "contextId": "1", "status": status, "artifacts": artifacts}
    return {"jsonrpc": "2.0", "id": call["id"], "result": {"task": task}}
