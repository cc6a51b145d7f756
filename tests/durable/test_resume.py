"""`resume=True`, with real processes that are killed, paused and shut down."""

import os
import runpy
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from flask_a2a import discover
from support.deployments import CELERY, STORES, deploy
from support.model_server import ModelServer, calls, says
from support.servers import LAB, eventually, slow
from support.wire import Caller, LocalCaller, state, text

AGENT = LAB.with_name("resuming_agent.py")
WHOLE = "ended-0 ended-1 ended-2 ended-3 ended-4 "
external = pytest.mark.external


@contextmanager
def two_workers(kind, folder, **settings):
    """gunicorn replaces a worker that dies."""
    with deploy(kind, folder, servers=0, agent=AGENT, A2A_LEASE_SECONDS=2, **settings) as lab:
        lab.flags += ["--workers", "2"]
        lab.agent_at = discover(lab.add_server().url)
        yield lab


def run_to_its_end(agent, skill, words="hi", **metadata):
    """The client sends again if its connection dies, with the same Idempotency-Key."""
    return agent.send(words, skill=skill, metadata=metadata, timeout=60)


def noted(task_id):
    path = Path(f"{task_id}.txt")
    return path.read_text().split() if path.exists() else []


@external
@pytest.mark.parametrize("kind", STORES)
def test_a_task_that_is_killed_at_any_step_completes_and_repeats_no_finished_one(kind, tmp_path):
    with two_workers(kind, tmp_path) as lab:
        caller = Caller(lab.urls[0])
        for place in (f"{when}-{number}" for number in range(5) for when in ("in", "after")):
            task = lab.agent_at.send("hi", skill="five", metadata={"die": place}, wait=False)
            eventually(Path(f"{task.id}.died").exists)
            events = eventually(lambda task=task: subscription(caller, task.id))
            assert state(events[-1]) == "completed"
            done = lab.agent_at.get(task)
            assert (done.text, done.data, len(done.artifacts)) == (WHOLE, {"text": "hi"}, 2)
            expected = [f"{word}-{number}" for number in range(5) for word in ("began", "ended")]
            if place.startswith("in"):
                expected.insert(2 * int(place[-1]), f"began-{place[-1]}")
            assert noted(task.id) == expected
            assert len(done.history) == 1


def subscription(caller, task_id):
    try:
        return list(caller.subscribe(task_id))
    except OSError:  # It reached the worker that was just dying.
        return None


@external
@pytest.mark.parametrize("kind", ["sqlite", "sqlite-gevent"])
def test_an_async_skill_is_resumed_too(kind, tmp_path):
    with two_workers(kind, tmp_path) as lab:
        task = run_to_its_end(lab.agent_at, "five_awaited", die="in-3")
        assert task.text == WHOLE.strip()
        assert [each for each in set(noted(task.id)) if noted(task.id).count(each) > 1] == [
            "began-3"
        ]


@external
@pytest.mark.parametrize("kind", STORES)
def test_a_skill_that_always_kills_its_process_fails_after_three_more_tries(kind, tmp_path):
    with two_workers(kind, tmp_path) as lab:
        task = run_to_its_end(lab.agent_at, "always_dies")
        assert (task.state, noted(task.id)) == ("failed", ["run"] * 4)
        assert "lease ran out" in task.message


@external
def test_without_resume_a_crash_fails_the_task(tmp_path):
    with two_workers("sqlite", tmp_path) as lab:
        task = run_to_its_end(lab.agent_at, "five_without_resume", die="after-0")
        assert (task.state, noted(task.id)) == ("failed", ["began-0", "ended-0"])


@external
def test_what_the_turn_that_was_cut_off_gave_is_not_left_behind(tmp_path):
    with two_workers("sqlite", tmp_path) as lab:
        task = lab.agent_at.get(run_to_its_end(lab.agent_at, "shorter_the_second_time", die="end"))
        assert (task.text, task.data) == ("fresh", None)


@external
def test_a_yes_that_was_taken_before_a_crash_counts_for_no_other_question(tmp_path):
    with two_workers("sqlite", tmp_path) as lab:
        asked = lab.agent_at.send("A1", skill="approved")
        again = lab.agent_at.send("yes", task=asked, metadata={"die": "paid"})
        assert (again.message, noted(asked.id)) == ("Once more?", ["paid"])
        assert Path(f"{asked.id}.died").exists()
        assert lab.agent_at.send("no", task=asked).text == "A1 False"


