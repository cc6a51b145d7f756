"""SIGTERM lets a running task finish within the grace period, and fails the rest with a reason."""

import re
import signal
import sys

import pytest

from support.deployments import deploy
from support.servers import LAB, Process, answers, eventually
from support.wire import Caller, said, state

AGENT = LAB.with_name("slow_agent.py")
GUNICORN = [sys.executable, "-m", "gunicorn", "--no-control-socket", "--bind", "127.0.0.1:0"]
WAYS = ["gunicorn", "serve", "gevent", pytest.param("worker", marks=pytest.mark.external)]


@pytest.fixture(params=WAYS)
def start(request, tmp_path):
    """Gives a caller, the process that runs its tasks, and the deployment that they are in."""
    way = request.param
    kind = {"worker": "celery", "gevent": "gevent"}.get(way, "sqlite")

    def start(**environment):
        lab.environment |= environment
        if way == "worker":
            return Caller(lab.add_server().url), lab.add_worker(), lab
        if way != "gunicorn":
            return Caller(lab.add_server().url), lab.servers[0], lab
        command = [*GUNICORN, "--threads", "8", "--pythonpath", AGENT.parent, f"{AGENT.stem}:app"]
        process = lab.stack.enter_context(Process(tmp_path, command, **environment))
        url = process.wait_until(lambda: re.search(r"http://[\d.:]+", process.log))[0]
        process.wait_until(lambda: answers(url))
        return Caller(url), process, lab

    with deploy(kind, tmp_path, servers=0, workers=0, agent=AGENT) as lab:
        yield start


def assert_exits_cleanly(process):
    assert process.process.wait(20) == 0
    assert "Traceback" not in process.log


def test_a_task_that_nobody_waits_on_finishes_and_can_still_start_threads(start):
    caller, process, lab = start()
    task_id = caller.start("3")
    eventually(lambda: task_id in lab.lines("runs.txt"))
    process.process.terminate()
    assert_exits_cleanly(process)
    assert state(Caller(lab.add_server().url).get(task_id)) == "completed"


def test_a_stream_runs_to_its_end_and_a_queued_task_is_left_for_another_process(start):
    caller, process, lab = start(A2A_MAX_CONCURRENT_TASKS=1)
    events = caller.stream("3")
    next(event for event in events if state(event) == "working")
    queued = caller.start("0")
    process.process.terminate()
    assert state(list(events)[-1]) == "completed"
    assert_exits_cleanly(process)
    assert queued not in lab.lines("runs.txt")
    after = Caller(lab.add_server().url)
    if lab.redis:
        lab.add_worker()
    eventually(lambda: state(after.get(queued)) == "completed")


def test_a_task_that_outlasts_the_grace_fails_and_its_stream_says_why(start):
    caller, process, _ = start(A2A_GRACE_SECONDS=1)
    events = caller.stream("600")
    next(event for event in events if state(event) == "working")
    process.process.terminate()
    assert_exits_cleanly(process)
    last = list(events)[-1]
    assert state(last) == "failed"
    assert "shut down" in said(last)


@pytest.mark.external
def test_ctrl_c_stops_a_worker_without_any_grace(tmp_path):
    with deploy(
        "celery", tmp_path, servers=1, workers=1, agent=AGENT, A2A_GRACE_SECONDS=600
    ) as lab:
        events = Caller(lab.urls[0]).stream("600")
        next(event for event in events if state(event) == "working")
        lab.workers[0].signal_group(signal.SIGINT)
        assert "shut down" in said(list(events)[-1])
        lab.workers[0].process.wait(20)
        assert "Traceback" not in lab.log


@pytest.mark.external
def test_a_web_node_sees_out_a_stream_whose_task_runs_on_a_worker(tmp_path):
    with deploy("celery", tmp_path, servers=1, workers=1, agent=AGENT) as lab:
        events = Caller(lab.urls[0]).stream("3")
        next(events)
        lab.servers[0].process.terminate()
        assert state(list(events)[-1]) == "completed"
        assert_exits_cleanly(lab.servers[0])
