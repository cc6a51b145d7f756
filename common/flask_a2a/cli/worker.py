"""flask-a2a worker: runs skills for a broker."""

import logging
import os
import signal
import sys

import click

from ..durable.background import Background
from ..web.mount import Mount
from .loading import load_agents, name_the_stores


@click.command()
@click.argument("targets", nargs=-1, metavar="[NAME|FILE|MODULE:APP]...")
def worker(targets: tuple[str, ...]) -> None:
    """Run the agents' skills, as A2A_BROKER_URL hands out their tasks."""
    mounts = {mount.name: mount for mount in load_agents(targets)}
    brokers = {mount.settings.broker_url for mount in mounts.values()}
    if len(brokers) > 1 or not (broker_url := brokers.pop()):
        raise click.ClickException("Set A2A_BROKER_URL, to one broker for all of these agents.")
    # In a terminal, SIGHUP means that the window was closed. Elsewhere it asks for a restart.
    may_restart = not sys.stdout.isatty()
    if _work_until_signalled(mounts, broker_url) == {"SIGHUP"} and may_restart:
        sys.stdout.flush()
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _work_until_signalled(mounts: dict[str, Mount], broker_url: str) -> set[str]:
    """Returns when the grace is over, with the names of the signals that stopped the work."""
    from celery.signals import setup_logging, worker_shutting_down
    from celery.worker import state

    from ..durable.celery import JOB, CeleryQueue, celery_app, queue_name

    queues: dict[str, CeleryQueue] = {}
    signals: set[str] = set()
    announcements = Background()
    for name, mount in mounts.items():
        queue = mount.tasks.open().queue
        assert isinstance(queue, CeleryQueue)
        queues[name] = queue
        announcements.repeat(min(mount.settings.lease_seconds / 4, 1), queue.announce_worker)

    def run(agent: str, task_id: str) -> None:
        queues[agent].work_on(task_id)

    def start_grace(sig: str, **_: object) -> None:
        signals.add(sig)
        for mount in mounts.values():
            mount.tasks.start_grace(0 if sig == "SIGINT" else None)

    def hang_up(*_: object) -> None:
        start_grace("SIGHUP")
        state.should_stop = 0

    celery = celery_app(broker_url)

    class Worker(celery.Worker):  # type: ignore[name-defined,misc]
        def install_platform_tweaks(self, worker: object) -> None:
            super().install_platform_tweaks(worker)
            if hasattr(signal, "SIGHUP"):
                signal.signal(signal.SIGHUP, hang_up)  # Celery's own handler tells nobody.

    celery.task(name=JOB)(run)
    worker_shutting_down.connect(start_grace)
    setup_logging.connect(_show_celerys_warnings)
    name_the_stores(mounts.values())
    click.echo(f"Running the skills of: {', '.join(mounts)}. Press Ctrl-C to stop.")
    Worker(
        pool="threads",
        concurrency=sum(mount.settings.max_concurrent_tasks for mount in mounts.values()),
        queues=[queue_name(name) for name in mounts],
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
    announcements.close()
    for mount in mounts.values():
        mount.a2a.close()
    return signals


def _show_celerys_warnings(**_: object) -> None:
    """They say why the broker is out of reach. Celery's own set-up would log our lines twice."""
    for handler in logging.getLogger("flask_a2a").handlers:
        logging.getLogger("celery").addHandler(handler)
