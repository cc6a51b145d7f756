"""Prometheus metrics. They are read from the store, so every worker and node gives the same."""

from collections.abc import Iterator

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ..protocol.model import FINAL, State
from .store import DURATION_BUCKETS, Store


class TaskMetrics:
    def __init__(self, store: Store) -> None:
        self.store = store

    def collect(self) -> Iterator[Metric]:
        agent, labels = self.store.agent, ["agent", "state"]
        sql = "SELECT state, within, tasks, seconds FROM outcomes WHERE agent = ?"
        outcomes = self.store.database.query(sql, agent)

        finished = CounterMetricFamily("a2a_tasks", "Tasks that have ended.", labels=labels)
        unfinished = GaugeMetricFamily("a2a_tasks_open", "Tasks not yet ended.", labels=labels)
        for state in State:
            if state in FINAL:
                count = sum(tasks for ended_as, _, tasks, _ in outcomes if ended_as == state)
                finished.add_metric([agent, state.value], count)
            elif state is not State.UNSPECIFIED:
                unfinished.add_metric(
                    [agent, state.value], self.store.count("state = ?", state.value)
                )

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
        yield from (finished, unfinished, duration)
