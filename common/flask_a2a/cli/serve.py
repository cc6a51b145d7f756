"""flask-a2a serve: agents on gunicorn or, on Windows, on waitress."""

import errno
import socket
import sys
from collections.abc import Sequence

import click
from flask import Flask

from ..settings import missing_extra
from ..system import IS_WINDOWS, shell_command
from ..web.about import curl_command, first_example
from ..web.guard import is_loopback
from ..web.mount import Mount
from .grpc import BridgeProcess
from .loading import Target, load_apps, locate, mounts_of, name_the_stores
from .site import Site, path_of, site_of

if IS_WINDOWS:
    from . import on_waitress
else:
    from . import on_gunicorn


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
    if IS_WINDOWS:
        _refuse_what_needs_gunicorn(grpc_port, workers, gevent, reload)
    else:
        on_gunicorn.allow_many_connections()
        on_gunicorn.give_large_blocks_back()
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
        site = site_of(_load(located, host, public), host, url)
        if reload:
            for mount in site.mounts:
                mount.app.debug = True
        serving_grpc_on = bridge.serve(site.mounts, grpc_address, url) if bridge else ""
        if is_first:
            _announce(site.mounts, url, serving_grpc_on)
        return site

    if reload:  # Python would take cached code for a file that changed within the same second.
        sys.dont_write_bytecode = True
    if IS_WINDOWS:
        on_waitress.run(load(is_first=True), listener)
    else:
        on_gunicorn.Server(load, listener, workers, gevent, bridge, reload).run()


def _refuse_what_needs_gunicorn(
    grpc_port: int | None, workers: int, gevent: bool, reload: bool
) -> None:
    for flag, is_given, advice in (
        ("--grpc-port", grpc_port is not None, "Leave it out, or serve from WSL."),
        ("--workers", workers > 1, "Leave it out, for one process."),
        ("--gevent", gevent, "Leave it out, for threads."),
        ("--reload", reload, "For one agent, use: flask --app FILE run --debug"),
    ):
        if is_given:
            raise click.UsageError(
                f"{flag} needs gunicorn, which does not run on Windows. {advice}"
            )


def _patch_for_gevent() -> None:
    """Comes before the agents are imported, since what they import keeps what it finds."""
    try:
        from gevent import monkey
    except ImportError:
        raise click.ClickException(str(missing_extra("gevent", "--gevent"))) from None
    monkey.patch_all()


def _load(targets: Sequence[Target], host: str, public: bool) -> dict[str, Flask]:
    apps, unguarded = load_apps(targets), []
    for name, app in apps.items():
        for mount in mounts_of(app):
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
    return apps


def _listen(host: str, port: int, flag: str) -> socket.socket:
    """Binds here and not in the server, to give the cause at once and to learn a free port."""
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
        click.echo(f"  {_command_to_try(mount, url + path_of(mount))}\n")
    name_the_stores(mounts)
    if grpc_address:
        click.echo(f"gRPC is on {grpc_address}.")
    click.echo("Press Ctrl-C to stop.")


def _command_to_try(mount: Mount, url: str) -> str:
    """The shells of Windows agree on no way to quote JSON, so curl is no help there."""
    if not IS_WINDOWS:
        return curl_command(mount, url)
    credentials = ["--bearer", "TOKEN"] if mount.settings.has_credentials else []
    example = first_example(mount.write_card(url))
    send = shell_command(["flask-a2a", "send", url, example, *credentials])
    works_in_each_shell = "'" not in send
    return send if works_in_each_shell else shell_command(["flask-a2a", "card", url])
