"""The memory that large files and long texts take. Each kind has a fresh server."""

import base64
import random
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, wait

import requests

from bench import load
from bench.contenders import WORKLOAD, serving
from support.wire import Caller, result_of, state, text, unwrap


def print_memory(label, server, slowest_health=None):
    peak, resident = load.worker_megabytes(server)
    health = "" if slowest_health is None else f"{slowest_health:.2f}"
    print(f"| {label} | {peak:.0f} | {resident:.0f} | {health} |")


def files():
    content = random.Random(0).randbytes(12_000_000)
    parts = [{"raw": base64.b64encode(content).decode(), "filename": "noise.bin"}]

    def send_file(server):
        assert text(Caller(server.url).send(parts, skill="checksum")) == str(zlib.crc32(content))

    with serving(WORKLOAD) as [server]:
        for count in range(1, 41):
            send_file(server)
            if count in (10, 20, 40):
                print_memory(f"{count} files of 12 MB, one after another", server)
    with serving(WORKLOAD) as [server], ThreadPoolExecutor(10) as senders:
        list(senders.map(send_file, [server] * 10))
        print_memory("10 such files at once", server)


def answer_to_long_text(label, agent, content):
    """Asks for /health while the agent works, prints the row, and gives the answer's text."""
    with serving(agent) as [server], ThreadPoolExecutor(1) as sender:
        # The reply is parsed afterwards, since that would hold up this process's own clock.
        reply = sender.submit(Caller(server.url).post, "send", Caller("").params(content))
        seconds = []
        while wait([reply], timeout=0.05).not_done:
            started = time.perf_counter()
            requests.get(f"{server.url}/health", timeout=60).raise_for_status()
            seconds.append(time.perf_counter() - started)
        task = unwrap(result_of(reply.result().json()))
        assert state(task) == "completed", task["status"]
        print_memory(label, server, max(seconds))
    return text(task)


def math():
    count = 2_500_000  # At the agent's limit of 5,000,000 characters.
    answer = answer_to_long_text("math on 5 MB of `1 1 1…`", "math", "1 " * count)
    assert answer.endswith(f"The sum is: {count}"), answer[-200:]


def table():
    rows = "Date,Item,Amount\n" + '2026-03-01,"Tea, green",12.50\n' * 166_000
    answer = answer_to_long_text("table on 5 MB of CSV", "table", rows)
    assert answer.startswith("The sum is: 2075000\n"), answer


def summarizer():
    chance = random.Random(0)
    words = ["".join(chance.choices("aeioubdklmnrst", k=6)) for _ in range(20_000)]
    sentences = [" ".join(chance.choices(words, k=9)).capitalize() + "." for _ in range(250_000)]
    summary = answer_to_long_text("The summarizer on 16 MB", "summarizer", " ".join(sentences))
    assert summary.splitlines()[0] in sentences, summary


def large_inputs():
    print("| The worker, after | Peak, MB | Resident, MB | Slowest `/health`, s |")
    print("|---|--:|--:|--:|")
    files()
    math()
    table()
    summarizer()
