"""What is left after `kill -9`, seen from another process."""

import pytest

from support.deployments import deploy
from support.servers import LAB, eventually
from support.wire import VERSIONS, Caller, said, state, text


@pytest.mark.external
@pytest.mark.parametrize("version", VERSIONS)
def test_after_a_kill_only_the_running_task_is_lost_and_it_says_why(tmp_path, version):
    with deploy("sqlite", tmp_path, A2A_LEASE_SECONDS=3) as lab:
        doomed, survivor = (Caller(url, version) for url in lab.urls)
        finished = doomed.send("ABC", skill="spell")
        waiting = doomed.send("Hello", skill="greet")
        running = doomed.start("never", skill="gated")
        eventually(lambda: text(survivor.get(running)) == "A")
        subscription = survivor.subscribe(running)
        next(subscription)

        lab.servers[0].stop()

        assert survivor.get(finished["id"]) == finished
        assert text(survivor.send("Ada", task=waiting["id"])) == "Hello, Ada"
        last = list(subscription)[-1]
        assert state(last) == "failed"
        assert "lease ran out" in said(last)
        assert text(survivor.get(running)) == "A"


def test_a_restarted_server_runs_what_was_queued_without_being_asked(serve, tmp_path):
    first = serve(LAB, A2A_MAX_CONCURRENT_TASKS=1, A2A_LEASE_SECONDS=1)
    running = Caller(first.url).start("never", skill="gated")
    queued = Caller(first.url).start("0", skill="blocking")
    first.stop()

    second = Caller(serve(LAB, A2A_LEASE_SECONDS=1).url)
    eventually((tmp_path / "woke.txt").exists)
    eventually(
        lambda: [state(second.get(id)) for id in (running, queued)] == ["failed", "completed"]
    )
    assert (tmp_path / "runs.txt").read_text().split() == [queued]


@pytest.mark.external
def test_a_task_that_outlasts_its_lease_keeps_it_and_its_stream_stays_open(tmp_path):
    with deploy("sqlite", tmp_path, A2A_LEASE_SECONDS=3) as lab:
        caller = Caller(lab.urls[0])
        stream = caller.post("stream", caller.params("7", skill="blocking"))
    assert stream.text.count("\n\n: waiting") >= 1
    assert "TASK_STATE_COMPLETED" in stream.text
