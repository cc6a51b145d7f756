"""Discovers several agents, and calls them by skill: first one of them, and then all.

Start the agents with: flask-a2a serve
Then: python team_client.py [TEXT] [--skill sum] [--url URL]...
"""

import argparse
import os
import sys

from flask_a2a import A2AError, Team, use_utf8_output

SERVED = [f"http://127.0.0.1:8000/{name}" for name in ("echo", "math", "summarizer")]

use_utf8_output()
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="?", default="19.99, 5, 0.01")
parser.add_argument("--skill", default="sum")
parser.add_argument("--url", action="append", help="once for each agent")
arguments = parser.parse_args()

team = Team()
try:
    for url in arguments.url or os.environ.get("A2A_AGENT_URL", "").split() or SERVED:
        team.discover(url)
    for agent in team.agents:
        print(f"Discovered {agent.name}: {', '.join(skill.id for skill in agent.skills)}")

    task = team.delegate(arguments.skill, arguments.text, metadata={"from": "team"}, timeout=60)
    print(f"Delegated:\n{task.raise_for_state().text}")

    # One agent's fault does not spoil a broadcast: its error comes back in place of its task.
    for url, outcome in team.broadcast(arguments.skill, arguments.text, timeout=60).items():
        said = outcome if isinstance(outcome, A2AError) else outcome.text or outcome.message
        print(f"Broadcast to {url}:\n{said}")
except A2AError as error:
    sys.exit(str(error))
