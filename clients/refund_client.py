"""Asks for a pretend refund, and answers the agent's question with a yes or a no.

Run it with: python refund_client.py [ORDER [ANSWER]] [--url http://127.0.0.1:5009]
For example: python refund_client.py A1 yes
"""

import argparse
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("order", nargs="?", help="by default, the card's example")
parser.add_argument("answer", nargs="?", help="yes or no; by default, you are asked")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5009")
arguments = parser.parse_intermixed_args()
answers = [arguments.answer] if arguments.answer else []
if arguments.order is None and not sys.stdin.isatty():
    answers = ["yes"]  # With nobody to ask, the example is approved. An order that you name is not.

try:
    agent = discover(arguments.url)
    task = agent.send(arguments.order or next(iter(agent.examples), None))
    while task.state == "input-required" and (answers or sys.stdin.isatty()):
        print(task.message, file=sys.stderr)
        # A program may answer with data={"confirm": True} instead.
        task = agent.send(answers.pop() if answers else input("> "), task=task)
    print(task.raise_for_state().text)
except A2AError as error:
    sys.exit(str(error))
except (EOFError, KeyboardInterrupt):
    sys.exit("No answer was given.")
