"""The skills that the bench measures. peers/sdk_workload.py has the SDK's twins of some."""

import json
import time
import zlib
from pathlib import Path

from flask_a2a import Agent

app = Agent(__name__, "Workload Agent")


@app.skill
def talk(turn):
    """Yields 50 tokens a second, and leaves the time of each yield in a file."""
    yielded_at = []
    for number in range(int(turn.text)):
        yielded_at.append(time.monotonic())
        yield f"w{number} "
        time.sleep(0.02)
    Path(f"{turn.task_id}.json").write_text(json.dumps(yielded_at))


@app.skill
def chunks(turn):
    for number in range(int(turn.text)):
        yield f"{number % 10} "


@app.skill
def whole(turn):
    return "".join(chunks(turn))


@app.skill
def report(turn):
    for number in range(int(turn.text)):
        turn.progress(f"Step {number}")
    return "Done"


@app.skill
def steps(turn):
    return str(sum(turn.step(f"step {number}", abs, -1) for number in range(int(turn.text))))


@app.skill(input_modes=["*/*"])
def checksum(turn):
    return str(zlib.crc32(turn.files[0].content))
