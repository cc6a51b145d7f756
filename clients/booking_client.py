"""Books a pretend room, answers the agent's questions, and saves the confirmation.

Run it with: python booking_client.py [TEXT [ANSWER]...] [--url http://127.0.0.1:5003]
For example: python booking_client.py "A room in Tokyo" "3 nights"
"""

import argparse
import os
import sys
import tempfile

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="by default, one of the card's examples")
parser.add_argument("answers", nargs="*", help="when these run out, you are asked")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5003")
arguments = parser.parse_intermixed_args()

try:
    agent = discover(arguments.url)
    # The first example leads to a question. With nobody to answer it, the last is complete.
    examples = agent.examples if sys.stdin.isatty() else agent.examples[::-1]
    task = agent.send(next(iter(examples), None) if arguments.text is None else arguments.text)
    while task.state == "input-required" and (arguments.answers or sys.stdin.isatty()):
        print(task.message, file=sys.stderr)
        answer = arguments.answers.pop(0) if arguments.answers else input("> ")
        task = agent.send(answer, task=task)  # With task=, this goes on with the same task.
    print(task.raise_for_state().text)
except A2AError as error:
    sys.exit(str(error))
except (EOFError, KeyboardInterrupt):
    sys.exit("Nothing was booked.")

for file in task.files:
    # A new name of our own: one that an agent chose could overwrite anything.
    descriptor, path = tempfile.mkstemp(".txt", "confirmation-", dir=".")
    with open(descriptor, "wb") as saved:
        saved.write(file.content or b"")
    print(f"Saved {os.path.basename(path)}", file=sys.stderr)
