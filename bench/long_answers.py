"""A get of an answer that came in many chunks, beside the same answer returned whole."""

from statistics import median

from bench import load
from bench.contenders import WORKLOAD, on_uvicorn, ours
from support.wire import text

LATER_GETS = 3


def gets_ms(server, skill, count):
    """The time of the first get of a finished task, and the median of the next few."""
    task_id = load.run_to_end(server, skill, count)
    tasks, times = load.timed_calls(server, "GetTask", {"id": task_id}, 1 + LATER_GETS)
    assert set(map(text, tasks)) == {"".join(f"{number % 10} " for number in range(count))}
    return times[0], median(times[1:])


def long_answers():
    mine = ours("flask-a2a", WORKLOAD, ask=load.one_token)
    sdk = on_uvicorn("a2a-sdk, memory", "sdk_workload", ask=load.one_token)
    print("| A get of | Server | First, ms | Later, ms | Returned whole, ms |")
    print("|---|---|--:|--:|--:|")
    # The SDK's time to stream an answer grows with its square, so 20,000 chunks would take minutes.
    for contender, count in (sdk, 2000), (mine, 2000), (mine, 20_000), (mine, 200_000):
        with contender.running() as server:
            _, whole = gets_ms(server, "whole", count)
            first, later = gets_ms(server, "chunks", count)
        answer = f"{count * 2 // 1000} KB in {count:,} chunks"
        print(f"| {answer} | {contender.name} | {first:.1f} | {later:.1f} | {whole:.1f} |")
