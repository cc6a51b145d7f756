"""Opening a store: one that is too new, absent, empty, or short of threads."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flask_a2a.settings import SettingError
from support.deployments import STORES, connect, deploy
from support.replies import sending
from support.servers import COMMAND, LAB, clean_environment
from support.services import PASSWORD
from support.wire import Caller, LocalCaller, text


def test_an_agent_does_not_open_a_store_of_a_newer_format(make_agent):
    database = make_agent().mount.tasks.store.database
    database.write(lambda execute: execute("UPDATE store_format SET version = version + 1"))
    with pytest.raises(SettingError, match="Upgrade flask-a2a"):
        make_agent().mount.tasks.open()


def failed_start(lab, **changes):
    env = clean_environment(**lab.environment | changes)
    command = [*COMMAND, "serve", LAB, "--port", "0"]
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert "A2A_DATABASE_URL" in ran.stderr
    assert PASSWORD not in ran.stdout + ran.stderr
    return ran.stderr


@pytest.mark.external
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
        body = sending("日本語")
        for reply in pool.map(lambda a: a.test_client().post("/message:send", json=body), agents):
            assert text(reply.json["task"]) == "日本語"
        for agent in agents:
            agent.close()


def test_a_store_that_could_not_start_its_threads_is_opened_by_the_next_call(
    lab_agent, monkeypatch
):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    app = lab_agent()
    with monkeypatch.context() as exhausted:
        exhausted.setattr(threading.Thread, "start", refuse)
        assert app.test_client().post("/message:send", json=sending()).status_code == 500
    assert text(LocalCaller(app).send("next")) == "next"
