"""Asks the math agent, and prints both parts of its answer: text, and data for programs.

Run it with: python math_client.py [TEXT] [--skill calculate] [--url http://127.0.0.1:5018]
"""

import argparse
import json
import os
import sys

from flask_a2a import A2AError, discover, use_utf8_output

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", help="by default, the card's examples")
parser.add_argument("--skill", help="by default, the agent chooses")
parser.add_argument("--url", default=os.environ.get("A2A_AGENT_URL") or "http://127.0.0.1:5018")
arguments = parser.parse_args()

try:
    agent = discover(arguments.url)
    questions = [(arguments.skill, arguments.text)]
    if arguments.text is None:
        skills = [skill for skill in agent.skills if arguments.skill in (None, skill.id)]
        questions = [(skill.id, example) for skill in skills for example in skill.examples]
    for skill_id, text in questions:
        task = agent.send(text, skill=skill_id).raise_for_state()
        print(task.text)
        print(f"  data: {json.dumps(task.data, ensure_ascii=False)}", file=sys.stderr)
except A2AError as error:
    sys.exit(str(error))
