"""A light HTTP client, so that most of two cores is left to the server. Every reply is checked."""

import asyncio
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from support.wire import Caller, state, text, unwrap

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
            connection.writer.close()

    async def all_connections():
        together = asyncio.gather(*(one_connection() for _ in range(connections)))
        await asyncio.wait_for(together, LONGEST_ROUND_SECONDS)

    asyncio.run(all_connections())
    return seconds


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


def cpu_ms_each(server, ask, count, **options):
    before = cpu_seconds(server)
    drive(server.url, ask, count, **options)
    return (cpu_seconds(server) - before) * 1000 / count
