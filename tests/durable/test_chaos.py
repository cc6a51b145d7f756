"""Many tasks at once, while processes are killed and PostgreSQL and Redis crash and restart."""

import operator
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from support.deployments import CELERY, PGBOUNCER, POSTGRESQL, deploy
from support.servers import eventually
from support.wire import Caller, Refused, said, state, text

TASKS = 2000
BETWEEN_FAULTS = 250
SECONDS = 400


def replace_oldest(processes, add):
    doomed = next(each for each in processes if each.process.poll() is None)
    doomed.stop()
    add()


def restart(service):
    service.stop()
    time.sleep(1)
    service.start()


def every_task(caller):
    query = {"pageSize": 100, "includeArtifacts": True}
    while query.get("pageToken") != "":
        page = caller.call("ListTasks", query)
        yield from page["tasks"]
        query["pageToken"] = page["nextPageToken"]


@pytest.mark.timeout(SECONDS + 200)
@pytest.mark.parametrize("kind", [POSTGRESQL, CELERY])
def test_no_acknowledged_task_is_lost_stuck_or_run_twice(kind, tmp_path):
    limits = {"A2A_LEASE_SECONDS": 5, "A2A_MAX_CONCURRENT_TASKS": 20}
    with deploy(kind, tmp_path, **limits) as lab, ThreadPoolExecutor(8) as pool:
        acknowledged, give_up_at = [], time.monotonic() + SECONDS
        allowed = threading.Semaphore(BETWEEN_FAULTS)

        def send(number):
            allowed.acquire(timeout=max(give_up_at - time.monotonic(), 0))
            while time.monotonic() < give_up_at:
                with suppress(requests.RequestException, Refused):
                    caller = Caller(lab.urls[-1 - number % 2])
                    seconds = random.Random(number).choice(["0", "0.1", "0.5"])
                    return acknowledged.append(caller.start(seconds, skill="blocking"))
                time.sleep(0.1)

        faults = [lambda: replace_oldest(lab.servers, lab.add_server)]
        faults += [lambda: restart(lab.postgresql)]
        if lab.redis:
            faults += [lambda: replace_oldest(lab.workers, lab.add_worker)]
            faults += [lambda: restart(lab.redis)]
        # The senders are let go a batch at a time, so that each fault falls in the midst of one.
        sending = pool.map(send, range(TASKS))
        for step, due in enumerate(range(BETWEEN_FAULTS // 2, TASKS, BETWEEN_FAULTS)):
            eventually(lambda due=due: len(acknowledged) >= due, SECONDS)
            faults[step % len(faults)]()
            allowed.release(BETWEEN_FAULTS)
        list(sending)
        assert len(set(acknowledged)) == TASKS

        caller = Caller(lab.urls[-1])

        def settled():
            with suppress(Refused):
                open_states = ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING")
                pages = [caller.call("ListTasks", {"status": each}) for each in open_states]
                return not any(page["totalSize"] for page in pages)

        eventually(settled, 120)
        tasks = {task["id"]: task for task in every_task(caller)}
        runs = Counter(lab.lines("runs.txt"))
        outcomes = Counter(map(state, tasks.values()))
        print(kind, dict(outcomes), "unacknowledged:", len(tasks) - TASKS)

        assert tasks.keys() >= {*acknowledged, *runs}
        assert max(runs.values()) == 1
        assert outcomes.keys() == {"completed", "failed"}
        assert outcomes["failed"] < TASKS / 10
        for task_id, task in tasks.items():
            if state(task) == "completed":
                assert (text(task), runs[task_id]) == ("awake", 1)
            else:
                assert "lease ran out" in said(task)
        metrics = requests.get(f"{caller.url}/metrics").text
        assert all(f'"{name}"}} {count}.0' in metrics for name, count in outcomes.items())


COUNTER = """
from pathlib import Path

from flask_a2a import Agent

app = Agent(__name__, "Counter")


@app.skill
def count(turn):
    number = 0
    while not Path("enough").exists():
        yield f"{number} "
        number += 1
    Path(turn.task_id).write_text(str(number))
"""


@pytest.mark.parametrize("kind", [POSTGRESQL, CELERY, PGBOUNCER])
def test_streaming_tasks_end_with_their_whole_text_once_through_five_restarts(kind, tmp_path):
    """The skills write without a pause, so each crash falls in the midst of commits."""
    streams, restarts, agent = 50, 5, tmp_path / "counter_agent.py"
    agent.write_text(COUNTER)
    with ThreadPoolExecutor(streams) as pool, deploy(kind, tmp_path, agent=agent) as lab:
        heard = [[] for _ in range(streams)]

        def listen(number):
            for event in Caller(lab.urls[number % 2]).stream("Count."):
                heard[number].append(event)

        def wait_until_every_stream_moves():
            wanted = [len(events) + 4 for events in heard]
            eventually(lambda: all(map(operator.ge, map(len, heard), wanted)))

        lab.postgresql.fsync = "on"  # From the first restart on, a commit takes its real time.
        listeners = [pool.submit(listen, number) for number in range(streams)]
        for _ in range(restarts):
            wait_until_every_stream_moves()
            restart(lab.postgresql)
        wait_until_every_stream_moves()
        (tmp_path / "enough").touch()
        for listener in listeners:
            listener.result(timeout=60)

        streamed = {each[0]["id"]: (state(each[-1]), "".join(map(text, each))) for each in heard}
        stored = {task["id"]: (state(task), text(task)) for task in every_task(Caller(lab.urls[0]))}
        counts = {task_id: int((tmp_path / task_id).read_text()) for task_id in streamed}
        whole = {
            task_id: ("completed", "".join(f"{number} " for number in range(count)))
            for task_id, count in counts.items()
        }
        print(kind, len(stored), "tasks,", sum(counts.values()), "chunks")
        assert len(whole) == streams
        assert streamed == stored == whole
        assert "Traceback" not in lab.log
