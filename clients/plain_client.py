"""Calls an A2A 1.0 agent with requests alone, to show what a client has to do.

Run it with: python plain_client.py [TEXT] [--url http://127.0.0.1:5000]
"""

import argparse
import io
import sys
import uuid

import requests

for output in (sys.stdout, sys.stderr):
    if isinstance(output, io.TextIOWrapper):  # On Windows, a pipe is not UTF-8 by default.
        output.reconfigure(encoding="utf-8", errors=output.errors)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="by default, the card's examples")
parser.add_argument("--url", default="http://127.0.0.1:5000")
arguments = parser.parse_args()

# 1. The card says what the agent can do, and where to call it.
try:
    found = requests.get(f"{arguments.url.rstrip('/')}/.well-known/agent-card.json", timeout=10)
    found.raise_for_status()
except requests.RequestException as error:
    sys.exit(f"No agent card at {arguments.url}. Is the agent running?\n{error}")
card = found.json()
url = next(way["url"] for way in card["supportedInterfaces"] if way["protocolBinding"] == "JSONRPC")

for text in [arguments.text] if arguments.text else card["skills"][0].get("examples", ["hello"]):
    # 2. A message is a list of parts, sent in a JSON-RPC call.
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    reply = requests.post(url, json=call, headers={"A2A-Version": "1.0"}, timeout=300).json()

    # 3. The reply is an error, a bare message, or a task whose artifacts hold the answer.
    if "error" in reply:
        sys.exit(f"Error {reply['error']['code']}: {reply['error']['message']}")
    task = reply["result"].get("task")
    if task and task["status"]["state"] != "TASK_STATE_COMPLETED":
        sys.exit(f"The task did not complete: {task['status']}")
    for answer in task.get("artifacts", []) if task else [reply["result"]["message"]]:
        print("\n".join(part["text"] for part in answer["parts"] if "text" in part))
