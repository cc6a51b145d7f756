"""flask-a2a serve: agents on gunicorn."""

import errno
import socket
import sys
from collections.abc import Sequence
from urllib.parse import quote

import click

from ..settings import missing_extra
from ..web.about import curl_command
from ..web.guard import is_loopback
from ..web.mount import Mount
from .grpc import BridgeProcess
from .loading import Target, load_apps, locate, mounts_of, name_the_stores
from .server import Server, Site, allow_many_connections, give_large_blocks_back
from .site import path_of, site


@click.command()
@click.argument("targets", nargs=-1, metavar="[NAME|FILE|MODULE:APP]...")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), help="8000; 0 for any free one."
)
@click.option("--grpc-port", type=click.IntRange(0, 65535), help="Also serve gRPC, on this port.")
@click.option("--workers", default=1, type=click.IntRange(1), help="Processes; 1 by default.")
@click.option("--gevent", is_flag=True, help="Less CPU, but a busy skill holds up every request.")
@click.option("--public", is_flag=True, help="Serve beyond loopback with no credentials.")
@click.option("--reload", is_flag=True, help="Restart when the code changes, and show crashes.")
def serve(
    targets: tuple[str, ...],
    host: str,
    port: int,
    grpc_port: int | None,
    workers: int,
    gevent: bool,
    public: bool,
    reload: bool,
) -> None:
    """Serve one agent at /, or several at /NAME. With none named, all the bundled ones."""
    allow_many_connections()
    give_large_blocks_back()
    # It starts before gevent's patches, which would vie with gunicorn for its exit status.
    bridge = None if grpc_port is None else BridgeProcess()
    if gevent:
        _patch_for_gevent()
    located = locate(targets)
    host = host.strip("[]")
    try:
        listener = _listen(host, port, "--port")
        grpc_address = "" if grpc_port is None else _address_for_grpc(host, grpc_port)
    except click.ClickException:
        _load(located, host, public)  # A mistake in the agents or their settings is told first.
        raise
    url = _local_url(listener)

    def load(is_first: bool) -> Site:
        """Runs in each worker, since a thread that a module starts would not survive the fork."""
        mounts = _load(located, host, public)
        for mount in mounts:
            mount.a2a.neighbours = [
                url + path_of(other) for other in mounts if other.a2a is not mount.a2a
            ]
            mount.guard.is_under_serve = True
            mount.guard.loopback_only = is_loopback(host)
            if reload:
                mount.app.debug = True
        serving_grpc_on = bridge.serve(mounts, grpc_address, url) if bridge else ""
        if is_first:
            _announce(mounts, url, serving_grpc_on)
        return Site(site(mounts) if len(located) > 1 else mounts[0].app, mounts)

    if reload:  # Python would take cached code for a file that changed within the same second.
        sys.dont_write_bytecode = True
    Server(load, listener, workers, gevent, bridge, reload).run()


def _patch_for_gevent() -> None:
    """Comes before the agents are imported, since what they import keeps what it finds."""
    try:
        from gevent import monkey
    except ImportError:
        raise click.ClickException(str(missing_extra("gevent", "--gevent"))) from None
    monkey.patch_all()


def _load(targets: Sequence[Target], host: str, public: bool) -> list[Mount]:
    mounts, unguarded = [], []
    for name, app in load_apps(targets).items():
        for mount in mounts_of(app):
            mount.path_in_site = f"/{quote(name)}" if len(targets) > 1 else ""
            mounts.append(mount)
            if mount.settings.signing_key and not (mount.settings.public_url or is_loopback(host)):
                raise click.ClickException(
                    f"On {host}, A2A_SIGNING_KEY needs A2A_PUBLIC_URL, or the card would be signed "
                    "with whatever address a caller claims. Set it to the one that callers use."
                )
            if not mount.settings.has_credentials:
                unguarded.append(name + mount.url_prefix)
    if unguarded and not is_loopback(host) and not public:
        raise click.ClickException(
            f"On {host}, anyone who can reach this machine could use {', '.join(unguarded)}, at "
            "your cost. Set A2A_TOKENS=user:secret, or pass --public if you mean that."
        )
    return mounts


def _listen(host: str, port: int, flag: str) -> socket.socket:
    """Binds here and not in gunicorn, to give the cause at once and to learn a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} is already in use. Stop what holds it, or pass another {flag}."
        else:
            problem = f"Cannot listen on {host}:{port}: {error.strerror}."
        raise click.ClickException(problem) from None


def _address_for_grpc(host: str, port: int) -> str:
    """Tries the port first, since grpcio takes no open socket and hides why it cannot bind."""
    with _listen(host, port, "--grpc-port") as trial:
        return _address(trial.getsockname()[0], port)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{_address(host, port)}"


def _announce(mounts: Sequence[Mount], url: str, grpc_address: str) -> None:
    for mount in mounts:
        click.echo(f"{mount.name}: {url}{path_of(mount)}")
        click.echo(f"  {curl_command(mount, url + path_of(mount))}\n")
    name_the_stores(mounts)
    if grpc_address:
        click.echo(f"gRPC is on {grpc_address}.")
    click.echo("Press Ctrl-C to stop.")
