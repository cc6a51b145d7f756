"""Skills on `flask-a2a worker` processes, with a broker that repeats, loses and stalls."""

import re
import signal
import time

import pytest
import redis
import requests

from support.deployments import Worker, deploy
from support.servers import LAB, Server, eventually, free_port
from support.services import PASSWORD
from support.wire import Caller, said, state, text

pytestmark = pytest.mark.external


@pytest.fixture
def lab(tmp_path):
    """A broker, and as yet no process of ours."""
    with deploy("celery", tmp_path, servers=0, workers=0) as lab:
        yield lab
        assert PASSWORD not in lab.log


def completes(caller, task_id, seconds=30):
    return eventually(lambda: state(caller.get(task_id)) == "completed", seconds)


def health(server):
    reply = requests.get(f"{server.url}/health", timeout=5)
    assert PASSWORD not in reply.text
    return f"{reply.status_code} {reply.text}"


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


def test_a_message_that_the_broker_lost_is_sent_again(lab):
    lab.environment["A2A_LEASE_SECONDS"] = 3
    caller = Caller(lab.add_server().url)
    task_id = caller.start("hi")
    redis.from_url(lab.redis.url).flushall()
    lab.add_worker()
    completes(caller, task_id)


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
    assert "invalid username-password" in lab.servers[-1].log


@pytest.mark.parametrize("cause", ["invalid username-password", "Connection refused"])
def test_a_worker_says_why_it_cannot_reach_the_broker(lab, cause):
    lab.environment["A2A_BROKER_URL"] = lab.redis.url.replace("@", "-mistyped@")
    if cause == "Connection refused":
        lab.redis.stop()
    worker = lab.add_worker()
    worker.wait_until(lambda: cause in worker.log, seconds=20)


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


def test_a_full_worker_leaves_tasks_to_an_idle_one(lab):
    lab.environment |= {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_LEASE_SECONDS": 600}
    caller, _ = Caller(lab.add_server().url), lab.add_worker()
    caller.start("600", skill="blocking")
    eventually(lambda: lab.lines("runs.txt"))
    waiting = [caller.start("hi") for _ in range(3)]
    lab.add_worker()
    assert all(completes(caller, task_id) for task_id in waiting)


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


@pytest.mark.parametrize(
    "theirs",
    [
        {"CELERY_RESULT_BACKEND": "django-db"},
        {"CELERY_BROKER_READ_URL": "memory://"},
        {"CELERY_BROKER_WRITE_URL": "memory://"},
        {"CELERY_CONFIG_MODULE": "their_app.celeryconfig"},
        {"CELERY_LOADER": "their_app.Loader"},
        {"DJANGO_SETTINGS_MODULE": "their_app.settings"},
    ],
    ids="".join,
)
def test_another_apps_celery_settings_are_ignored(lab, theirs):
    lab.environment |= theirs
    caller, _ = Caller(lab.add_server().url), lab.add_worker()
    completes(caller, caller.start("hi"), seconds=10)
    assert not re.search("WARNING|Django|Traceback", lab.log)


def test_sighup_gives_running_tasks_the_grace_and_then_restarts_the_worker(lab):
    lab.environment |= {"A2A_GRACE_SECONDS": 3, "A2A_LEASE_SECONDS": 3}
    caller, worker = Caller(lab.add_server().url), lab.add_worker()
    endless, brief = (caller.start(seconds, skill="blocking") for seconds in ("600", "1.5"))
    eventually(lambda: len(lab.lines("runs.txt")) == 2)
    worker.process.send_signal(signal.SIGHUP)
    meanwhile = caller.start("hi")
    eventually(lambda: "shut down" in said(caller.get(endless)), seconds=10)
    assert state(caller.get(brief)) == "completed"
    completes(caller, meanwhile)
    worker.wait_until(lambda: worker.log.count("Running the skills") == 2)
    completes(caller, caller.start("again"))
    assert "Traceback" not in lab.log


def test_a_worker_that_is_stopped_while_it_restarts_stays_stopped(lab):
    lab.environment["A2A_GRACE_SECONDS"] = 2
    caller, worker = Caller(lab.add_server().url), lab.add_worker()
    caller.start("600", skill="blocking")
    eventually(lambda: lab.lines("runs.txt"))
    worker.process.send_signal(signal.SIGHUP)
    worker.process.terminate()
    assert worker.process.wait(20) == 0


def test_health_needs_a_worker_for_this_agent_whether_it_is_idle_or_full(lab):
    lab.environment |= {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_LEASE_SECONDS": 2}
    server = lab.add_server()
    lab.stack.enter_context(Worker(lab.folder, "echo", **lab.environment))
    time.sleep(1)
    assert re.match("503 .*No worker", health(server))

    worker, caller = lab.add_worker(), Caller(server.url)
    eventually(lambda: health(server).startswith("200"))
    for waiting in (0, 3):
        for _ in range(waiting):
            caller.start("600", skill="blocking")
        for _ in range(15):  # For longer than the lease.
            assert health(server).startswith("200")
            time.sleep(0.2)
    assert len(lab.lines("runs.txt")) == 1

    worker.stop()
    eventually(lambda: re.match("503 .*No worker", health(server)), seconds=5)


@pytest.mark.parametrize("trouble", ["stuck", "stopping"])
def test_a_worker_that_is_stuck_or_stopping_does_not_count_for_health(lab, trouble):
    lab.environment |= {"A2A_MAX_CONCURRENT_TASKS": 1, "A2A_LEASE_SECONDS": 2}
    server, worker = lab.add_server(), lab.add_worker()
    task_id = Caller(server.url).start("600", skill="blocking")
    eventually(lambda: lab.lines("runs.txt") and health(server).startswith("200"))
    if trouble == "stuck":
        Caller(server.url).cancel(task_id)
    else:
        worker.process.terminate()
    eventually(lambda: re.match("503 .*No worker", health(server)), seconds=10)
    assert worker.process.poll() is None


def test_health_says_quickly_that_the_broker_hangs_or_is_down(lab):
    server, _ = lab.add_server(), lab.add_worker()
    eventually(lambda: health(server).startswith("200"))
    lab.redis.process.send_signal(signal.SIGSTOP)
    assert re.match("503 .*The broker is unavailable", health(server))
    lab.redis.stop()
    assert re.match("503 .*The broker is unavailable", health(server))
    lab.redis.start()
    eventually(lambda: health(server).startswith("200"))
    assert "Traceback" not in server.log


@pytest.mark.parametrize("missing", ["worker", "broker"])
def test_a_task_that_no_worker_takes_fails_at_the_queue_timeout_and_never_runs(lab, missing):
    lab.environment |= {"A2A_QUEUE_TIMEOUT": 2, "A2A_LEASE_SECONDS": 1}
    caller = Caller(lab.add_server().url)
    if missing == "broker":
        lab.redis.stop()
    began = time.monotonic()
    task = caller.send("0", skill="blocking")
    assert 2 <= time.monotonic() - began < 10
    assert (state(task), "A2A_QUEUE_TIMEOUT" in said(task)) == ("failed", True)

    if missing == "broker":
        lab.redis.start()
    lab.add_worker()
    eventually(lambda: state(caller.send("hi")) == "completed")
    assert (lab.lines("runs.txt"), caller.get(task["id"])) == ([], task)
