"""Two processes on one store, with each race forced to go the bad way."""

import time

import pytest

from flask_a2a import recovery
from flask_a2a.background import Background
from flask_a2a.database import StoreUnavailable
from flask_a2a.model import State, agent_message
from flask_a2a.store import TaskRow
from flask_a2a.watcher import MOST_HANDED_OVER
from support.servers import eventually


@pytest.fixture
def stores(make_agent):
    """Two stores on one file, and a working task whose lease is an hour long."""
    here, elsewhere = (make_agent(lease_seconds=3600).mount.start().store for _ in range(2))
    task = TaskRow("task", "", "context", None, "skill")
    elsewhere.append(task, [task.status(State.WORKING)])
    return here, elsewhere, task


def next_events(watch):
    return eventually(lambda: watch.wait(0.1), seconds=3)


def test_an_event_from_just_before_a_watch_began_is_not_missed(stores):
    here, elsewhere, task = stores
    elsewhere.append(task, [task.status(State.COMPLETED)])
    here.database.may_have_changed()  # As the poll for some other task would have.
    with here.watch(task, after=1) as watch:
        assert next_events(watch)[0].status.state is State.COMPLETED


def test_a_poll_that_fails_does_not_lose_the_news(stores, monkeypatch):
    here, elsewhere, task = stores
    query, failed = here.database.query, []

    def failing_once(sql, *values):
        if "id IN" in sql and not failed:
            failed.append(sql)
            raise StoreUnavailable("a test says so")
        return query(sql, *values)

    with here.watch(task, after=1) as watch:
        time.sleep(0.1)
        monkeypatch.setattr(here.database, "query", failing_once)
        elsewhere.append(task, [task.status(State.COMPLETED)])
        assert next_events(watch) and failed


def test_a_lease_that_is_renewed_at_the_last_moment_is_not_failed(stores, make_agent, monkeypatch):
    _, holder, task = stores
    judge = make_agent(lease_seconds=0.2).mount.start().store
    append, verdicts = judge.append, []

    def set_lease(until):
        holder.database.write(lambda execute: execute("UPDATE tasks SET lease_until = ?", until))

    def renewed_first(*arguments, **options):
        set_lease(time.time() + 3600)
        verdicts.append(append(*arguments, **options))

    monkeypatch.setattr(judge, "append", renewed_first)
    set_lease(0)
    eventually(lambda: verdicts)
    assert holder.get(task.id).state is State.WORKING


@pytest.mark.parametrize("raises", [True, False])
def test_a_holder_gets_time_to_reconnect_from_when_the_store_is_back(
    make_agent, monkeypatch, raises
):
    """The judge's last error may come long before that, and it may have had only a wait."""
    monkeypatch.setattr(Background, "repeat", lambda *_: None)  # This test makes every check.
    holder, task = make_agent().mount.start().store, TaskRow("task", "", "context", None, "skill")
    holder.append(task, [task.status(State.WORKING)])
    monkeypatch.setattr(recovery, "LONGEST_GAP_SECONDS", 60 if raises else 0.5)
    monkeypatch.setattr(recovery, "RECONNECT_SECONDS", 1)
    tasks = make_agent(lease_seconds=3600).mount.start()
    judge = recovery.Recovery(tasks.store, tasks.runner, tasks.settings)
    judge.check()
    if raises:
        with monkeypatch.context() as down, pytest.raises(StoreUnavailable):
            down.setattr(tasks.store.database, "query", unavailable)
            judge.check()
    time.sleep(1.1)
    holder.database.write(lambda execute: execute("UPDATE tasks SET lease_until = 0"))
    back_at = time.monotonic()
    eventually(lambda: judge.check() or holder.get(task.id).state is State.FAILED)
    assert time.monotonic() - back_at > 1


def unavailable(*_):
    raise StoreUnavailable("a test says so")


def test_a_reader_that_falls_behind_gets_its_backlog_from_the_store(stores):
    _, store, task = stores
    with store.watch(task, after=1) as watch:
        for number in range(700):
            store.append(task, [agent_message(str(number))])
        assert len(watch._handed_over) == MOST_HANDED_OVER
        read = []
        while watch.has_news:
            read += watch.wait(0)
    assert [message.text for message in read] == [str(number) for number in range(700)]
