"""Sends an expense report to the coordinator, and shows its progress and its answer.

Run it with: python coordinator_client.py [TEXT] [--url http://127.0.0.1:5004]
"""

import argparse
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="by default, the card's examples")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5004")
arguments = parser.parse_args()

try:
    agent = discover(arguments.url)
    for report in agent.examples if arguments.text is None else [arguments.text]:
        for update in agent.stream(report):
            if update.state == "working" and update.message:
                print(f"[{update.message}]", file=sys.stderr)
        print(update.task.raise_for_state().text)
except A2AError as error:
    sys.exit(str(error))
