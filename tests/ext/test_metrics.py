"""Monitoring adds up, whichever process is asked."""

import re

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from support.deployments import CELERY, STORES, deploy
from support.servers import eventually
from support.wire import Caller, text


def samples(url):
    families = text_string_to_metric_families(requests.get(f"{url}/metrics").text)
    return {
        (each.name, each.labels.get("state") or each.labels.get("le")): each.value
        for family in families
        for each in family.samples
        if each.labels["agent"] == "Lab Agent" and each.value
    }


@pytest.mark.parametrize("kind", [*STORES, CELERY])
def test_every_process_reports_the_whole_and_each_task_has_one_log_line(kind, tmp_path):
    with deploy(kind, tmp_path) as lab:
        one, other = map(Caller, lab.urls)
        ended = [caller.send("private words") for caller in (one, other, one)]
        ended += [one.send("fail", skill="end"), other.send("1.1", skill="blocking")]
        ended += [other.cancel(one.send("Hello", skill="greet")["id"])]
        one.send("Hello", skill="greet")
        running = other.start("never", skill="gated")
        eventually(lambda: text(one.get(running)) == "A")

        seen = samples(one.url)
        assert seen == samples(other.url)
        assert {key: value for key, value in seen.items() if "duration" not in key[0]} == {
            ("a2a_tasks_total", "completed"): 4,
            ("a2a_tasks_total", "failed"): 1,
            ("a2a_tasks_total", "canceled"): 1,
            ("a2a_tasks_open", "working"): 1,
            ("a2a_tasks_open", "input-required"): 1,
        }
        assert seen["a2a_task_duration_seconds_count", None] == 6
        assert seen["a2a_task_duration_seconds_bucket", "60.0"] == 6
        assert 0 < seen["a2a_task_duration_seconds_bucket", "1.0"] < 6
        assert seen["a2a_task_duration_seconds_sum", None] > 1.1

        logged = re.findall(r"task=(\S+) agent='Lab Agent' .* state=\w+ seconds=", lab.log)
        assert sorted(logged) == sorted(task["id"] for task in ended)
        assert "private words" not in lab.log
