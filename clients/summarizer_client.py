"""Sends a text to the summarizer, and prints the summary as it streams.

Run it with: python summarizer_client.py [TEXT] [--url http://127.0.0.1:5001]
For a file: python summarizer_client.py - < article.txt
"""

import argparse
import os
import sys

from flask_a2a import A2AError, File, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="- for standard input; by default, the card's examples")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5001")
arguments = parser.parse_args()

try:
    agent = discover(arguments.url)
    given = File(sys.stdin.buffer.read()).text if arguments.text == "-" else arguments.text
    for text in agent.examples if given is None else [given]:
        for update in agent.stream(text):
            print(update.text, end="", flush=True)
        print()
        # A stream can fail half-way, so what was printed counts only if the task completed.
        update.task.raise_for_state()
except A2AError as error:
    sys.exit(str(error))
