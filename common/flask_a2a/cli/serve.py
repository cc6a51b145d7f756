"""flask-a2a serve: agents on gunicorn."""

import errno
import socket
from urllib.parse import quote

import click

from ..agent import Agent
from ..settings import missing_extra
from ..web.guard import is_loopback
from ..web.home import curl_command
from ..web.site import site
from .loading import load_agents
from .server import Server


@click.command()
@click.argument("targets", nargs=-1, metavar="[NAME|FILE]...")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), help="8000; 0 for any free one."
)
@click.option("--workers", default=1, type=click.IntRange(1), help="Processes; 1 by default.")
@click.option("--gevent", is_flag=True, help="Less CPU, but a busy skill holds up every request.")
@click.option("--public", is_flag=True, help="Serve beyond loopback with no credentials.")
def serve(
    targets: tuple[str, ...], host: str, port: int, workers: int, gevent: bool, public: bool
) -> None:
    """Serve one agent at /, or several at /NAME. With none named, all the bundled ones."""
    if gevent:
        _patch_for_gevent()
    agents = load_agents(targets)
    host = host.strip("[]")
    unguarded = [name for name, agent in agents.items() if not agent.guard.authenticator.schemes]
    if unguarded and not is_loopback(host) and not public:
        raise click.ClickException(
            f"On {host}, anyone who can reach this machine could use {', '.join(unguarded)} and "
            "read its tasks. Set A2A_TOKENS=user:secret, or pass --public if you mean that."
        )
    listener = _listen(host, port)
    _place(agents, _local_url(listener), loopback_only=is_loopback(host))
    app = site(agents) if len(agents) > 1 else next(iter(agents.values()))
    Server(app, list(agents.values()), listener, workers, gevent).run()


def _patch_for_gevent() -> None:
    """Comes before the agents are imported, since what they import keeps what it finds."""
    try:
        from gevent import monkey
    except ImportError:
        raise click.ClickException(str(missing_extra("gevent", "--gevent"))) from None
    monkey.patch_all()


def _listen(host: str, port: int) -> socket.socket:
    """Binds here and not in gunicorn, to give the cause at once and to learn a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} is already in use. Stop what holds it, or pass another --port."
        else:
            problem = f"Cannot listen on {host}:{port}: {error.strerror}."
        raise click.ClickException(problem) from None


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _place(agents: dict[str, Agent], url: str, loopback_only: bool) -> None:
    """Tells each agent where it is, and the user how to call it."""
    mounts = {name: f"/{quote(name)}" if len(agents) > 1 else "" for name in agents}
    for name, agent in agents.items():
        agent.mount = mounts[name]
        agent.neighbours = [url + mount for other, mount in mounts.items() if other != name]
        agent.guard.loopback_only = loopback_only
        click.echo(f"{agent.profile.name}: {url}{agent.mount}")
        click.echo(f"  {curl_command(agent.card(url + agent.mount))}\n")
    click.echo("Press Ctrl-C to stop.")
