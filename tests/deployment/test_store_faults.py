"""A store that fails gives a clear error, and the server recovers with no restart."""

import resource
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
import requests

from flask_a2a import A2AError
from support.deployments import STORES, deploy
from support.servers import COMMAND, LAB, clean_environment, eventually
from support.services import PASSWORD
from support.wire import Caller, state, text


def connect(lab):
    if lab.postgresql:
        return closing(psycopg.connect(lab.postgresql.url, autocommit=True))
    return closing(sqlite3.connect(lab.folder / "a2a-tasks.db", isolation_level=None))


@contextmanager
def full_disk(lab):
    """No file of the servers' may grow past the size that SQLite's log has now."""
    parents = [server.process.pid for server in lab.servers]
    lists = [Path(f"/proc/{pid}/task/{pid}/children").read_text() for pid in parents]
    size = (lab.folder / "a2a-tasks.db-wal").stat().st_size

    def limit(size):
        for pid in " ".join(lists).split():
            resource.prlimit(int(pid), resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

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


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        pytest.param(
            "sqlite",
            full_disk,
            marks=pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Needs Linux"),
        ),
        ("sqlite", locked),
        pytest.param("postgresql", locked, marks=pytest.mark.external),
        pytest.param("postgresql", restart, marks=pytest.mark.external),
        pytest.param("postgresql-gevent", restart, marks=pytest.mark.external),
        pytest.param("postgresql-celery", restart, marks=pytest.mark.external),
    ],
)
def test_a_fault_gives_503_and_then_acknowledged_tasks_carry_on(kind, fault, tmp_path):
    """The fault outlasts the lease, and still no process takes the running task for dead."""
    with deploy(kind, tmp_path, A2A_LEASE_SECONDS=4) as lab:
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
            time.sleep(max(began + 6 - time.monotonic(), 0))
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


def failed_start(lab, **changes):
    env = clean_environment(**lab.environment | changes)
    command = [*COMMAND, "serve", LAB, "--port", "0"]
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert "A2A_DATABASE_URL" in ran.stderr
    assert PASSWORD not in ran.stdout + ran.stderr
    return ran.stderr


@pytest.mark.parametrize("kind", STORES)
def test_a_store_of_a_newer_format_is_refused_and_left_untouched(kind, tmp_path):
    with deploy(kind, tmp_path, servers=1) as lab, connect(lab) as store:
        Caller(lab.urls[0]).start("never", skill="gated")
        lab.servers[0].stop()
        store.execute("UPDATE store_format SET version = version + 1")
        store.execute("UPDATE tasks SET lease_until = 0")
        store.execute("DROP TABLE outcomes")
        before = store.execute("SELECT * FROM tasks, store_format").fetchall()
        assert "Upgrade flask-a2a" in failed_start(lab)
        assert store.execute("SELECT * FROM tasks, store_format").fetchall() == before
        store.execute("CREATE TABLE outcomes (was_not_made_again TEXT)")


@pytest.mark.external
def test_a_start_without_postgresql_stops_and_gives_the_cause(tmp_path):
    with deploy("postgresql", tmp_path, servers=0) as lab:
        url = lab.postgresql.url
        wrong = url.replace(PASSWORD, f"{PASSWORD}-mistyped")
        assert "password authentication failed" in failed_start(lab, A2A_DATABASE_URL=wrong)
        assert "not a valid" in failed_start(lab, A2A_DATABASE_URL=url.replace("@", "%zz@"))
        lab.postgresql.stop()
        assert "Connection refused" in failed_start(lab)


@pytest.mark.external
def test_an_agent_that_was_imported_without_postgresql_serves_once_it_is_up(tmp_path, lab_agent):
    with deploy("postgresql", tmp_path, servers=0) as lab:
        lab.postgresql.stop()
        agent = lab_agent(database_url=lab.postgresql.url)
        assert agent.test_client().get("/.well-known/agent-card.json").status_code == 200
        assert agent.test_client().get("/health").status_code == 503
        lab.postgresql.start()
        assert agent.test_client().get("/health").status_code == 200
        agent.close()


@pytest.mark.external
def test_nodes_that_start_at_once_on_an_empty_database_all_serve(tmp_path, lab_agent):
    with deploy("postgresql", tmp_path, servers=0) as lab, ThreadPoolExecutor(6) as pool:
        with connect(lab) as store:  # What initdb makes on a machine with no locale.
            store.execute("CREATE DATABASE bare ENCODING SQL_ASCII TEMPLATE template0")
        url = lab.postgresql.url.removesuffix("postgres") + "bare"
        agents = [lab_agent(database_url=url) for _ in range(6)]
        body = Caller("").params("日本語")
        for reply in pool.map(lambda a: a.test_client().post("/message:send", json=body), agents):
            assert text(reply.json["task"]) == "日本語"
        for agent in agents:
            agent.close()


@pytest.mark.external
def test_a_node_that_freezes_in_a_commit_holds_up_the_others_only_for_a_while(tmp_path, lab_agent):
    with deploy("postgresql", tmp_path, servers=1) as lab:
        caller, frozen = Caller(lab.urls[0]), lab_agent(database_url=lab.postgresql.url)
        caller.send("hi")
        with pytest.raises(A2AError), frozen.service.store.database.transaction() as execute:
            execute("UPDATE totals SET stored = stored")
            eventually(lambda: caller.post("send", caller.params("hi")).ok)
        frozen.close()
