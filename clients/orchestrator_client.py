"""Gives the orchestrator a job, shows its steps, and answers any question from its team.

Run it with: python orchestrator_client.py [TEXT [ANSWER]...] [--url http://127.0.0.1:5007]
For example: python orchestrator_client.py "Book a room in Tokyo" "3 nights"
"""

import argparse
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "texts", nargs="*", help="the job, then answers; by default, the card's example"
)
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5007")
arguments = parser.parse_intermixed_args()

try:
    agent, task = discover(arguments.url), None
    texts = arguments.texts or agent.examples[:1]
    while not task or (task.state == "input-required" and (texts or sys.stdin.isatty())):
        for update in agent.stream(texts.pop(0) if texts else input("> "), task=task):
            if update.message and update.state in ("working", "input-required"):
                print(update.message, file=sys.stderr)
        task = update.task
    print(task.raise_for_state().text)
    for file in task.files:
        print(f"It also sent the file {file.name!r}.", file=sys.stderr)
except A2AError as error:
    sys.exit(str(error))
except (EOFError, KeyboardInterrupt):
    sys.exit("No answer was given.")