@external
def test_a_chat_goes_on_after_its_last_finished_tool_and_says_each_word_once(tmp_path):
    with ModelServer() as model, two_workers("sqlite", tmp_path, OPENAI_BASE_URL=model.url) as lab:
        replies = [calls(("pay", {"order": "A"}), ("pay", {"order": "B"}), before=["On it."])]
        model.answer = lambda prompt: replies.pop() if replies else says("Paid.")
        task = lab.agent_at.get(run_to_its_end(lab.agent_at, "chat", die="B"))
        assert (task.text, noted(task.id)) == ("On it.\n\nPaid.", ["paid-A", "paid-B"])
        assert len(model.requests) == 2


def pid_at_the_gate(task_id, arrivals=1):
    def pids():
        found = [int(each[4:]) for each in noted(task_id) if each.startswith("pid-")]
        return found[arrivals - 1 :]

    return eventually(pids)[0]


def assert_done_once(caller, task_id):
    eventually(lambda: state(caller.get(task_id)) == "completed")
    assert text(caller.get(task_id)) == "firstsecond"
    assert [each for each in noted(task_id) if "pid" not in each] == ["first", "second"]


def test_a_task_that_a_close_cut_off_is_finished_by_the_next_agent(make_agent):
    first, second = make_agent(), make_agent()
    for app in (first, second):
        app.skills.update(runpy.run_path(str(AGENT))["app"].skills)
    task_id = LocalCaller(first).start("hi", skill="gated")
    pid_at_the_gate(task_id)
    first.close(grace_seconds=0)
    Path("open").touch()
    assert_done_once(LocalCaller(second), task_id)


@pytest.mark.parametrize("kind", [*slow("sqlite", "postgresql"), CELERY])
def test_a_shutdown_queues_the_task_at_once_for_another_process(kind, tmp_path):
    settings = {"A2A_LEASE_SECONDS": 600, "A2A_GRACE_SECONDS": 0}
    with deploy(kind, tmp_path, servers=1, workers=1, agent=AGENT, **settings) as lab:
        task_id = Caller(lab.urls[0]).start("hi", skill="gated")
        pid_at_the_gate(task_id)
        runner = (lab.workers or lab.servers)[0].process
        runner.terminate()
        runner.wait(30)
        caller = Caller(lab.add_server().url)
        Path("open").touch()
        if lab.workers:
            lab.add_worker()
        assert_done_once(caller, task_id)


@pytest.mark.parametrize("kind", [CELERY])
def test_a_workers_task_is_resumed_by_another_worker(kind, tmp_path):
    with deploy(kind, tmp_path, servers=1, agent=AGENT, A2A_LEASE_SECONDS=2) as lab:
        task = run_to_its_end(discover(lab.urls[0]), "five", die="in-2")
        assert (task.text, noted(task.id).count("began-1")) == (WHOLE, 1)
        assert noted(task.id).count("began-2") == 2


@external
def test_a_process_that_was_only_paused_starts_no_step_and_cannot_fail_the_task(tmp_path):
    settings = {"A2A_LEASE_SECONDS": 2}
    with deploy("postgresql", tmp_path, servers=0, agent=AGENT, **settings) as lab:
        lab.environment["A2A_TASK_TIMEOUT"] = timeout = 5
        task_id = Caller(lab.add_server().url).start("hi", skill="gated")
        os.kill(paused := pid_at_the_gate(task_id), signal.SIGSTOP)
        deadline = time.monotonic() + timeout
        del lab.environment["A2A_TASK_TIMEOUT"]
        caller = Caller(lab.add_server().url)
        assert pid_at_the_gate(task_id, arrivals=2) != paused
        eventually(lambda: time.monotonic() > deadline)
        os.kill(paused, signal.SIGCONT)
        eventually(lambda: "is still running" in lab.servers[0].log)
        assert state(caller.get(task_id)) == "working"
        Path("open").touch()
        assert_done_once(caller, task_id)


@pytest.fixture
def child(serve):
    return discover(serve(LAB).url)


