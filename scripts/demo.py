"""Starts the agents on a free port, drives each with its client, and stops them."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flask_a2a import Unreachable, discover
from flask_a2a.llm import Model

CLIENTS = Path(__file__).resolve().parent.parent / "clients"
ARTICLE = """\
For most of history, a ship's crew could tell how far north they were, but not how far east or \
west. Latitude can be read from the height of the sun. Longitude needs the time at a known place, \
and no clock could keep time at sea.

In 1714 the British Parliament offered a prize for a way to find longitude at sea. Most \
astronomers expected the answer to come from the moon. John Harrison, a carpenter from Yorkshire, \
believed that a better clock would do it, and he spent over thirty years building one.

His fourth clock looked like a large pocket watch. On a voyage to Jamaica it was only seconds \
out, which gave the ship's longitude to within a few miles. Harrison had to argue for another \
decade to be paid, but within a lifetime a clock like his was carried on nearly every naval ship."""

# Each step: what it shows, the client, the agents that it calls, and its arguments.
STEPS = [
    ("The smallest agent", "echo", ["echo"], ["hello a2a"]),
    ("Text and data in one answer", "math", ["math"], ["5018, 1, 5, 6 ,a,b,c"]),
    ("A file as input", "table", ["table"], ["sales.csv", "Sales"]),
    ("A streamed summary", "summarizer", ["summarizer"], [ARTICLE]),
    ("Long work, reported by webhook", "countdown", ["countdown"], ["2", "--webhook"]),
    ("A question, and a file", "booking", ["booking"], ["A room in Tokyo", "3 nights"]),
    ("A typed skill", "loan", ["loan"], ["amount=200000", "rate=4.5"]),
    ("An approval, and steps that are done once", "refund", ["refund"], ["A1", "yes"]),
    ("Delegate and broadcast", "team", ["echo", "math"], []),
    ("Agents that work together on an expense report", "coordinator", ["coordinator"], []),
]
NEED_A_MODEL = [
    ("A model that calls tools", "chat", ["chat"], []),
    ("A model that leads the other agents", "orchestrator", ["orchestrator"], []),
]


@contextmanager
def agents_running(folder: str, environment: dict[str, str]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "flask_a2a", "serve", "--port", str(port)]
    log = Path(folder, "server.log")
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        while not is_up(url := f"http://127.0.0.1:{port}"):
            if server.poll() is not None:
                sys.exit(f"The agents did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield url
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()


def is_up(url: str) -> bool:
    try:
        return bool(discover(f"{url}/echo"))
    except Unreachable:
        return False


def main() -> None:
    steps = STEPS
    if Model().configured:  # It reads .env into this process, and so into the agents' too.
        steps = [*STEPS[:-1], *NEED_A_MODEL, STEPS[-1]]
    else:
        print("# Skipped: chat and orchestrator, which need a model. See docs/models.md.")
    # A model's settings are kept. Your own store and tokens are left out of it.
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("A2A_", "COORDINATOR_"))
    }
    environment |= {"A2A_PUSH_HOSTS": "127.0.0.1", "PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryDirectory() as folder, agents_running(folder, environment) as url:
        Path(folder, "sales.csv").write_text("Year,Sales\n2023,100\n2024,150\n")
        for lesson, client, agents, arguments in steps:
            script = f"{client}_client.py"
            urls = [word for name in agents for word in ("--url", f"{url}/{name}")]
            shown = shlex.join([each if len(each) < 50 else f"{each[:40]}…" for each in arguments])
            print(f"\n# {lesson}\n$ python clients/{script} {shown}".rstrip(), flush=True)
            command = [sys.executable, str(CLIENTS / script), *arguments, *urls]
            if subprocess.call(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL):
                sys.exit(f"{script} failed.")


if __name__ == "__main__":
    main()
