"""Several agents, called by skill."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from ..core.errors import A2AError, quoted
from ..core.turn import Failed
from ..skills.turn import Turn
from .delegation import as_send_arguments, ask_together
from .errors import InvalidCall
from .remote import RemoteAgent, discover
from .results import RemoteTask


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

    def delegate(self, skill: str, text: str | None = None, **options: Any) -> RemoteTask:
        """Sends to the first agent that has the skill. Takes the options of `send`."""
        return self.find(skill)[0].send(text, skill=skill, **options)

    def ask_all(self, turn: Turn, messages: Mapping[str, Any]) -> dict[str, RemoteTask]:
        """`ask`, for several skills at once. Each message is a text, or `send`'s arguments."""
        try:
            agents = {skill: self.find(skill)[0] for skill in messages}
        except InvalidCall as error:
            raise Failed(str(error)) from None
        jobs = [
            (agents[skill], as_send_arguments(message) | {"skill": skill})
            for skill, message in messages.items()
        ]
        return dict(zip(messages, ask_together(turn, jobs), strict=True))

    def broadcast(
        self, skill: str, text: str | None = None, **options: Any
    ) -> dict[str, RemoteTask | A2AError]:
        """Sends to all who have the skill at once. Gives each one's task or error, by its URL."""

        def outcome(agent: RemoteAgent) -> RemoteTask | A2AError:
            try:
                return agent.send(text, skill=skill, **options)
            except A2AError as error:
                return error

        agents = self.find(skill)
        with ThreadPoolExecutor(len(agents)) as pool:
            # Each gets a copy of the context, which holds any trace.
            sent = {each.url: pool.submit(copy_context().run, outcome, each) for each in agents}
        return {url: future.result() for url, future in sent.items()}
