"""Sends a loan's fields as data, and answers the agent's questions about any that are missing.

Run it with: python loan_client.py [NAME=VALUE]... [--url http://127.0.0.1:5005]
For example: python loan_client.py amount=200000 rate=4.5 years=30
"""

import argparse
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("fields", nargs="*", help="by default, the card's example")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5005")
arguments = parser.parse_intermixed_args()
if not all("=" in field for field in arguments.fields):
    parser.error("write each field as NAME=VALUE, such as rate=4.5")
fields = dict(field.split("=", 1) for field in arguments.fields)

try:
    agent = discover(arguments.url)
    task = agent.send(data=fields) if fields else agent.send(next(iter(agent.examples), None))
    while task.state == "input-required" and sys.stdin.isatty():
        print(task.message, file=sys.stderr)  # For a program, task.data["schema"] says the same.
        task = agent.send(input("> "), task=task)
    print(task.raise_for_state().text)
except A2AError as error:
    sys.exit(str(error))
except (EOFError, KeyboardInterrupt):
    sys.exit("No answer was given.")
