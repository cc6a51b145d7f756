"""`ask` and `ask_all`, between agents that are real servers or in this process."""

import gc
import runpy
import sqlite3
import threading
from contextlib import closing

import pytest

from flask_a2a import Failed, File, InputRequired, RemoteError, Team, discover
from flask_a2a.testing import connect
from support import scripted as script
from support.pages import example
from support.servers import LAB, Server, eventually
from support.wire import Caller, said, state, text

PARENT = """
import os
from flask_a2a import Agent, discover

app = Agent(__name__, "Parent")

@app.skill
def relay(turn):
    child = discover(os.environ["CHILD"], bearer=os.environ["CHILD_TOKEN"])
    first = child.ask(turn, "0", skill="blocking")
    return f"{first.text} {child.ask(turn, turn.text, skill='greet').text}"
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with Server(folder, LAB, "loan", A2A_TOKENS="parent:a-secret-token,bo:bos-own-token") as server:
        server.folder = folder
        yield server


@pytest.fixture
def child(lab):
    return discover(f"{lab.url}/lab", bearer="a-secret-token")


@pytest.fixture
def loan(lab):
    return discover(f"{lab.url}/loan", bearer="a-secret-token")


def newest(child):
    return child.list(limit=1)[0]


def test_its_progress_becomes_ours_and_our_cancel_cancels_it(agent_of, child):
    agent = agent_of(lambda turn: child.ask(turn, "never", skill="gated").text)
    update = next(each for each in agent.stream("hi") if "at the gate" in each.message)
    assert update.message == "Lab Agent: at the gate"
    agent.cancel(update.task_id)
    eventually(lambda: newest(child).state == "canceled")


@pytest.mark.parametrize(
    ("ending", "ours"),
    [("reject", "rejected"), ("fail", "failed"), ("auth", "auth-required")],
)
def test_its_ending_becomes_ours_with_its_words(agent_of, child, ending, ours):
    task = agent_of(lambda turn: child.ask(turn, ending, skill="end").text).send("hi")
    assert task.state == ours and "the author's words" in task.message
    assert ("Lab Agent" in task.message) == (ending != "auth")


def test_a_question_keeps_its_form_and_any_answer_goes_back(agent_of, loan):
    agent = agent_of(lambda turn: loan.ask(turn, "years: 30").text)
    asked = agent.send("hi")
    assert asked.data["schema"]["required"] == ["amount", "rate"]
    assert "use for rate?" in agent.send("200000", task=asked).message
    assert "1013.37" in agent.send(data={"rate": 4.5}, task=asked).text


def test_an_agent_that_is_down_is_named(agent_of, scripted):
    child = discover((server := scripted()).url)
    server.stop()
    failed = agent_of(lambda turn: child.ask(turn, "hi").text).send("hi")
    assert failed.state == "failed" and failed.message.startswith("Scripted could not do its part")


def test_another_agent_at_a_position_fails_the_task(agent_of, child, loan):
    agent = agent_of(lambda turn: (child if turn.history else loan).ask(turn, "hello").text)
    failed = agent.send("5", task=agent.send("hi"))
    assert failed.state == "failed" and "same order" in failed.message
    eventually(lambda: newest(loan).state == "canceled")


@pytest.fixture
def team(lab):
    team = Team()
    for name in ("lab", "loan"):
        team.discover(f"{lab.url}/{name}", bearer="a-secret-token")
    return team


def test_ask_all_puts_the_questions_one_at_a_time_and_does_nothing_twice(agent_of, team, child):
    def relay(turn):
        jobs = {
            "greet": "Hello",
            "direct": "hi",
            "loan": {"data": {"amount": 200000}},
            "mixed": "-",
        }
        done = team.ask_all(turn, jobs)
        return "|".join(task.text for task in done.values()), *done["mixed"].files

    before, agent = len(child.list(limit=100)), agent_of(relay)
    asked = agent.send("hi")
    assert asked.message == "Who are you?"
    assert "use for rate?" in agent.send("Ada", task=asked).message
    done = agent.send("4.5", task=asked)
    assert done.text.startswith("Hello, Ada|Direct: hi|200000 at 4.5%")
    assert (done.files[0].name, len(child.list(limit=100)) - before) == ("hi.txt", 2)


def test_one_failure_cancels_the_others(agent_of, team, child):
    agent = agent_of(lambda turn: team.ask_all(turn, {"gated": "never", "end": "fail"}))
    assert agent.send("hi").state == "failed"
    eventually(lambda: {task.state for task in child.list(limit=2)} == {"failed", "canceled"})


def test_a_skill_that_asks_its_own_asker_does_not_loop(agent_of):
    first = agent_of(lambda turn: second.ask(turn, "hi").text, {"name": "A"})
    second = agent_of(lambda turn: first.ask(turn, "hi").text, {"name": "B"})
    assert "go round in a loop" in first.send("hi").message
    assert (len(first.list()), len(second.list())) == (1, 1)


def test_on_the_event_loop_it_says_how_to_await_it(agent_of, child):
    async def relay(turn):
        return child.ask(turn, "hi").text

    with pytest.raises(TypeError, match=r"ask\(\).*asyncio\.to_thread"):
        agent_of(relay).send("hi")


@pytest.mark.external
def test_an_answer_and_a_cancel_reach_the_same_task_after_a_restart(serve, lab, child, tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    settings = {"CHILD": child.url, "CHILD_TOKEN": "a-secret-token"}
    first = serve("parent.py", **settings)
    too_early, to_answer, to_cancel = map(Caller(first.url).send, ["Hey", "Hello", "Hi"])
    assert said(to_answer) == "Who are you?"
    waiting, runs = newest(child), (lab.folder / "runs.txt").read_text()
    first.stop()

    second = Caller((server := serve("parent.py", **settings)).url)
    assert state(second.cancel(too_early["id"])) == "canceled"  # No token has been used here yet.
    eventually(lambda: "could not be passed on to 'Lab Agent'" in server.log)
    assert text(second.send("Ada", task=to_answer["id"])) == "awake Hello, Ada"
    assert state(second.cancel(to_cancel["id"])) == "canceled"
    eventually(lambda: child.get(waiting).state == "canceled")
    assert (lab.folder / "runs.txt").read_text() == runs
    with closing(sqlite3.connect(tmp_path / "a2a-tasks.db")) as store:
        assert "a-secret-token" not in "".join(store.iterdump())


def test_a_cancel_finds_its_own_credentials_among_those_of_several_users(agent_of, child):
    agent = agent_of(
        lambda turn: discover(child.url, bearer=turn.text).ask(turn, "Hi", skill="greet")
    )
    asked = agent.send("a-secret-token")
    waiting, bo = newest(child), discover(child.url, bearer="bos-own-token")
    agent.send("bos-own-token")
    gc.collect()  # Now the agents that asked are gone, as they are in another process.
    agent.cancel(asked)
    eventually(lambda: child.get(waiting).state == "canceled")
    assert newest(bo).state == "input-required"


def test_an_ask_that_failed_fails_again_in_a_later_turn_and_is_not_sent_twice(agent_of, child, lab):
    def relay(turn):
        try:
            return child.ask(turn, "fail", skill="end").text
        except Failed as failure:
            return f"{child.ask(turn, data={'a': 1}, skill='greet').text} | {failure}"

    agent = agent_of(relay)
    asked = agent.send("hi")
    runs = (lab.folder / "runs.txt").read_text()
    assert ", Ada | Lab Agent could not do its part" in agent.send("Ada", task=asked).text
    assert (lab.folder / "runs.txt").read_text() == runs


def test_an_answer_that_the_agent_does_not_take_is_asked_for_again(agent_of, child):
    agent = agent_of(lambda turn: child.ask(turn, "Hi", skill="greet").text, input_modes=["*/*"])
    again = agent.send(files=[File("a", "a.txt")], task=agent.send("hi"))
    assert "takes no files" in again.message and again.message.endswith("Who are you?")
    assert agent.send("Ada", task=again).text == "Hi, Ada"


@pytest.mark.parametrize("task", [True, False])
def test_a_question_that_will_never_be_answered_is_canceled(agent_of, child, task):
    def relay(turn):
        return "Never mind" if turn.history else child.ask(turn, "Hi", skill="greet").text

    agent = agent_of(relay, task=task)
    if task:
        assert agent.send("stop", task=agent.send("hi")).text == "Never mind"
    else:
        with pytest.raises(RemoteError, match="task=False"):
            agent.send("hi")
    eventually(lambda: newest(child).state == "canceled")


def test_files_from_a_generator_arrive(agent_of, child):
    files = (File(words, "a.txt") for words in "ab")
    agent = agent_of(lambda turn: child.ask(turn, "-", files=files, skill="mirror").files)
    assert [file.text for file in agent.send("hi").files] == ["a", "b"]


@pytest.fixture
def hotel(scripted):
    """An agent that does not stream, and has a question. Each test scripts what follows."""
    server = scripted(SendMessage=script.task("INPUT_REQUIRED", said="How many nights?"))
    server.card["capabilities"] = {}
    return server


def test_a_question_that_still_stands_while_its_answer_is_worked_on_is_not_put_again(
    agent_of, hotel
):
    """a2a-sdk 0.3 leaves the state as it was, unless its executor calls start_work."""
    bodies = []
    child = discover(hotel.url, on_request=lambda request: bodies.append(request.body))
    agent = agent_of(lambda turn: child.ask(turn, turn.text).text)
    asked, stale = agent.send("Tokyo"), script.task("INPUT_REQUIRED", "Holding.")
    was_polled = threading.Event()
    bodies.clear()

    def answer():
        if "returnImmediately" in str(bodies):
            return stale
        was_polled.wait(10)
        return script.task("COMPLETED", "Booked.")

    hotel.replies |= {"SendMessage": answer, "GetTask": lambda: was_polled.set() or stale}
    done = agent.send("3", task=asked)
    assert (done.state, done.text) == ("completed", "Booked.")


def test_progress_and_a_cancel_pass_while_an_agent_with_no_stream_has_an_answer(agent_of, hotel):
    agent = agent_of(lambda turn: discover(hotel.url).ask(turn, turn.text).text)
    asked, was_canceled = agent.send("Tokyo"), threading.Event()
    working, canceled = script.task("WORKING", said="Looking"), script.task("CANCELED")
    hotel.replies |= {
        "SendMessage": lambda: was_canceled.wait(20) and canceled,
        "GetTask": lambda: canceled if was_canceled.is_set() else working,
        "CancelTask": lambda: was_canceled.set() or canceled,
    }
    earlier_calls = script.calls_under_way()
    assert any(each.message == "Scripted: Looking" for each in agent.stream("3", task=asked))
    agent.cancel(asked)
    assert was_canceled.wait(10)
    eventually(lambda: script.calls_under_way() <= earlier_calls)


@pytest.mark.parametrize(
    ("its", "ours"), [("INPUT_REQUIRED", "input-required"), ("CANCELED", "failed")]
)
def test_a_refused_answer_is_asked_for_again_only_if_the_task_waits(agent_of, hotel, its, ours):
    agent = agent_of(lambda turn: discover(hotel.url).ask(turn, turn.text).text)
    asked = agent.send("Tokyo")
    hotel.replies |= {"SendMessage": script.error(-32602, "Not now."), "GetTask": script.task(its)}
    task = agent.send("3", task=asked)
    assert task.state == ours and "Not now." in task.message


def test_what_an_agent_shows_before_a_question_comes_with_it_once(agent_of):
    def book(turn):
        if turn.text == "Paris":
            yield "A: Ritz $500. B: Ibis $80."
            yield File("Streets", "map.txt")
            raise InputRequired("A or B?")
        if turn.text == "B":
            yield "Breakfast is $9."
            raise InputRequired("With breakfast?")
        if turn.text == "Yes":
            raise InputRequired("Sure?")
        yield "Booked."

    hotel = agent_of(book, {"name": "Hotel"})
    agent = agent_of(lambda turn: hotel.ask(turn, turn.text).files)
    asked = agent.send("Paris")
    assert asked.message == "A: Ritz $500. B: Ibis $80.\nA or B?"
    assert agent.send("B", task=asked).message == "Breakfast is $9.\nWith breakfast?"
    assert agent.send("Yes", task=asked).message == "Sure?"
    assert [file.name for file in agent.send("Sure", task=asked).files] == ["map.txt"]


def test_the_example_in_the_docs_keeps_its_task_while_the_other_agent_is_down(hotel, tmp_path):
    source = example("concierge_agent.py")
    (tmp_path / "concierge.py").write_text(source.replace("http://127.0.0.1:5003", hotel.url))
    with connect(runpy.run_path("concierge.py")["app"]) as agent:
        asked = agent.send("Tokyo")
        card = hotel.replies.pop(script.CARD_PATH)
        failed, again = agent.send("Paris"), agent.send("3", task=asked)
        assert (failed.state, again.state) == ("failed", "input-required")
        assert "booking agent" in failed.message and "booking agent" in again.message

        hotel.replies[script.CARD_PATH] = card
        hotel.replies["SendMessage"] = script.task("COMPLETED", "Booked.")
        done = agent.send("3", task=asked)
    assert (done.text, hotel.asked.count("CancelTask")) == ("Booked.", 0)


def test_a_yes_to_our_own_question_is_no_approval_for_the_other_agent(agent_of):
    eraser = agent_of(lambda turn: str(turn.confirm("Delete all?")), {"name": "Eraser"})

    def relay(turn):
        if turn.text == "no":
            raise InputRequired("Are you still there?")
        return eraser.ask(turn, "hi").text

    agent = agent_of(relay)
    asked = agent.send("no", task=agent.send("hi"))
    assert agent.send("yes", task=asked).message == "Delete all?"
    assert agent.send(data={"confirm": False}, task=asked).text == "False"
