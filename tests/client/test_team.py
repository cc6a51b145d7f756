"""A `Team` finds the agent that has a skill, or asks all that have it."""

import threading

import pytest

from flask_a2a import A2AError, Team, Unreachable
from support.scripted import task


def test_delegate_finds_the_agent_and_passes_metadata(site, lab):
    team = Team()
    for url in f"{site.url}/echo", lab, f"{lab}/":
        team.discover(url)
    assert [agent.name for agent in team.agents] == ["Echo Agent", "Lab Agent"]
    task = team.delegate("describe", "hi", metadata={"priority": 1}, timeout=30)
    assert task.data["metadata"] == {"priority": 1, "skillId": "describe"}
    with pytest.raises(A2AError, match=r"No discovered agent has the skill 'fly'.*echo"):
        team.delegate("fly", "hi")


def test_a_broadcast_is_parallel_and_outlives_a_dead_agent(scripted, site):
    together = threading.Barrier(2, timeout=20)

    def once_both_are_asked():
        together.wait()
        return task("COMPLETED", "yes")

    dead, *alive = [scripted(SendMessage=once_both_are_asked) for _ in range(3)]
    team = Team()
    for url in dead.url, *(each.url for each in alive), f"{site.url}/echo":
        team.discover(url)
    dead.stop()
    outcomes = team.broadcast("sum", "1 2")
    assert isinstance(outcomes.pop(dead.url), Unreachable)
    assert {url: each.text for url, each in outcomes.items()} == {each.url: "yes" for each in alive}
