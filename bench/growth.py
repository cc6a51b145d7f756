"""How our costs grow with streams, chunks and steps, and what waiting costs."""

import asyncio
import resource
import time
from statistics import median

from bench import load
from bench.contenders import WORKLOAD, serving
from support.servers import LAB
from support.wire import Caller, state, text


def memory_of_streams(*arguments, count=1000, **options):
    """The megabytes that open streams add, and the seconds of a send while they are open."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    async def repeat(connection, number):
        assert text(await connection.call("SendMessage", Caller("").params("hi"))) == "hi"

    async def hold_open(server, task_ids):
        connections = [await load.Connection.open(server.url) for _ in task_ids]
        for connection, task_id in zip(connections, task_ids, strict=True):
            await connection.post("SubscribeToTask", {"id": task_id})
            await connection.reader.readuntil(b"TASK_STATE_INPUT_REQUIRED")
        seconds = await asyncio.to_thread(load.drive, server.url, repeat, 300, connections=1)
        memory = load.megabytes(server)
        for connection in connections:
            await connection.reader.readuntil(b": waiting")
            connection.close()
        return memory, median(seconds)

    with serving(*arguments, **options) as [server]:
        task_ids = [Caller(server.url).send("Hello", skill="greet")["id"] for _ in range(count)]
        before = load.megabytes(server)
        memory, seconds = asyncio.run(asyncio.wait_for(hold_open(server, task_ids), 120))
    return memory - before, seconds


def streams():
    memory, seconds = memory_of_streams(LAB)
    print(f"| Memory added by 1,000 open streams | {memory:.0f} MB |")
    print(f"| A send while they are open | {seconds * 1000:.1f} ms |")


def chunks():
    def cpu_of(server, count, repeats):
        before = load.cpu_seconds(server)
        for _ in range(repeats):
            streamed = "".join(map(text, Caller(server.url).stream("x" * count, skill="spell")))
            assert streamed == "x" * count
        return (load.cpu_seconds(server) - before) * 1000 / repeats

    with serving(LAB) as [server]:
        rounds = [(cpu_of(server, 1000, 10), cpu_of(server, 10_000, 1)) for _ in range(3)]
    few, many = map(median, zip(*rounds, strict=True))
    print(
        f"| CPU for 1,000 and 10,000 chunks | {few:.0f} and {many:.0f} ms: {many / few:.1f} times |"
    )


def steps():
    def cost_of(server, count):
        """For each of 3,000 steps: the CPU and the time, less those of tasks with no step."""

        def measure(steps_in_each):
            cpu, began = load.cpu_seconds(server), time.perf_counter()
            for _ in range(3000 // count):
                task = Caller(server.url).send(str(steps_in_each), skill="steps")
                assert text(task) == str(steps_in_each)
            return load.cpu_seconds(server) - cpu, time.perf_counter() - began

        return [(some - none) / 3 for some, none in zip(measure(count), measure(0), strict=True)]

    with serving(WORKLOAD) as [server]:
        rounds = [[*cost_of(server, 10), *cost_of(server, 1000)] for _ in range(5)]
    cpu_few, time_few, cpu_many, time_many = map(median, zip(*rounds, strict=True))
    for what, few, many in (("CPU", cpu_few, cpu_many), ("Time", time_few, time_many)):
        figures = f"{few:.2f} and {many:.2f} ms: {many / few:.1f} times"
        print(f"| {what} for a step, in tasks of 10 and 1,000 steps | {figures} |")


def across_processes(**environment):
    """Times from sending a cancel to one process until its event comes out of the other."""
    seconds = []
    with serving(LAB, copies=2, **environment) as [here, there]:
        for number in range(40):
            events = Caller(here.url).stream("never", skill="gated")
            task_id = next(events)["id"]
            next(event for event in events if text(event) == "A")
            time.sleep(0.02 + number * 0.0005)  # Lands at every point of the polling cycle.
            started = time.perf_counter()
            Caller(there.url).cancel(task_id)
            assert state(next(events)) == "canceled"
            seconds.append(time.perf_counter() - started)
    print(f"| A cancel reaches another process's stream | {median(seconds) * 1000:.0f} ms |")


def idle(seconds=20):
    with serving() as [server]:
        before = load.cpu_seconds(server)
        time.sleep(seconds)
        share = (load.cpu_seconds(server) - before) / seconds
    print(f"| One idle worker with every bundled agent | {share:.2%} of a core |")


def growth():
    print("| Measure | Result |\n|---|---|")
    for measure in (streams, chunks, steps, across_processes, idle):
        measure()
