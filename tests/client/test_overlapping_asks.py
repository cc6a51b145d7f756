"""Asks that one turn makes from several threads at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flask_a2a import InputRequired


class Overlap:
    """Another agent, whose answer to "slow" waits until a second ask is over."""

    def __init__(self, agent_of):
        self.has_begun, self.may_end = threading.Event(), threading.Event()
        self.agent = agent_of(self.answer, {"name": "Other"})

    def answer(self, turn):
        if turn.text == "slow":
            self.has_begun.set()
            self.may_end.wait(30)
        if turn.text == "question":
            raise InputRequired("Who are you?")
        return turn.text

    def ask_both(self, turn):
        with ThreadPoolExecutor() as pool:
            first = pool.submit(self.agent.ask, turn, "slow")
            self.has_begun.wait(30)
            second = pool.submit(self.agent.ask, turn, turn.text)
            second.add_done_callback(lambda _: self.may_end.set())
        return f"{first.result().text} {second.result().text}"


def test_asks_that_overlap_each_get_their_answer(agent_of):
    assert agent_of(Overlap(agent_of).ask_both).send("quick").text == "slow quick"


def test_asks_that_overlap_can_have_no_question(agent_of):
    with pytest.raises(TypeError, match="Use ask_all"):
        agent_of(Overlap(agent_of).ask_both).send("question")


def test_asks_that_overlapped_are_not_given_each_others_results(agent_of):
    overlap = Overlap(agent_of)

    def relay(turn):
        if turn.history:  # This time the other thread is first.
            with ThreadPoolExecutor() as pool:
                return pool.submit(overlap.agent.ask, turn, "quick").result().text
        return [overlap.ask_both(turn), turn.confirm("Go?")]

    agent = agent_of(relay)
    asked = agent.send("quick")
    with pytest.raises(TypeError, match="Use ask_all"):
        agent.send("yes", task=asked)
