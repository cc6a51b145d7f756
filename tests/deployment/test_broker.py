"""Skills on `flask-a2a worker` processes, with a broker that repeats, loses and stalls."""

import signal
import subprocess
import time

import pytest
import redis

from support.deployments import Worker, deploy
from support.servers import COMMAND, LAB, Server, clean_environment, eventually, free_port
from support.services import PASSWORD
from support.wire import Caller, said, state, text

external = pytest.mark.external


@pytest.fixture
def lab(tmp_path):
    """A broker, and as yet no process of ours."""
    with deploy("celery", tmp_path, servers=0, workers=0) as lab:
        yield lab
        assert PASSWORD not in lab.log


def completes(caller, task_id, seconds=30):
    return eventually(lambda: state(caller.get(task_id)) == "completed", seconds)


def test_a_worker_without_a_broker_names_the_setting():
    command = [*COMMAND, "worker", LAB]
    ran = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
    assert (ran.returncode, "Set A2A_BROKER_URL" in ran.stderr) == (1, True)


@external
def test_a_task_waits_for_a_worker_and_a_repeated_message_runs_it_once(lab):
    # Another program's setting, which Celery would rather obey.
    lab.environment["CELERY_BROKER_URL"] = f"redis://127.0.0.1:{free_port()}"
    caller, broker = Caller(lab.add_server().url), redis.from_url(lab.redis.url)
    assert text(caller.send("hi", skill="direct")) == "Direct: hi"
    task_id, canceled = (caller.start("0.5", skill="blocking") for _ in range(2))
    caller.cancel(canceled)
    [queue] = broker.keys("flask-a2a.*")
    broker.lpush(queue, *broker.lrange(queue, 0, -1) * 10)
    assert state(caller.get(task_id)) == "submitted"
    lab.add_worker(), lab.add_worker()
    completes(caller, task_id)
    eventually(lambda: not broker.exists(queue))
    assert lab.lines("runs.txt") == [task_id]


@external
def test_a_message_that_the_broker_lost_is_sent_again(lab):
    lab.environment["A2A_LEASE_SECONDS"] = 3
    caller = Caller(lab.add_server().url)
    task_id = caller.start("hi")
    redis.from_url(lab.redis.url).flushall()
    lab.add_worker()
    completes(caller, task_id)


@external
def test_processes_start_without_the_broker_and_outlive_its_restart(lab):
    lab.environment["A2A_LEASE_SECONDS"] = 3
    lab.redis.stop()
    worker, caller = lab.add_worker(), Caller(lab.add_server().url)
    for _ in range(2):
        task_id = caller.start("hi")
        assert f"The broker is unavailable, so task {task_id} waits" in lab.log
        lab.redis.start()
        completes(caller, task_id, seconds=60)
        lab.redis.stop()
    worker.process.terminate()
    worker.process.wait(30)


@external
def test_a_broker_that_hangs_or_refuses_the_password_does_not_fail_a_send(lab):
    caller = Caller(lab.add_server().url)
    caller.start("makes a connection")
    lab.redis.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    assert state(caller.get(caller.start("hi"))) == "submitted"
    assert time.monotonic() - began < 15
    lab.redis.process.send_signal(signal.SIGCONT)

    lab.environment["A2A_BROKER_URL"] = lab.redis.url.replace("@", "-mistyped@")
    assert state(caller.get(Caller(lab.add_server().url).start("hi"))) == "submitted"
    for process in (lab.servers[-1], lab.add_worker()):
        process.wait_until(lambda process=process: "invalid username-password" in process.log)


@external
def test_a_killed_workers_task_fails_and_is_not_run_again(lab):
    lab.environment["A2A_LEASE_SECONDS"] = 3
    caller, doomed = Caller(lab.add_server().url), lab.add_worker()
    events = caller.stream("600", skill="blocking")
    next(events)
    eventually(lambda: lab.lines("runs.txt"))
    lab.add_worker()
    doomed.stop()
    assert "lease ran out" in said(list(events)[-1])
    assert len(lab.lines("runs.txt")) == 1


@external
def test_a_full_worker_leaves_tasks_to_an_idle_one(lab):
    lab.environment |= {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_LEASE_SECONDS": 600}
    caller, _ = Caller(lab.add_server().url), lab.add_worker()
    caller.start("600", skill="blocking")
    eventually(lambda: lab.lines("runs.txt"))
    waiting = [caller.start("hi") for _ in range(3)]
    lab.add_worker()
    assert all(completes(caller, task_id) for task_id in waiting)


@external
def test_one_agents_queue_does_not_hold_up_the_workers_other_agents(lab):
    lab.environment |= {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_LEASE_SECONDS": 600}
    arguments = (lab.folder, LAB, "echo")
    with Server(*arguments, **lab.environment) as server, Worker(*arguments, **lab.environment):
        busy, echo = Caller(f"{server.url}/lab"), Caller(f"{server.url}/echo")
        queued = [busy.start("gate", skill="gated") for _ in range(5)]
        eventually(lambda: any(text(busy.get(task_id)) for task_id in queued))
        completes(echo, echo.start("hi"))
        (lab.folder / "gate").touch()
        assert all(completes(busy, task_id) for task_id in queued)


@external
def test_a_worker_that_is_full_when_the_broker_goes_down_takes_work_again(lab):
    lab.environment |= {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_LEASE_SECONDS": 3}
    caller, _ = Caller(lab.add_server().url), lab.add_worker()
    running = caller.start("gate", skill="gated")
    eventually(lambda: text(caller.get(running)))
    lab.redis.stop()
    (lab.folder / "gate").touch()
    completes(caller, running)
    time.sleep(3)  # For the worker to try to acknowledge its message.
    lab.redis.start()
    assert completes(caller, caller.start("hi"))
