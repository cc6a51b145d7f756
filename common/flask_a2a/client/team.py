"""Several agents, called by skill."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..core.errors import A2AError, quoted
from ..core.turn import Failed, Misuse
from ..skills.turn import Turn
from .calls import TIMEOUT
from .delegation import Job, ask_together
from .errors import InvalidCall
from .params import Draft, Files
from .remote import RemoteAgent, discover
from .results import RemoteTask
from .threads import start_thread

SEND_ARGUMENTS = {"text", "data", "files", "metadata", "context_id", "timeout"}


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

    def delegate(
        self,
        skill: str,
        text: str | None = None,
        *,
        data: Any = None,
        files: Files = (),
        metadata: Mapping[str, Any] | None = None,
        task: RemoteTask | str | None = None,
        context_id: str | None = None,
        webhook: str | None = None,
        webhook_token: str | None = None,
        wait: bool = True,
        timeout: float | None = TIMEOUT,
    ) -> RemoteTask:
        """`send`, to the first agent that has the skill."""
        draft = Draft(text, data, files, skill, metadata, task, context_id, webhook, webhook_token)
        return self.find(skill)[0]._send(draft, wait, timeout)

    def broadcast(
        self,
        skill: str,
        text: str | None = None,
        *,
        data: Any = None,
        files: Files = (),
        metadata: Mapping[str, Any] | None = None,
        task: RemoteTask | str | None = None,
        context_id: str | None = None,
        webhook: str | None = None,
        webhook_token: str | None = None,
        wait: bool = True,
        timeout: float | None = TIMEOUT,
    ) -> dict[str, RemoteTask | A2AError]:
        """`send`, to all who have the skill at once. Gives each one's task or error, by its URL."""
        draft = Draft(text, data, files, skill, metadata, task, context_id, webhook, webhook_token)

        def outcome(agent: RemoteAgent) -> RemoteTask | A2AError:
            try:
                return agent._send(draft, wait, timeout)
            except A2AError as error:
                return error

        sent = {each.url: start_thread(partial(outcome, each)) for each in self.find(skill)}
        return {url: future.result() for url, future in sent.items()}

    def ask_all(self, turn: Turn, messages: Mapping[str, Any]) -> dict[str, RemoteTask]:
        """`ask`, for several skills at once. Each message is text, data or `send`'s arguments."""
        try:
            jobs = [_job(self.find(skill)[0], skill, each) for skill, each in messages.items()]
        except InvalidCall as error:
            raise Failed(str(error)) from None
        return dict(zip(messages, ask_together(turn, jobs), strict=True))


def _job(agent: RemoteAgent, skill: str, message: str | Mapping[str, Any]) -> Job:
    """A typed skill's field may have the name of one of `send`'s arguments. It is never lost."""
    if isinstance(message, str):
        return Job(agent, Draft(message, skill=skill))
    schema = next(each.input_schema for each in agent.skills if each.id == skill) or {}
    arguments, fields = dict(message), set(schema.get("properties") or ())
    if arguments.keys() <= fields or not arguments.keys() <= SEND_ARGUMENTS:
        return Job(agent, Draft(data=arguments, skill=skill))
    # A field that is in the data arrives, and so does a text if it can be for no other field.
    arriving = set(arguments["data"]) if isinstance(arguments.get("data"), Mapping) else set()
    arriving |= fields if fields == {"text"} else set()
    if unclear := sorted(fields & arguments.keys() - arriving):
        raise Misuse(
            f"{unclear[0]!r} is both a field of the skill {skill!r} and an argument of send. "
            'Give the fields alone, or as {"data": {…}}.'
        )
    timeout = arguments.pop("timeout", None)
    return Job(agent, Draft(**arguments, skill=skill), timeout)
