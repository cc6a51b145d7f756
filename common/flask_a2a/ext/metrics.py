"""Prometheus metrics. Those of tasks are read from the store, so every process gives the same."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flask import Response

from ..core.model import TERMINAL, State
from ..durable import queries
from ..durable.appends import DURATION_BUCKETS
from ..durable.tasks import DurableTasks
from ..web.mount import Mount

if TYPE_CHECKING:
    from prometheus_client import Metric


def install(mount: Mount) -> None:
    mount.routes.add("GET", "/metrics", metrics)


def metrics(mount: Mount) -> Response:
    from prometheus_client import generate_latest  # On first use, to keep start-up quick.

    text = generate_latest(TaskMetrics(mount.tasks))
    return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")


class TaskMetrics:
    def __init__(self, tasks: DurableTasks) -> None:
        self._tasks = tasks

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import (
            CounterMetricFamily,
            GaugeMetricFamily,
            HistogramMetricFamily,
        )

        store = self._tasks.store
        agent, labels, outcomes = store.agent, ["agent", "state"], queries.outcomes(store)

        finished = CounterMetricFamily("a2a_tasks", "Tasks that have ended.", labels=labels)
        unfinished = GaugeMetricFamily("a2a_tasks_open", "Tasks not yet ended.", labels=labels)
        for state in State:
            if state in TERMINAL:
                count = sum(tasks for ended_as, _, tasks, _ in outcomes if ended_as == state)
                finished.add_metric([agent, state.value], count)
            elif state is not State.UNSPECIFIED:
                unfinished.add_metric([agent, state.value], queries.count_in(store, state))

        duration = HistogramMetricFamily(
            "a2a_task_duration_seconds", "From a task's first message to its end.", labels=["agent"]
        )
        buckets = [
            (
                str(limit).replace("inf", "+Inf"),
                sum(tasks for _, within, tasks, _ in outcomes if within <= limit),
            )
            for limit in DURATION_BUCKETS
        ]
        duration.add_metric([agent], buckets, sum(seconds for *_, seconds in outcomes))

        stuck = GaugeMetricFamily(
            "a2a_stuck_threads",
            "Skills that outlast their task, in this process.",
            labels=["agent"],
        )
        stuck.add_metric([agent], len(self._tasks.runner.stuck))
        yield from (finished, unfinished, duration, stuck)
