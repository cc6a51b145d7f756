"""2,000 tasks, while processes are killed and PostgreSQL and Redis crash and restart."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from support.deployments import CELERY, POSTGRESQL, deploy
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
