"""Takes its time, and then needs a thread, as a skill that calls other agents does."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flask_a2a import Agent

app = Agent(__name__, "Slow Agent")


@app.skill
def slow(turn):
    with Path("runs.txt").open("a") as runs:
        runs.write(f"{turn.task_id}\n")
    time.sleep(float(turn.text))
    with ThreadPoolExecutor() as pool:
        return pool.submit(str, "awake").result()
