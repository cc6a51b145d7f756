"""SIGTERM closes the port, lets running tasks finish within the grace, and fails the rest."""

import http.client
import os
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import requests

from support.deployments import deploy
from support.gunicorn import Gunicorn, workers_of
from support.servers import LAB, eventually, skip_on_windows, slow
from support.wire import Caller, Refused, said, state, text

AGENT = LAB.with_name("slow_agent.py")
PLAIN = {
    "gunicorn": ["--threads", "8"],
    "gunicorn-preload": ["--threads", "8", "--preload"],
    "gunicorn-gevent": ["-k", "gevent"],
    "gunicorn-sync": [],
}


def under(*ways, also=()):
    """Each stop takes seconds, so the ways in `also` are left to the full run."""
    return pytest.mark.parametrize("start", [*ways, *slow(*also)], indirect=True)


@pytest.fixture
def start(request, tmp_path):
    """Gives a caller, the process that runs its tasks, and the deployment that they are in."""
    skip_on_windows("SIGTERM")
    way = request.param
    kind = {"worker": "celery", "gevent": "gevent"}.get(way, "sqlite")

    def start(**environment):
        lab.environment |= environment
        if way == "worker":
            return Caller(lab.add_server().url), lab.add_worker(), lab
        if way not in PLAIN:
            return Caller(lab.add_server().url), lab.servers[-1], lab
        flags = [*PLAIN[way], "--pythonpath", AGENT.parent, f"{AGENT.stem}:app"]
        process = lab.stack.enter_context(Gunicorn(tmp_path, *flags, **environment))
        process.wait_until_answering()
        return Caller(process.url), process, lab

    with deploy(kind, tmp_path, servers=0, workers=0, agent=AGENT) as lab:
        yield start


def assert_exits_cleanly(process):
    assert process.process.wait(20) == 0
    assert "Traceback" not in process.log


def once_working(events):
    next(event for event in events if state(event) == "working")
    return events


def address_of(caller):
    return "127.0.0.1", urlsplit(caller.url).port


def refuses(caller):
    try:
        socket.create_connection(address_of(caller), 5).close()
    except ConnectionError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def terminate_and_wake(caller, process, lab):
    """The task may end only once the process is stopping."""
    process.process.terminate()
    if lab.redis:
        time.sleep(1.5)  # Celery acts on a signal within a second, and shows no sign of it.
    else:
        eventually(lambda: refuses(caller), 5)
    (lab.folder / "wake").touch()


@under(also=["serve", "gunicorn", "gevent", "gunicorn-preload", "worker"])
def test_a_task_that_nobody_waits_on_finishes_and_can_still_start_threads(start):
    caller, process, lab = start()
    task_id = caller.start("60")
    eventually(lambda: task_id in lab.lines("runs.txt"))
    terminate_and_wake(caller, process, lab)
    assert_exits_cleanly(process)
    assert state(Caller(lab.add_server().url).get(task_id)) == "completed"


@under("serve", also=["gevent", "gunicorn", "worker"])
def test_a_stream_runs_to_its_end_and_a_queued_task_is_left_for_another_process(start):
    caller, process, lab = start(A2A_MAX_CONCURRENT_TASKS=1)
    events = once_working(caller.stream("60"))
    queued = caller.start("0")
    terminate_and_wake(caller, process, lab)
    assert state(list(events)[-1]) == "completed"
    assert_exits_cleanly(process)
    assert queued not in lab.lines("runs.txt")
    after = Caller(lab.add_server().url)
    if lab.redis:
        lab.add_worker()
    eventually(lambda: state(after.get(queued)) == "completed")


@under("serve", also=["gevent", "gunicorn", "gunicorn-preload", "worker"])
def test_a_task_that_outlasts_the_grace_fails_and_its_stream_says_why(start):
    caller, process, _ = start(A2A_GRACE_SECONDS=0.2, A2A_LEASE_SECONDS=2)
    events = once_working(caller.stream("600"))
    process.process.terminate()
    last = list(events)[-1]
    assert_exits_cleanly(process)
    assert state(last) == "failed"
    assert "shut down" in said(last) and "Part of its work may be done" in said(last)


@under(also=["serve", "worker"])
def test_by_default_a_task_of_a_minute_completes_and_its_caller_gets_the_answer(start):
    caller, process, lab = start()
    body = caller.params("60")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(requests.post, f"{caller.url}/message:send", json=body, timeout=120)
        eventually(lambda: lab.lines("runs.txt"))
        process.process.terminate()
        assert text(reply.result().json()["task"]) == "awake"
    assert_exits_cleanly(process)


@under(also=["serve", "gevent"])
def test_neither_a_queued_task_nor_a_stalled_upload_takes_the_whole_grace(start):
    caller, process, lab = start(A2A_MAX_CONCURRENT_TASKS=1)
    caller.start("60")
    events = caller.stream("0")
    queued = next(events)["id"]
    with socket.create_connection(address_of(caller)) as stalled:
        stalled.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
        terminate_and_wake(caller, process, lab)
        assert process.process.wait(45) == 0
    with pytest.raises(Refused, match=f"shutting down.*{queued}"):
        list(events)


@pytest.mark.external
@pytest.mark.parametrize("worker", ["gthread", "gevent"])
def test_under_plain_gunicorn_the_grace_ends_before_the_worker_is_killed(tmp_path, worker):
    flags = ["-k", worker, "--graceful-timeout", "6", "--pythonpath", AGENT.parent]
    with Gunicorn(tmp_path, *flags, f"{AGENT.stem}:app") as server:
        events = once_working(Caller(server.url).stream("600"))
        server.process.terminate()
        assert "shut down" in said(list(events)[-1])
        assert_exits_cleanly(server)


