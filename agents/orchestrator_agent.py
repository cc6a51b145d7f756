"""Lets a model decide which other agents to ask, and puts their answers together.

It shows agents as tools: their questions, their files and a cancel all pass through.
Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL.
Run it with its team: flask-a2a serve orchestrator math booking
Or start the math agent, and then: python orchestrator_agent.py
COORDINATOR_AGENTS lists other URLs to use. COORDINATOR_TOKEN lists a bearer token for each origin
(scheme, host and port) among the URLs, in their order. Both have commas between.
"""

import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from flask_a2a import A2AError, Agent, Failed, Team, Turn
from flask_a2a.llm import Model

app = Agent(__name__, "Orchestrator Agent")
model = Model()
PROMPT = "You lead a team of agents, which are your tools. Have them do the work, and report back."
RUN_DIRECTLY = ["http://127.0.0.1:5001", "http://127.0.0.1:5018"]  # The summarizer, and math.


@app.skill(examples=["Add up 120, 45.50 and 310."])
def orchestrate(turn: Turn) -> Iterator[str]:
    """Does what it is asked, with the help of its team."""
    if not model.configured:
        raise Failed("No model is set. Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL.")
    team, absent = Team(), []
    configured = os.environ.get("COORDINATOR_AGENTS", "").replace(",", " ").split()
    urls = configured or app.neighbours or RUN_DIRECTLY
    for url in urls:
        try:
            team.discover(url, bearer=token_for(url, urls), timeout=10)
        except A2AError as error:
            absent.append(f"An agent is unavailable. {error}")
            turn.progress(absent[-1])
    # Each skill of each agent becomes one tool.
    yield from model.chat(turn, "\n".join([PROMPT, *absent]), tools=team.agents)


def token_for(url: str, urls: list[str]) -> str:
    """A token is for one origin, since a server that got another's could use it there."""
    origins = dict.fromkeys(map(origin_of, urls))
    tokens = os.environ.get("COORDINATOR_TOKEN", "").split(",")
    return dict(zip(origins, tokens, strict=False)).get(origin_of(url), "").strip()


def origin_of(url: str) -> str:
    scheme, host, *_ = urlsplit(url.lower() if "://" in url else f"http://{url.lower()}")
    return f"{scheme}://{host}".removesuffix(":443" if scheme == "https" else ":80")


if __name__ == "__main__":
    app.run(port=5007)
