"""A light HTTP client, so that most of two cores is left to the server. Every reply is checked."""

import asyncio
import json
import os
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from support.wire import Caller, result_of, state, text, unwrap

CONNECTIONS = 16
LONGEST_ROUND_SECONDS = 300
MOST_POLLS = 1000


class Connection:
    @classmethod
    async def open(cls, url):
        self = cls()
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        return self

    async def post(self, method, params):
        """Sends a call, and returns the reply's headers."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        self.writer.write(
            b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nA2A-Version: 1.0\r\n"
            b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        assert head.startswith(b"http/1.1 200"), head
        return head

    async def call(self, method, params):
        head = await self.post(method, params)
        length = int(head.split(b"content-length:")[1].split()[0])
        return unwrap(json.loads(await self.reader.readexactly(length))["result"])

    async def stream(self, method, params):
        """Each event's time of arrival and its JSON, left unparsed so as not to delay the next."""
        assert b"transfer-encoding: chunked" in await self.post(method, params)
        events, unfinished = [], b""
        while size := int(await self.reader.readline(), 16):
            chunk = (await self.reader.readexactly(size + 2)).removesuffix(b"\r\n")
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            events += [(time.monotonic(), line[5:]) for line in lines if line.startswith(b"data:")]
        await self.reader.readline()
        return events

    def close(self):
        self.writer.close()


async def echo(connection, number):
    task = await connection.call("SendMessage", Caller("").params(f"hello {number}"))
    assert (state(task), text(task)) == ("completed", f"Echo: hello {number}"), task


async def echo_by_polling(connection, number):
    """fasta2a answers a send at once, so its answer costs the gets that follow too."""
    message = {"messageId": str(number), "role": "user", "parts": [{"text": f"hello {number}"}]}
    task = await connection.call("message/send", {"message": message})
    for _ in range(MOST_POLLS):
        if state(task) == "completed":
            break
        task = await connection.call("tasks/get", {"id": task["id"]})
    assert text(task) == f"Echo: hello {number}", task


async def one_token(connection, _):
    assert text(await connection.call("SendMessage", Caller("").params("1", "talk"))) == "w0 "


async def listen(url, skill, count):
    """The whole stream of a skill that is asked for `count` of whatever it makes."""
    with closing(await Connection.open(url)) as connection:
        return await connection.stream("SendStreamingMessage", Caller("").params(str(count), skill))


def run_to_end(server, skill, count):
    """Gives the task's id. This streams, since a send's reply would be a first get of the task."""
    events = asyncio.run(asyncio.wait_for(listen(server.url, skill, count), LONGEST_ROUND_SECONDS))
    first, last = (unwrap(json.loads(data)["result"]) for _, data in (events[0], events[-1]))
    assert state(last) == "completed", last
    return first["id"]


def timed_calls(server, method, params, count):
    """The results of `count` calls in a row, and each one's milliseconds until its last byte."""
    caller, results, times = Caller(server.url, headers={"A2A-Version": "1.0"}), [], []
    for _ in range(count):
        started = time.perf_counter()
        reply = caller.post(method, params)
        times.append((time.perf_counter() - started) * 1000)
        results.append(result_of(reply.json()))
    return results, times


def drive(url, ask, count, connections=CONNECTIONS):
    """Makes `count` calls of `ask`, and returns the seconds that each took."""
    numbers, seconds = iter(range(count)), []

    async def one_connection():
        connection = await Connection.open(url)
        try:
            for number in numbers:
                started = time.perf_counter()
                await ask(connection, number)
                seconds.append(time.perf_counter() - started)
        finally:
            connection.close()

    async def all_connections():
        together = asyncio.gather(*(one_connection() for _ in range(connections)))
        await asyncio.wait_for(together, LONGEST_ROUND_SECONDS)

    asyncio.run(all_connections())
    return seconds


def medians(rounds):
    """The median of each figure, from a dict of figures for each round."""
    return {name: median(figures[name] for figures in rounds) for name in rounds[0]}


def _processes(server):
    """The /proc folder and the stat fields of each process in a server's group."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            fields = (folder / "stat").read_text().rpartition(")")[2].split()
            if int(fields[2]) == server.process.pid:
                yield folder, fields


def cpu_seconds(server):
    ticks = sum(int(fields[11]) + int(fields[12]) for _, fields in _processes(server))
    return ticks / os.sysconf("SC_CLK_TCK")


def megabytes(server):
    """Proportional set size, which counts once the pages that gunicorn's processes share."""
    reports = ((folder / "smaps_rollup").read_text() for folder, _ in _processes(server))
    return sum(int(report.split("Pss:")[1].split()[0]) for report in reports) / 1024


def worker_megabytes(server):
    """The most that our one worker has had resident, and what it has now."""
    [worker] = [
        folder for folder, _ in _processes(server) if int(folder.name) != server.process.pid
    ]
    status = (worker / "status").read_text()
    return [int(status.split(name)[1].split()[0]) / 1024 for name in ("VmHWM:", "VmRSS:")]


def cpu_ms_each(server, ask, count, **options):
    before = cpu_seconds(server)
    drive(server.url, ask, count, **options)
    return (cpu_seconds(server) - before) * 1000 / count
