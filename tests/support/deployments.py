"""The ways to run an agent. Each gives two server processes that share one store."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from support.servers import LAB, Server

DEPLOYMENTS = ["sqlite", "sqlite-gevent"]


@dataclass
class Deployment:
    folder: Path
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


@contextmanager
def deploy(kind, folder, **environment):
    flags = ["--gevent"] if "gevent" in kind else []
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Server(folder, LAB, *flags, **environment)) for _ in range(2)
        ]
        yield Deployment(folder, servers)
