"""Many token streams at once, on our server and on the official SDK."""

import asyncio
import json
import time
from bisect import bisect_left
from contextlib import ExitStack
from itertools import accumulate
from statistics import median, quantiles

from bench import load
from bench.contenders import WORKLOAD, on_uvicorn, ours
from support.wire import state, text, unwrap

STREAMS = 30
TOKENS = 200
ROUNDS = 3
# Real streams are not in step, so their starts are spread over the 20 ms between two tokens.
SECONDS_BETWEEN_STARTS = 0.007
SDK = "a2a-sdk, memory"


async def listen_later(url, seconds, count):
    await asyncio.sleep(seconds)
    return await load.listen(url, "talk", count)


def listen_to_all(server, count):
    async def together():
        starts = (number * SECONDS_BETWEEN_STARTS for number in range(STREAMS))
        streams = asyncio.gather(*(listen_later(server.url, start, count) for start in starts))
        return await asyncio.wait_for(streams, load.LONGEST_ROUND_SECONDS)

    return asyncio.run(together())


def delays_ms(server, stream):
    """Checks a stream, and gives the time from each token's yield until its last letter came."""
    arrived_at = [moment for moment, _ in stream]
    events = [unwrap(json.loads(data)["result"]) for _, data in stream]
    words = [f"w{number} " for number in range(TOKENS)]
    assert ("".join(map(text, events)), state(events[-1])) == ("".join(words), "completed")

    # A server may join tokens, so each is found by its place in the text.
    event_ends = list(accumulate(len(text(event)) for event in events))
    arrivals = [arrived_at[bisect_left(event_ends, end)] for end in accumulate(map(len, words))]
    yields = json.loads((server.folder / f"{events[0]['id']}.json").read_text())
    return [(arrived - yielded) * 1000 for arrived, yielded in zip(arrivals, yields, strict=True)]


def one_round(server):
    cpu, started = load.cpu_seconds(server), time.perf_counter()
    streams = listen_to_all(server, TOKENS)
    seconds, cpu = time.perf_counter() - started, load.cpu_seconds(server) - cpu
    by_stream = [delays_ms(server, stream) for stream in streams]
    delays = [delay for stream in by_stream for delay in stream]
    return {
        "cpu": cpu * 1000 / len(delays),
        "rate": len(delays) / seconds,
        "delay": median(delays),
        "p99": quantiles(delays, n=100)[98],
        "first": median(stream[0] for stream in by_stream),
    }


def tokens():
    contenders = [
        ours("flask-a2a", WORKLOAD, ask=load.one_token),
        ours("flask-a2a, gevent", WORKLOAD, "--gevent", ask=load.one_token),
        on_uvicorn(SDK, "sdk_workload", ask=load.one_token),
    ]
    with ExitStack() as stack:
        servers = {each.name: stack.enter_context(each.running()) for each in contenders}
        for server in servers.values():
            listen_to_all(server, 10)  # Warms it up.
        rounds = {name: [] for name in servers}
        for _ in range(ROUNDS):
            for name, server in servers.items():
                rounds[name].append(one_round(server))

    medians = {name: load.medians(figures) for name, figures in rounds.items()}
    print("| Server | CPU for a token, ms | SDK / this | Tokens a second ", end="")
    print("| Delay, ms | p99, ms | First token, ms |\n|---|--:|--:|--:|--:|--:|--:|")
    for name, figures in medians.items():
        row = "| {name} | {cpu:.3f} | {ratio:.1f} | {rate:.0f} "
        row += "| {delay:.1f} | {p99:.1f} | {first:.1f} |"
        print(row.format(name=name, ratio=medians[SDK]["cpu"] / figures["cpu"], **figures))
