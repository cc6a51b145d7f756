"""Holds a conversation: each message goes to the context of the one before.

Run it with: python chat_client.py [TEXT]... [--url http://127.0.0.1:5006]
For example: python chat_client.py "What is 1234 * 5678?" "And half of that?"
"""

import argparse
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("texts", nargs="*", help="by default, the card's examples")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5006")
arguments = parser.parse_intermixed_args()

try:
    agent, context_id = discover(arguments.url), None
    for text in arguments.texts or agent.examples:
        for update in agent.stream(text, context_id=context_id):
            if update.state == "working" and update.message:
                print(f"[{update.message}]", file=sys.stderr)  # Each call of a tool.
            print(update.text, end="", flush=True)
        print()
        context_id = update.task.raise_for_state().context_id
except A2AError as error:
    sys.exit(str(error))