@pytest.mark.external
@pytest.mark.parametrize("worker", ["gthread", "gevent"])
def test_a_worker_that_has_served_its_max_requests_sees_its_task_out(tmp_path, worker):
    limits = ["--max-requests", "1", "--graceful-timeout", "1", "--timeout", "6"]
    flags = ["-k", worker, *limits, "--preload", "--pythonpath", AGENT.parent]
    with Gunicorn(tmp_path, *flags, f"{AGENT.stem}:app") as server:
        caller = Caller(server.url)
        task_id = caller.start("12")
        eventually(lambda: state(caller.get(task_id)) not in ("submitted", "working"))
        assert state(caller.get(task_id)) == "completed"
        assert "WORKER TIMEOUT" not in server.log


@under("gunicorn", also=["serve", "gevent", "gunicorn-gevent", "gunicorn-sync"])
def test_new_connections_are_refused_at_once_while_a_send_is_seen_out(start):
    caller, process, lab = start()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(caller.send, "60")
        eventually(lambda: lab.lines("runs.txt"))
        process.process.terminate()
        eventually(lambda: refuses(caller), 5)
        assert not waiting.done()
        (lab.folder / "wake").touch()
        assert state(waiting.result()) == "completed"
    assert_exits_cleanly(process)


@under(also=["serve", "gevent", "gunicorn", "gunicorn-gevent", "gunicorn-sync"])
def test_connections_that_were_not_yet_accepted_are_served(start):
    caller, process, _ = start()
    [worker] = workers_of(process)
    os.kill(worker, signal.SIGSTOP)
    connections = [http.client.HTTPConnection(*address_of(caller), timeout=20) for _ in range(20)]
    for connection in connections:
        connection.request("GET", "/health")
    process.process.terminate()
    time.sleep(0.2)
    os.kill(worker, signal.SIGCONT)
    for connection in connections:
        assert connection.getresponse().status == 200
        connection.close()
    assert_exits_cleanly(process)


@under(also=["serve", "gevent"])
def test_a_kept_connection_is_served_once_more_and_an_idle_one_delays_no_exit(start):
    caller, process, _ = start()
    used, idle = (http.client.HTTPConnection(*address_of(caller), timeout=20) for _ in range(2))
    for connection in (used, idle):
        connection.request("GET", "/health")
        connection.getresponse().read()
    process.process.terminate()
    eventually(lambda: refuses(caller), 5)
    used.request("GET", "/health")
    reply = used.getresponse()
    assert (reply.status, reply.headers["Connection"]) == (200, "close")
    reply.close()
    assert process.process.wait(8) == 0


def stop_in_a_rush(caller, process):
    """Gives how many of sixteen busy callers had their connection reset."""
    outcomes = []

    def call_until_refused():
        while "ConnectionRefusedError" not in outcomes:
            connection = http.client.HTTPConnection(*address_of(caller), timeout=20)
            try:
                connection.request("GET", "/.well-known/agent-card.json")
                outcomes.append(connection.getresponse().status)
            except OSError as error:
                outcomes.append(type(error).__name__)
            connection.close()

    threads = [threading.Thread(target=call_until_refused) for _ in range(16)]
    for thread in threads:
        thread.start()
    eventually(lambda: len(outcomes) > 100)
    process.process.terminate()
    for thread in threads:
        thread.join()
    counts = Counter(outcomes)
    resets = counts.pop("ConnectionResetError", 0)
    assert counts.keys() == {200, "ConnectionRefusedError"}, counts
    assert_exits_cleanly(process)
    return resets


@under(also=["serve", "gevent"])
def test_in_a_rush_the_backlog_is_answered_and_later_connections_are_refused(start):
    # The system resets a connection that is made at the instant when the port closes, and a busy
    # machine can stretch that instant. A backlog left behind would reset nearly all at every stop.
    assert any(stop_in_a_rush(*start()[:2]) <= 3 for _ in range(3))


@under(also=["serve", "gevent", "gunicorn-preload"])
def test_the_port_stays_open_while_a_worker_is_replaced(start):
    caller, process, _ = start()

    def replace_worker(send_signal):
        [old] = workers_of(process)
        send_signal(old)
        eventually(lambda: text(caller.send("0")) == "awake" and old not in workers_of(process))
        assert text(caller.send("0")) == "awake"

    replace_worker(lambda _: process.process.send_signal(signal.SIGHUP))
    replace_worker(lambda worker: os.kill(worker, signal.SIGTERM))
    assert "Traceback" not in process.log


@under(also=["worker"])
def test_ctrl_c_stops_a_worker_without_any_grace(start):
    caller, worker, lab = start(A2A_GRACE_SECONDS=600)
    events = once_working(caller.stream("600"))
    worker.signal_group(signal.SIGINT)
    assert "shut down" in said(list(events)[-1])
    worker.process.wait(20)
    assert "Traceback" not in lab.log


@under(also=["worker"])
def test_a_web_node_sees_out_a_stream_whose_task_runs_on_a_worker(start):
    caller, _, lab = start()
    events = caller.stream("30")  # Longer than an idle node would wait.
    next(events)
    lab.servers[0].process.terminate()
    assert state(list(events)[-1]) == "completed"
    assert_exits_cleanly(lab.servers[0])
