"""flask-a2a demo: serves the bundled agents, drives each with its client, and stops them.

The agents run in this process, so that none can outlive it.
"""

import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import click
from werkzeug.serving import make_server

from ..llm import Model
from ..settings import SettingError
from ..system import shell_command
from .loading import bundled, load_apps, locate
from .site import site_of
from .stopping import stop_as_on_ctrl_c

HOST = "127.0.0.1"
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

# What a step shows, its client, the agents that it calls, and its arguments.
Step = tuple[str, str, list[str], list[str]]
STEPS: list[Step] = [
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
NEED_A_MODEL: list[Step] = [
    ("A model that calls tools", "chat", ["chat"], []),
    ("A model that leads the other agents", "orchestrator", ["orchestrator"], []),
]


@click.command()
def demo() -> None:
    """Start the bundled agents, call each with its client, and stop them."""
    click.echo(f"# The agents and the clients are in {bundled('clients').parent}")
    steps = STEPS
    if _has_a_model():
        steps = [*STEPS[:-1], *NEED_A_MODEL, STEPS[-1]]
    else:
        click.echo(
            "# Skipped: chat and orchestrator, which need OPENAI_API_KEY or OPENAI_BASE_URL."
        )
    _leave_out_your_settings()
    _bypass_any_proxy()
    logging.disable(logging.INFO)  # The line for each request and each task.
    stop_as_on_ctrl_c()
    with _in_a_temporary_folder(), _agents_running() as url:
        Path("sales.csv").write_text("Year,Sales\n2023,100\n2024,150\n", encoding="utf-8")
        for lesson, client, agents, arguments in steps:
            click.echo(f"\n# {lesson}")
            _run_client(f"{client}_client.py", arguments, [f"{url}/{name}" for name in agents])


def _has_a_model() -> bool:
    try:
        return Model().configured  # It reads .env into the environment, where the agents find it.
    except SettingError as error:
        raise click.ClickException(str(error)) from None


def _leave_out_your_settings() -> None:
    """A model's are kept. Your store and your tokens have no part in a demo."""
    for name in list(os.environ):
        if name.startswith(("A2A_", "COORDINATOR_")):
            del os.environ[name]
    os.environ.update(A2A_DATABASE_URL="sqlite:///demo.db", A2A_PUSH_HOSTS=HOST)


def _bypass_any_proxy() -> None:
    """Only for the agents. A model may need it, and `no_proxy` alone would hide the system's."""
    if (proxies := getproxies()) and not proxy_bypass(HOST):
        proxies["no"] = ",".join(filter(None, [HOST, proxies.get("no")]))
        os.environ.update({f"{scheme}_proxy": value for scheme, value in proxies.items()})


@contextmanager
def _in_a_temporary_folder() -> Iterator[None]:
    if paths := os.environ.get("PYTHONPATH"):  # The clients must find from there what we found.
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    with ExitStack() as on_exit:
        folder = on_exit.enter_context(tempfile.TemporaryDirectory())
        on_exit.callback(os.chdir, os.getcwd())  # Windows cannot delete the working folder.
        os.chdir(folder)
        yield


@contextmanager
def _agents_running() -> Iterator[str]:
    """Gives their URL, on a port that the system found free."""
    with socket.create_server((HOST, 0)) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        site = site_of(load_apps(locate([])), HOST, url)
        server = make_server(HOST, 0, site.app, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield url
    finally:
        server.shutdown()
        for mount in site.mounts:
            mount.a2a.close(grace_seconds=0)


def _run_client(script: str, arguments: list[str], urls: list[str]) -> None:
    shown = [each if len(each) < 50 else f"{each[:40]}…" for each in arguments]
    click.echo(f"$ {shell_command(['python', f'clients/{script}', *shown])}")
    command = [sys.executable, "-u", str(bundled("clients") / script), *arguments]
    command += [word for url in urls for word in ("--url", url)]
    # An empty pipe, since Windows takes its null device for a terminal, where a client would ask.
    if subprocess.run(command, input=b"").returncode:
        raise click.ClickException(f"{script} failed.")
