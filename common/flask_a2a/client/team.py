"""Several agents, called by skill."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..protocol.errors import A2AError, quoted
from .errors import InvalidCall
from .remote import RemoteAgent, discover
from .results import Task


class Team:
    def __init__(self) -> None:
        self._agents: dict[str, RemoteAgent] = {}

    def discover(self, url: str, **options: Any) -> RemoteAgent:
        """Adds an agent, or reads its card afresh. Credentials are for this agent alone."""
        agent = discover(url, **options)
        self._agents[agent.url] = agent
        return agent

    @property
    def agents(self) -> list[RemoteAgent]:
        return list(self._agents.values())

    def find(self, skill: str) -> list[RemoteAgent]:
        """The agents that have a skill, in the order of their discovery. Raises if none has."""
        if found := [each for each in self.agents if skill in [its.id for its in each.skills]]:
            return found
        known = sorted({its.id for each in self.agents for its in each.skills})
        problem = f"No discovered agent has the skill {quoted(skill)}."
        raise InvalidCall(f"{problem} The team's skills are: {', '.join(known) or 'none'}.")

    def delegate(self, skill: str, text: str | None = None, **options: Any) -> Task:
        """Sends to the first agent that has the skill. Takes the options of `send`."""
        return self.find(skill)[0].send(text, skill=skill, **options)

    def broadcast(
        self, skill: str, text: str | None = None, **options: Any
    ) -> dict[str, Task | A2AError]:
        """Sends to all who have the skill at once. Gives each one's task or error, by its URL."""

        def outcome(agent: RemoteAgent) -> Task | A2AError:
            try:
                return agent.send(text, skill=skill, **options)
            except A2AError as error:
                return error

        agents = self.find(skill)
        with ThreadPoolExecutor(len(agents)) as pool:
            return dict(zip([each.url for each in agents], pool.map(outcome, agents), strict=True))
