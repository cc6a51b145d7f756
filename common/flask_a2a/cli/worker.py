"""flask-a2a worker: runs skills for a broker."""

import threading

import click

from .loading import load_agents


@click.command()
@click.argument("targets", nargs=-1, metavar="[NAME|FILE]...")
def worker(targets: tuple[str, ...]) -> None:
    """Run the agents' skills, as A2A_BROKER_URL hands out their tasks."""
    agents = {agent.profile.name: agent for agent in load_agents(targets).values()}
    brokers = {agent.settings.broker_url for agent in agents.values()}
    if len(brokers) > 1 or not (broker_url := brokers.pop()):
        raise click.ClickException("Set A2A_BROKER_URL, to one broker for all of these agents.")

    from celery.signals import setup_logging, worker_shutting_down

    from ..tasks.broker import JOB, BrokerRunner, celery_app, queue_name

    def run(agent: str, task_id: str) -> None:
        runner = agents[agent].service.runner
        assert isinstance(runner, BrokerRunner)
        runner.work_on(task_id)

    def close_agents(sig: str, **_: object) -> None:
        for agent in agents.values():
            threading.Thread(target=agent.close, args=[0 if sig == "SIGINT" else None]).start()

    celery = celery_app(broker_url)
    celery.task(name=JOB)(run)
    worker_shutting_down.connect(close_agents)
    # With any receiver here, Celery adds no handler that would log each line again.
    setup_logging.connect(lambda **_: None, weak=False)
    slots = sum(agent.service.settings.max_concurrent_tasks for agent in agents.values())
    click.echo(f"Running the skills of: {', '.join(agents)}. Press Ctrl-C to stop.")
    celery.Worker(
        pool="threads",
        concurrency=slots,
        queues=[queue_name(name) for name in agents],
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
