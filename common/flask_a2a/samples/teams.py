"""Finds the team of the coordinator and of the orchestrator."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from flask_a2a import A2AError, Failed, Task, Team, Turn, Unauthorized
from flask_a2a.client.errors import without_secrets

__all__ = ["find_team"]

RUN_DIRECTLY = ["http://127.0.0.1:5001", "http://127.0.0.1:5018"]  # The summarizer, and math.


def find_team(neighbours: Sequence[str]) -> "_FoundTeam":
    """The agents at COORDINATOR_AGENTS, or else the neighbours, called with COORDINATOR_TOKEN.

    One that cannot be reached is left out, and `absent` says why.
    """
    configured = os.environ.get("COORDINATOR_AGENTS", "").replace(",", " ").split()
    team, token = _FoundTeam(), os.environ.get("COORDINATOR_TOKEN")
    for url in configured or neighbours or RUN_DIRECTLY:
        try:
            team.discover(url, bearer=token, timeout=10)
        except A2AError as error:
            team.absent.append(without_secrets(str(error), [token or ""]))
    return team


class _FoundTeam(Team):
    def __init__(self) -> None:
        super().__init__()
        self.absent: list[str] = []

    def ask_all(self, turn: Turn, messages: Mapping[str, Any]) -> dict[str, Task]:
        """Names the setting to look at, when one may be the cause."""
        try:
            for skill in messages:
                self.find(skill)
        except A2AError as error:
            raise Failed(
                " ".join([str(error), *self.absent, "Check COORDINATOR_AGENTS."])
            ) from None
        try:
            return super().ask_all(turn, messages)
        except Failed as failure:
            if isinstance(failure.__cause__, Unauthorized):
                raise Failed(f"{failure} Check COORDINATOR_TOKEN.") from None
            raise
