"""Starts a countdown and follows it, by stream or by webhook. Ctrl-C cancels it.

Run it with: python countdown_client.py [TEXT] [--webhook] [--url http://127.0.0.1:5002]
For --webhook, start the agent on this machine with A2A_PUSH_HOSTS=127.0.0.1
"""

import argparse
import json
import os
import secrets
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="by default, the card's first example")
parser.add_argument("--webhook", action="store_true", help="have the agent post its events here")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5002")
arguments = parser.parse_args()

TOKEN = secrets.token_urlsafe()  # The agent sends this back, which shows that a post is its own.
states = ["TASK_STATE_SUBMITTED"]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        genuine = self.headers["X-A2A-Notification-Token"] == TOKEN
        if genuine:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if status := event.get("statusUpdate", {}).get("status"):
                states.append(status["state"])
                said = [part["text"] for part in status.get("message", {}).get("parts", [])]
                print("Webhook:", status["state"], *said, file=sys.stderr)
        self.send_response_only(204 if genuine else 401)
        self.end_headers()


class Listener(HTTPServer):
    timeout = 60

    def handle_timeout(self) -> None:
        sys.exit("No webhook came for a minute. Can the agent reach this machine?")


task = None
try:
    agent = discover(arguments.url)
    text = next(iter(agent.examples), None) if arguments.text is None else arguments.text
    if arguments.webhook:
        with Listener(("127.0.0.1", 0), Receiver) as listener:
            address = f"http://127.0.0.1:{listener.server_port}"
            task = agent.send(text, wait=False, webhook=address, webhook_token=TOKEN)
            while states[-1] in ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING"):
                listener.handle_request()
    else:
        task = agent.send(text, wait=False)
        for update in agent.subscribe(task):
            if update.state == "working" and update.message:
                print(update.message, file=sys.stderr)
    print(agent.get(task).raise_for_state().text)
except KeyboardInterrupt:
    sys.exit(f"The task is {agent.cancel(task).state}." if task else 130)
except A2AError as error:
    sys.exit(str(error))
