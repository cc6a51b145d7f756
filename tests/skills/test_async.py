"""`async def` skills, and async generators."""

import asyncio
import re
import runpy
import sqlite3
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from flask import current_app

from flask_a2a import Failed, InputRequired, Turn
from flask_a2a.llm import Model
from flask_a2a.testing import connect
from support.deployments import deploy
from support.gunicorn import workers_of
from support.servers import LAB, Process, answers, eventually, free_port
from support.wire import Caller, LocalCaller, state, text

AGENT = LAB.with_name("async_agent.py")


@pytest.fixture
def app(make_agent):
    return make_agent()


def test_a_new_task_sees_the_memory_of_the_waiting_task_before_it(app):
    @app.skill
    async def keep(turn: Turn, word: str):
        if word == "show":
            return turn.waiting_memory
        turn.memory["word"] = word
        raise InputRequired("More?")

    app.skill(id="other")(lambda turn: turn.waiting_memory)
    with connect(app) as agent:

        def shown_after(task, skill="keep"):
            return agent.send("show", skill=skill, context_id=task.context_id).data

        assert shown_after(agent.send("a")) == {"word": "a"}
        assert shown_after(agent.cancel(agent.send("a"))) == {}
        assert shown_after(agent.send("a"), skill="other") == {}


def test_an_async_skill_follows_the_same_table_as_a_plain_one(app):
    @app.skill
    async def act(turn):
        await asyncio.sleep(0)
        if turn.text == "ask":
            turn.memory["asked"] = turn.context_memory["asked"] = True
            raise InputRequired("What?")
        if turn.text == "fail":
            raise Failed("No.")
        said = [message.text for message in turn.history]
        return current_app.name, {"kept": [turn.memory, turn.context_memory], "said": said}

    with connect(app) as agent:
        done = agent.send("this", task=agent.send("ask"))
        assert done.text == app.name
        assert done.data == {"kept": [{"asked": True}] * 2, "said": ["ask", "What?"]}
        assert agent.send("fail").message == "No."


def test_an_async_generator_streams_with_its_progress_in_order(app):
    @app.skill
    async def count(upto: int, turn: Turn):
        for number in range(upto):
            turn.progress(f"p{number}")
            yield str(number)
        yield {"n": upto}
        raise Failed("Enough.")

    with connect(app) as agent:
        updates = list(agent.stream("2"))
    steps = [update.text or update.message for update in updates]
    assert list(filter(None, steps)) == ["p0", "0", "p1", "1", "Enough."]
    assert len(updates[-1].task.artifacts) == 2


@pytest.mark.parametrize("error", [KeyError, SystemExit, asyncio.CancelledError])
def test_a_crash_fails_its_task_and_spares_the_loop(app, error):
    @app.skill
    async def stumble(turn):
        if turn.text == "crash":
            raise error
        return "fine"

    with connect(app) as agent:
        with pytest.raises(error):
            agent.send("crash")
        assert agent.send("next").text == "fine"


@pytest.mark.parametrize("ended_by", ["cancel", "timeout"])
def test_an_end_raises_cancelled_error_at_the_await(make_agent, ended_by):
    app, seen = make_agent(task_timeout=0.3 if ended_by == "timeout" else 60), []

    @app.skill
    async def patient(turn):
        try:
            seen.append("started")
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            turn.progress("Cleaning up")
            await asyncio.sleep(0.01)
            seen.append(turn.canceled)
            raise

    with connect(app) as agent:
        task = agent.send("hi", wait=False)
        eventually(lambda: seen)
        if ended_by == "cancel":
            agent.cancel(task)
        eventually(lambda: seen == ["started", True])
        assert agent.get(task).state == {"cancel": "canceled", "timeout": "failed"}[ended_by]


@pytest.mark.parametrize("call", ["sleep", "model"])
def test_a_call_that_would_block_the_loop_says_how_to_await_it(app, call):
    model = Model(base_url=f"http://127.0.0.1:{free_port()}/v1")

    @app.skill
    async def blocking(turn):
        return turn.sleep(1) if call == "sleep" else "".join(model.stream(turn, "Say", "hi"))

    with connect(app) as agent, pytest.raises(TypeError, match=r"await asyncio\.to_thread"):
        agent.send("hi")


def test_closing_cancels_every_async_skill_and_leaves_no_thread(app):
    before, seen = set(threading.enumerate()), []

    @app.skill
    async def patient(turn):
        try:
            seen.append("started")
            await asyncio.sleep(600)
        finally:
            seen.append("cleaned")

    with connect(app) as agent:
        for _ in range(5):
            agent.send("hi", wait=False)
        eventually(lambda: len(seen) == 5)
    eventually(lambda: seen.count("cleaned") == 5)
    ours = lambda: [each for each in set(threading.enumerate()) - before if "a2a" in each.name]  # noqa: E731
    eventually(lambda: not ours())


