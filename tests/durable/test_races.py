"""Two processes on one store, with each race forced to go the bad way."""

import time
from itertools import chain

import pytest

from flask_a2a.core.model import TERMINAL, State, text_of
from flask_a2a.durable import recovery
from flask_a2a.durable.background import Background
from flask_a2a.durable.database import StoreUnavailable
from support.servers import eventually


def working_task(store):
    log = store.new_log("", "context", "skill", alias=None)
    log.append([log.status_event(State.WORKING)], after=0)
    return log


def finish(log):
    log.append([log.status_event(State.COMPLETED)], after=log.seq)


@pytest.fixture
def logs(make_agent):
    """One working task, whose lease is an hour long, as each of two stores on one file has it."""
    here, elsewhere = (make_agent(lease_seconds=3600).mount.tasks.store for _ in range(2))
    theirs = working_task(elsewhere)
    return here.log_of(here.get(theirs.id)), theirs


def test_an_event_from_just_before_a_follower_began_is_not_missed(logs):
    ours, theirs = logs
    finish(theirs)
    ours.store.database.may_have_changed()  # As the poll for some other task would have.
    [event] = next(ours.follow(1, until=TERMINAL))
    assert event.status.state is State.COMPLETED


def test_a_poll_that_fails_does_not_lose_the_news(logs, monkeypatch):
    ours, theirs = logs
    query, failed = ours.store.database.query, []

    def failing_once(sql, *values):
        if "id IN" in sql and not failed:
            failed.append(sql)
            raise StoreUnavailable("a test says so")
        return query(sql, *values)

    ours.store.poller.watch(ours)
    time.sleep(0.1)
    monkeypatch.setattr(ours.store.database, "query", failing_once)
    finish(theirs)
    eventually(lambda: ours.state is State.COMPLETED and failed)


def test_a_lease_that_is_renewed_at_the_last_moment_is_not_failed(logs, make_agent, monkeypatch):
    holder, judge = logs[1].store, make_agent(lease_seconds=0.2).mount.tasks.store
    commit, verdicts = judge.commit, []

    def set_lease(until):
        holder.database.write(lambda execute: execute("UPDATE tasks SET lease_until = ?", until))

    def renewed_first(appends):
        set_lease(time.time() + 3600)
        verdicts.append(commit(appends))

    monkeypatch.setattr(judge, "commit", renewed_first)
    set_lease(0)
    eventually(lambda: verdicts)
    assert holder.get(logs[1].id).state is State.WORKING


@pytest.mark.parametrize("raises", [True, False])
def test_a_holder_gets_time_to_reconnect_from_when_the_store_is_back(
    make_agent, monkeypatch, raises
):
    """The judge's last error may come long before that, and it may have had only a wait."""
    monkeypatch.setattr(Background, "repeat", lambda *_, **__: None)  # This test makes each check.
    holder = make_agent().mount.tasks.store
    task = working_task(holder)
    monkeypatch.setattr(recovery, "LONGEST_GAP_SECONDS", 60 if raises else 0.3)
    monkeypatch.setattr(recovery, "RECONNECT_SECONDS", 0.4)
    tasks = make_agent(lease_seconds=3600).mount.tasks
    judge = recovery.Recovery(tasks.runner)
    judge.check()
    if raises:
        with monkeypatch.context() as down, pytest.raises(StoreUnavailable):
            down.setattr(tasks.store.database, "query", unavailable)
            judge.check()
    time.sleep(0.5)
    holder.database.write(lambda execute: execute("UPDATE tasks SET lease_until = 0"))
    back_at = time.monotonic()
    eventually(lambda: judge.check() or holder.get(task.id).state is State.FAILED)
    assert time.monotonic() - back_at > 0.4


def unavailable(*_):
    raise StoreUnavailable("a test says so")


def test_a_reader_that_falls_behind_gets_its_backlog_from_the_store(logs):
    _, log = logs
    for number in range(700):
        log.append([log.status_event(State.WORKING, str(number))], after=log.seq)
    finish(log)
    *progress, _ = chain.from_iterable(log.follow(1, until=TERMINAL))
    assert [text_of(each.status.message.parts) for each in progress] == [*map(str, range(700))]
