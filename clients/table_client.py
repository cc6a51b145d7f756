"""Sends a CSV file to the table agent, and answers its question about which column to add.

Run it with: python table_client.py [FILE [COLUMN]] [--url http://127.0.0.1:5008]
For example: python table_client.py sales.csv Sales
"""

import argparse
import os
import sys
from pathlib import Path

from flask_a2a import A2AError, File, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", type=Path, help="by default, the card's first example")
parser.add_argument("column", nargs="?", help="without it, you are asked if there is a choice")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5008")
arguments = parser.parse_intermixed_args()

try:
    agent = discover(arguments.url)
    content = arguments.file.read_bytes() if arguments.file else next(iter(agent.examples), "")
    named = {"column": arguments.column} if arguments.column else None
    task = agent.send(files=[File(content, "table.csv", "text/csv")], data=named)
    while task.state == "input-required" and sys.stdin.isatty():
        print(task.message, file=sys.stderr)
        task = agent.send(input("> "), task=task)  # The task still has the file.
    print(task.raise_for_state().text)
except (A2AError, OSError) as error:
    sys.exit(str(error))
except (EOFError, KeyboardInterrupt):
    sys.exit("No answer was given.")
