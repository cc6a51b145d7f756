"""Lets a model decide which other agents to ask, and puts their answers together.

It shows agents as tools: their questions, their files and a cancel all pass through.
Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL.
Run it with its team: flask-a2a serve orchestrator math booking
Or start the math agent, and then: python orchestrator_agent.py
COORDINATOR_AGENTS lists other URLs to use, and COORDINATOR_TOKEN is a bearer token for them.
"""

from collections.abc import Iterator

from flask_a2a import Agent, Turn
from flask_a2a.llm import Model
from flask_a2a.samples.teams import find_team

app = Agent(__name__, "Orchestrator Agent")
model = Model()
PROMPT = "You lead a team of agents, which are your tools. Have them do the work, and report back."


@app.skill(examples=["Add up 120, 45.50 and 310."])
def orchestrate(turn: Turn) -> Iterator[str]:
    """Does what it is asked, with the help of its team."""
    team = find_team(app.neighbours)  # A flask_a2a.Team, which has discovered each of its URLs.
    absent = [f"An agent is unavailable. {problem}" for problem in team.absent]
    for line in absent:
        turn.progress(line)
    # Each skill of each agent becomes one tool.
    yield from model.chat(turn, "\n".join([PROMPT, *absent]), tools=team.agents)


if __name__ == "__main__":
    app.run(port=5007)
