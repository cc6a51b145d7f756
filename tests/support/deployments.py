"""The ways to run an agent. Each gives two server processes that share one store."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
import pytest

from support.servers import COMMAND, LAB, Process, Server
from support.services import PgBouncer, PostgreSQL, Redis

POSTGRESQL = pytest.param("postgresql", marks=pytest.mark.external)
CELERY = pytest.param("postgresql-celery", marks=pytest.mark.external)
PGBOUNCER = pytest.param("postgresql-pgbouncer", marks=pytest.mark.external)
DEPLOYMENTS = ["sqlite", "sqlite-gevent", POSTGRESQL, CELERY]
STORES = ["sqlite", POSTGRESQL]


class Worker(Process):
    """`flask-a2a worker`, with its agents loaded."""

    def __init__(self, folder, *targets, **environment):
        super().__init__(folder, [*COMMAND, "worker", *targets], **environment)
        self.wait_until(lambda: "Running the skills" in self.log)


@dataclass
class Deployment:
    folder: Path
    agent: Path
    environment: dict
    flags: list
    stack: ExitStack
    postgresql: PostgreSQL | None = None
    redis: Redis | None = None
    servers: list = field(default_factory=list)
    workers: list = field(default_factory=list)

    @property
    def urls(self):
        return [server.url for server in self.servers]

    @property
    def log(self):
        return "".join(process.log for process in self.servers + self.workers)

    def lines(self, name):
        """What the lab agent's skills have noted in a file."""
        path = self.folder / name
        return path.read_text().split() if path.exists() else []

    def add_server(self):
        server = Server(self.folder, self.agent, *self.flags, **self.environment)
        self.servers.append(self.stack.enter_context(server))
        return server

    def add_worker(self):
        worker = Worker(self.folder, self.agent, **self.environment)
        self.workers.append(self.stack.enter_context(worker))
        return worker


@contextmanager
def deploy(kind, folder, servers=2, workers=2, agent=LAB, **environment):
    """Only a kind with Celery has workers."""
    with ExitStack() as stack:
        flags = ["--gevent"] if "gevent" in kind else []
        lab = Deployment(folder, agent, environment, flags, stack)
        if "postgresql" in kind:
            lab.postgresql = stack.enter_context(PostgreSQL())
            environment["A2A_DATABASE_URL"] = lab.postgresql.url
        if "pgbouncer" in kind:
            environment["A2A_DATABASE_URL"] = stack.enter_context(PgBouncer(lab.postgresql)).url
        if "celery" in kind:
            lab.redis = stack.enter_context(Redis())
            environment["A2A_BROKER_URL"] = lab.redis.url
            for _ in range(workers):
                lab.add_worker()
        for _ in range(servers):
            lab.add_server()
        yield lab


def connect(lab):
    """A connection of our own to a deployment's store."""
    if lab.postgresql:
        return closing(psycopg.connect(lab.postgresql.url, autocommit=True))
    return closing(sqlite3.connect(lab.folder / "a2a-tasks.db", isolation_level=None))
