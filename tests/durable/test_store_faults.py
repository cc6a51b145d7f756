"""A store that fails gives a clear error, and the server recovers with no restart."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
import requests

from flask_a2a import A2AError
from support.deployments import PGBOUNCER, POSTGRESQL, STORES, connect, deploy
from support.servers import eventually, program
from support.services import PASSWORD
from support.wire import Caller, LocalCaller, state, text


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@contextmanager
def full_disk(lab):
    """No file of the servers' may grow past the size that SQLite's log has now."""
    import resource

    workers = [pid for server in lab.servers for pid in children(server.process.pid)]
    size = (lab.folder / "a2a-tasks.db-wal").stat().st_size

    def limit(size):
        for pid in workers:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(size)
    yield
    limit(resource.RLIM_INFINITY)


@contextmanager
def locked(lab):
    with connect(lab) as other_program:
        lock = "BEGIN; LOCK tasks, store_format IN EXCLUSIVE MODE"
        other_program.execute(lock if lab.postgresql else "BEGIN IMMEDIATE")
        yield


@contextmanager
def restart(lab):
    lab.postgresql.stop()
    yield
    lab.postgresql.start()


@contextmanager
def frozen(lab):
    """PostgreSQL keeps its connections open, and answers on none of them."""
    postmaster = lab.postgresql.process.pid
    os.kill(postmaster, signal.SIGSTOP)
    backends = children(postmaster)
    try:
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in [*backends, postmaster]:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.external
@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        pytest.param(
            "sqlite",
            full_disk,
            marks=pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux"),
        ),
        ("sqlite", locked),
        ("postgresql", locked),
        ("postgresql-pgbouncer", locked),
        ("postgresql", restart),
        ("postgresql-gevent", restart),
        ("postgresql-celery", restart),
    ],
)
def test_a_fault_gives_503_and_then_acknowledged_tasks_carry_on(kind, fault, tmp_path):
    """The fault outlasts the lease, and still no process takes the running task for dead."""
    lease = 1.5
    with deploy(kind, tmp_path, A2A_LEASE_SECONDS=lease) as lab:
        caller = Caller(lab.urls[0])
        done, running = caller.send("before"), caller.start("gate", skill="gated")
        eventually(lambda: text(caller.get(running)) == "A")
        with fault(lab), ThreadPoolExecutor(12) as pool:
            began = time.monotonic()
            health = pool.submit(requests.get, f"{caller.url}/health")
            sends = [pool.submit(caller.post, "send", caller.params("during")) for _ in range(10)]
            for reply in (each.result() for each in [health, *sends]):
                assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
                assert "The task store is unavailable" in reply.text
            assert time.monotonic() - began < 15
            time.sleep(max(began + 1.5 * lease - time.monotonic(), 0))
            (tmp_path / "gate").touch()
        for url in lab.urls:
            eventually(lambda url=url: requests.get(f"{url}/health").ok)
        eventually(lambda: state(caller.get(running)) != "working")
        assert (state(caller.get(running)), text(caller.get(running))) == ("completed", "AB")
        assert caller.get(done["id"]) == done
        assert text(caller.send("after")) == "after"
        assert caller.call("ListTasks", {})["totalSize"] == 3
        assert "Traceback" not in lab.log
        assert PASSWORD not in lab.log


@pytest.mark.external
@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("sqlite", locked),
        ("postgresql", restart),
        ("postgresql", frozen),
        ("postgresql-pgbouncer", restart),
        ("postgresql-celery", restart),
    ],
)
def test_a_waiting_send_names_its_task_in_an_outage_and_curl_does_not_retry(kind, fault, tmp_path):
    with deploy(kind, tmp_path, servers=1, workers=1) as lab:
        caller = Caller(lab.urls[0])
        params = caller.params("4", skill="blocking")
        call = {"jsonrpc": "2.0", "id": 7, "method": "SendMessage", "params": params}
        curl = [program("curl"), "-sS", "--retry", "5", "--max-time", "60", "--json"]
        sends = [
            subprocess.Popen([*curl, json.dumps(body), caller.url + path], stdout=subprocess.PIPE)
            for path, body in {"/": call, "/message:send": params}.items()
        ]
        for send in sends:
            lab.stack.enter_context(send)
            lab.stack.callback(send.kill)
        eventually(lambda: len(lab.lines("runs.txt")) == 2)
        with fault(lab):
            began = time.monotonic()
            eventually(lambda: all(send.poll() is not None for send in sends), seconds=30)
            print(f"Answered after {time.monotonic() - began:.1f} s")
        jsonrpc, rest = (json.load(send.stdout)["error"] for send in sends)
        named = [info["metadata"]["taskId"] for info in [*jsonrpc["data"], *rest["details"]]]
        eventually(lambda: requests.get(f"{caller.url}/health").ok)
        for task_id in named:
            eventually(lambda task_id=task_id: text(caller.get(task_id)) == "awake")
        assert sorted(lab.lines("runs.txt")) == sorted(named)
        assert caller.call("ListTasks", {})["totalSize"] == 2
        assert "Traceback" not in lab.log


def test_a_locked_store_refuses_a_send_and_a_running_task_carries_on(lab_agent, monkeypatch):
    caller = LocalCaller(lab_agent())
    running = caller.start("gate", skill="gated")
    eventually(lambda: text(caller.get(running)) == "A")
    with closing(sqlite3.connect("a2a-tasks.db", 30, isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        with monkeypatch.context() as impatient:
            impatient.setattr("flask_a2a.durable.sqlite.BUSY_SECONDS", 0.1)
            Path("gate").touch()
            refused = caller.post("send", caller.params("during"))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "The task store is unavailable" in refused.text
    eventually(lambda: state(caller.get(running)) != "working")
    assert (state(caller.get(running)), text(caller.get(running))) == ("completed", "AB")


def test_an_idle_agent_notices_that_an_outage_is_over(make_agent, tmp_path, monkeypatch):
    """Or the next outage would count from the start of this one, and its callers would not wait."""
    monkeypatch.setattr("flask_a2a.durable.sqlite.BUSY_SECONDS", 0.1)
    app = make_agent(database_url=f"sqlite:///{tmp_path}/tasks.db")
    app.skill(id="echo")(lambda turn: turn.text)
    store = app.mount.tasks.store
    with closing(sqlite3.connect(tmp_path / "tasks.db", isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        assert app.test_client().get("/health").status_code == 503
        assert store.seconds_down
    eventually(lambda: not store.seconds_down)


@pytest.mark.parametrize("kind", [POSTGRESQL, PGBOUNCER])
def test_a_read_of_a_locked_table_gives_503_in_a_few_seconds(kind, tmp_path):
    with deploy(kind, tmp_path, servers=1) as lab, connect(lab) as other_program:
        caller = Caller(lab.urls[0])
        task = caller.send("hi")
        other_program.execute("BEGIN; LOCK events")
        reply = caller.post("get", {"id": task["id"]})
        assert (reply.status_code, "LockNotAvailable" in reply.text) == (503, True)
        assert reply.elapsed.total_seconds() < 8
        other_program.execute("COMMIT")
        assert caller.get(task["id"]) == task


@pytest.mark.external
def test_nodes_share_pgbouncers_connections_and_leave_no_setting_on_them(tmp_path):
    with deploy("postgresql-pgbouncer", tmp_path) as lab, ThreadPoolExecutor(10) as pool:
        first, second = map(Caller, lab.urls)
        words = [f"It's 100% {number}? \\ 日本語" for number in range(100)]
        tasks = list(pool.map(lambda each: first.send(each, context=each), words))
        assert [text(second.get(task["id"])) for task in tasks] == words
        assert second.call("ListTasks", {"contextId": words[0]})["totalSize"] == 1
        with psycopg.connect(lab.environment["A2A_DATABASE_URL"], prepare_threshold=None) as other:
            for _ in range(8):
                assert other.execute("SHOW lock_timeout").fetchone() == ("0",)
                other.commit()
        assert "WARNING" not in lab.log + (lab.postgresql.folder / "log").read_text()


@pytest.mark.external
def test_a_timeout_in_the_urls_options_takes_the_place_of_ours(tmp_path, lab_agent):
    with deploy("postgresql", tmp_path, servers=0) as lab:
        agent = lab_agent(database_url=f"{lab.postgresql.url}?options=-c%20lock_timeout%3D7s")
        database = agent.mount.tasks.store.database
        assert database.query("SHOW lock_timeout") == [("7s",)]
        assert database.write(lambda execute: execute("SHOW lock_timeout")) == [("7s",)]
        agent.close()


@pytest.mark.parametrize("kind", [POSTGRESQL, PGBOUNCER])
def test_a_node_that_freezes_in_a_commit_holds_up_the_others_only_for_a_while(
    kind, tmp_path, lab_agent
):
    with deploy(kind, tmp_path, servers=1) as lab:
        caller = Caller(lab.urls[0])
        node = lab_agent(database_url=lab.environment["A2A_DATABASE_URL"])
        caller.send("hi")
        with pytest.raises(A2AError), node.mount.tasks.store.database.transaction() as execute:
            execute("UPDATE totals SET stored = stored")
            eventually(lambda: caller.post("send", caller.params("hi")).ok)
        node.close()


@pytest.mark.parametrize("kind", STORES)
def test_a_mistake_in_sql_is_an_error_with_its_traceback_and_no_outage(
    kind, tmp_path, lab_agent, caplog
):
    with deploy(kind, tmp_path, servers=0) as lab, connect(lab) as store:
        agent = lab_agent(database_url=lab.environment.get("A2A_DATABASE_URL", ""))
        caller = LocalCaller(agent)
        task = caller.send("hi")
        store.execute("ALTER TABLE events RENAME TO other")
        for method, params in {"get": {"id": task["id"]}, "send": caller.params("hi")}.items():
            assert caller.post(method, params).json["error"]["code"] == -32603
        assert caplog.text.count("A request crashed") == 2 and "Traceback" in caplog.text
        agent.close()
