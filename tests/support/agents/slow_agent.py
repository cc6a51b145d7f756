"""Takes its time, and then needs a thread, as a skill that calls other agents does."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flask_a2a import Agent

app = Agent(__name__, "Slow Agent")


@app.skill
def slow(turn):
    """Sleeps for some seconds, or until there is a file named wake."""
    with Path("runs.txt").open("a") as runs:
        runs.write(f"{turn.task_id}\n")
    give_up_at = time.monotonic() + float(turn.text)
    while time.monotonic() < give_up_at and not Path("wake").exists():
        time.sleep(0.02)
    with ThreadPoolExecutor() as pool:
        return pool.submit(str, "awake").result()
