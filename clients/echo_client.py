"""Reads the echo agent's card, sends it a message, and prints the answer.

Run it with: python echo_client.py [TEXT] [--url http://127.0.0.1:5000]
"""

import argparse
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="by default, the card's examples")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5000")
arguments = parser.parse_args()

try:
    agent = discover(arguments.url)
    for text in agent.examples if arguments.text is None else [arguments.text]:
        # A task that fails is a value, until raise_for_state makes it an error.
        print(agent.send(text).raise_for_state().text)
except A2AError as error:
    sys.exit(str(error))
