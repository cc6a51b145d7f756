"""How the cost of a call grows with what the store holds."""

from statistics import median

from bench import load
from bench.contenders import WORKLOAD, serving
from bench.filling import store_echoes
from flask_a2a.core.model import State
from support.wire import Caller, text

PAGE = 50
LISTS = 11


def list_ms(server, total, **params):
    """The median time of the first page, in a list of `total` tasks."""
    pages, times = load.timed_calls(server, "ListTasks", params, LISTS)
    for page in pages:
        assert (page["totalSize"], len(page["tasks"])) == (total, min(total, PAGE))
    return median(times)


def costs_with(server, count, task_id):
    """Fills the store up to `count` tasks, and gives the milliseconds for each kind of call."""

    async def get(connection, _):
        assert text(await connection.call("GetTask", {"id": task_id})) == "Echo: first"

    async def first_page(connection, _):
        assert len((await connection.call("ListTasks", {}))["tasks"]) == PAGE

    store_echoes(server, count - Caller(server.url).call("ListTasks", {})["totalSize"])
    return {
        "A list by a common state": list_ms(server, count - PAGE, status="TASK_STATE_COMPLETED"),
        "A list by a rare state": list_ms(server, PAGE, status="TASK_STATE_FAILED"),
        "CPU for a get": load.cpu_ms_each(server, get, 2000),
        "CPU for a list": load.cpu_ms_each(server, first_page, 200),
        "CPU for a send": load.cpu_ms_each(server, load.echo, 2000),
    }


def print_growth(label, small, large):
    print(f"| {label} | {small:.2f} and {large:.2f} ms: {large / small:.1f} times |")


def stored_tasks():
    with serving("echo") as [server]:
        task_id = Caller(server.url).send("first")["id"]
        # The rare ones are the oldest, so that a search from the newest comes to them last.
        store_echoes(server, PAGE, State.FAILED)
        small = costs_with(server, 10_000, task_id)
        before = load.megabytes(server)
        load.drive(server.url, load.echo, 20_000)
        grown = load.megabytes(server) - before
        large = costs_with(server, 100_000, task_id)
    for name in small:
        print_growth(f"{name}, with 10,000 and 100,000 tasks stored", small[name], large[name])
    print(f"| Memory added over 20,000 tasks | {grown:.1f} MB |")


def progress_lines():
    times = []
    for lines in 2000, 20_000:
        with serving(WORKLOAD) as [server]:
            load.run_to_end(server, "report", lines)
            times.append(list_ms(server, 1))
    print_growth("A list that holds a task with 2,000 and 20,000 progress lines", *times)


def full_store():
    print("| Measure | Result |\n|---|---|")
    stored_tasks()
    progress_lines()