def cut_off_while_asking(serve, child, skill, stop):
    """Gives the id of a task whose ask is under way, and a caller of a server that comes after."""
    settings = {"CHILD": child.url, "A2A_LEASE_SECONDS": 2, "A2A_GRACE_SECONDS": 0}
    first = serve(AGENT, **settings)
    updates = discover(first.url).stream("open", skill=skill, metadata={"ask": "gated"})
    task_id = next(each for each in updates if "at the gate" in each.message).task_id
    first.signal_group(signal.Signals[stop])
    first.process.wait(30)
    return task_id, Caller(serve(AGENT, **settings).url)


@pytest.mark.parametrize("stop", slow("SIGKILL", "SIGTERM"))
def test_a_resumed_ask_follows_the_task_that_it_had_started(serve, child, stop):
    task_id, caller = cut_off_while_asking(serve, child, "relay", stop)
    Path("open").touch()
    eventually(lambda: state(caller.get(task_id)) == "completed")
    assert (text(caller.get(task_id)), len(child.list())) == ("AB", 1)


@external
def test_an_ask_that_died_before_it_had_the_id_starts_no_second_task(child, tmp_path):
    settings = {"CHILD": child.url, "A2A_DATABASE_URL": "sqlite:///parent.db"}
    with two_workers("sqlite", tmp_path, **settings) as lab:
        task = run_to_its_end(lab.agent_at, "relay_that_never_hears", die="sent")
        assert Path(f"{task.id}.died").exists()
        assert (task.text, len(child.list())) == ("hi", 1)


@external
def test_a_task_that_is_lost_during_an_ask_cancels_the_other(serve, child):
    task_id, caller = cut_off_while_asking(serve, child, "relay_without_resume", "SIGKILL")
    eventually(lambda: child.list()[0].state == "canceled")
    assert state(caller.get(task_id)) == "failed"


TWO_QUESTIONS = """
from pathlib import Path
from flask_a2a import Agent

app = Agent(__name__, "Bank")

@app.skill
def pay(turn):
    first = turn.confirm("Pay A?")
    turn.progress("Paying")
    while not Path("open").exists():
        turn.sleep(0.02)
    return f"{first} {turn.confirm('Pay B?')}"
"""


@external
@pytest.mark.parametrize("is_down", [False, True])
def test_a_resumed_ask_does_not_send_its_answer_again(serve, tmp_path, is_down):
    (tmp_path / "bank.py").write_text(TWO_QUESTIONS)
    bank = discover((its_server := serve("bank.py")).url)
    first, second = (serve(AGENT, CHILD=bank.url, A2A_LEASE_SECONDS=4) for _ in range(2))
    discover(second.url).send("hi", skill="relay")  # From now on it needs no card.
    asked = (agent := discover(first.url)).send("hi", skill="relay")
    next(each for each in agent.stream("yes", task=asked) if "Paying" in each.message)
    first.stop()
    Path("open").touch()
    eventually(lambda: bank.list()[0].message == "Pay B?")
    if is_down:
        its_server.stop()

    last = list((agent := discover(second.url)).subscribe(asked))[-1]
    if is_down:  # To ask "Pay A?" again would take the yes for B.
        assert last.state == "failed" and "Bank could not do its part" in last.message
    else:
        assert (last.message, agent.send("no", task=asked).text) == ("Pay B?", "True False")


@external
def test_a_caller_who_streams_through_a_crash_is_given_each_word_once(tmp_path):
    with deploy("sqlite", tmp_path, agent=AGENT, A2A_LEASE_SECONDS=2) as lab:
        doomed, survivor = map(discover, lab.urls)
        task = doomed.send("hi", skill="gated", wait=False)
        pid_at_the_gate(task.id)
        updates = survivor.subscribe(task)
        given = next(updates).text
        lab.servers[0].stop()
        Path("open").touch()
        assert given + "".join(each.text for each in updates) == "firstsecond"


@external
def test_async_steps_beside_quick_chunks_do_not_hang_under_gevent(tmp_path):
    with deploy("postgresql-gevent", tmp_path, servers=1, agent=AGENT) as lab:
        agent = discover(lab.urls[0])
        with ThreadPoolExecutor(12) as pool:
            sent = [pool.submit(agent.send, "hi", skill="busy", timeout=60) for _ in range(12)]
        assert {each.result().text for each in sent} == {"ab" * 30}