def test_a_slow_store_does_not_hold_up_the_loop(app, monkeypatch):
    monkeypatch.setattr("flask_a2a.durable.sqlite.BUSY_SECONDS", 60)  # No write gives up.
    caller, ticks, is_locked = LocalCaller(app), [], threading.Event()

    @app.skill
    async def tick(turn):
        await asyncio.to_thread(is_locked.wait, 30)
        for _ in range(40):
            turn.progress("Tick")
            ticks.append((turn.history, turn.context_memory, turn.canceled))
            await asyncio.sleep(0.002)
        return "done"

    task_id = caller.start("hi")
    eventually(lambda: state(caller.get(task_id)) == "working")
    with closing(sqlite3.connect("a2a-tasks.db", 30, isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        is_locked.set()
        eventually(lambda: len(ticks) == 40)
    eventually(lambda: text(caller.get(task_id)) == "done")


@pytest.mark.external
@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc")
def test_a_thousand_waiting_tasks_take_under_100_megabytes(serve):
    server = serve(AGENT, A2A_MAX_CONCURRENT_TASKS=1000)
    caller, [worker] = Caller(server.url), workers_of(server)

    def megabytes():
        status = Path(f"/proc/{worker}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000

    first = caller.start("cleaned", skill="wait")
    eventually(lambda: text(caller.get(first)) == "A")
    before = megabytes()
    last = [caller.start("cleaned", skill="wait") for _ in range(999)][-1]
    eventually(lambda: text(caller.get(last)) == "A")
    assert caller.call("ListTasks", {"status": "TASK_STATE_WORKING"})["totalSize"] == 1000
    print(f"{megabytes() - before:.0f} MB")
    assert megabytes() - before < 100


def test_as_many_skills_as_there_are_tasks_can_wait_on_threads(app):
    everyone = threading.Barrier(50)

    @app.skill
    async def meet(turn):
        await asyncio.to_thread(everyone.wait, 20)
        return "met"

    with connect(app) as agent, ThreadPoolExecutor(50) as pool:
        assert {task.text for task in pool.map(agent.send, ["hi"] * 50)} == {"met"}


def test_a_turn_that_does_not_use_its_conversation_does_not_read_it(app, monkeypatch):
    @app.skill
    async def brief(turn):
        return str(len(turn.history)) if turn.text == "count" else "ok"

    def send(words):
        return text(LocalCaller(app).send(words, context="c"))

    database, reads = app.mount.tasks.store.database, []
    query = database.query
    monkeypatch.setattr(
        database, "query", lambda sql, *values: reads.append(sql) or query(sql, *values)
    )
    assert [send("hi") for _ in range(20)] == ["ok"] * 20
    assert [sql for sql in reads if "context_id = ?" in sql] == []
    assert send("count") == "40"


class KeepsAlive(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.path)))
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream(monkeypatch):
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 100)
    with ThreadingHTTPServer(("127.0.0.1", 0), KeepsAlive) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def test_an_async_client_outlives_its_task_and_a_plain_skill_may_run_its_own_loop(upstream):
    with connect(runpy.run_path(str(AGENT))["app"]) as agent:
        assert [agent.send(upstream + path).text for path in ("/a", "/b")] == ["/a", "/b"]
        assert agent.send("hi", skill="own_loop").text == "ran"


GUNICORN = (
    f"gunicorn --no-control-socket --threads 60 --pythonpath {AGENT.parent} -b 127.0.0.1:PORT"
)
COMMANDS = {
    "gunicorn": f"{GUNICORN} async_agent:app",
    "preload": f"{GUNICORN} --preload async_agent:app",
    "flask": f"flask --app {AGENT} run --port PORT",
}


@pytest.fixture(params=["sqlite", "gevent", "celery", *COMMANDS])
def served(request, tmp_path):
    if request.param not in COMMANDS:
        with deploy(request.param, tmp_path, servers=1, workers=1, agent=AGENT) as lab:
            yield Caller(lab.urls[0])
            assert "Traceback" not in lab.log
        return
    port = free_port()
    words = COMMANDS[request.param].replace("PORT", str(port)).split()
    with Process(tmp_path, [sys.executable, "-m", *words]) as server:
        server.wait_until(lambda: answers(f"http://127.0.0.1:{port}"))
        yield Caller(f"http://127.0.0.1:{port}")
        assert "Traceback" not in server.log


@pytest.mark.external
def test_one_async_client_serves_every_task_under_each_way_of_serving(served, upstream, tmp_path):
    def fetch(number):
        return text(served.send(f"{upstream}/{number}"))

    assert [fetch(number) for number in range(200)] == [f"/{number}" for number in range(200)]
    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(fetch, range(50))) == [f"/{number}" for number in range(50)]
    assert text(served.send("hi", skill="own_loop")) == "ran"

    def remember_twice(context):
        return [text(served.send("hi", skill="remember", context=context)) for _ in range(2)]

    with ThreadPoolExecutor(10) as pool:
        contexts = [str(uuid.uuid4()) for _ in range(10)]
        assert list(pool.map(remember_twice, contexts)) == [["0", "2"]] * 10

    waiting = served.start("cleaned", skill="wait")
    eventually(lambda: text(served.get(waiting)) == "A")
    assert state(served.cancel(waiting)) == "canceled"
    eventually((tmp_path / "cleaned").exists)
