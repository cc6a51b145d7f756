"""serve --reload. Each worker watches the code that it loaded, and asks to be replaced."""

import os
import signal
import site
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Sequence
from typing import Any

import click
from flask import Flask

from ..core.errors import Fault, ProtocolError
from ..settings import ENV_FILE
from ..web.mount import Mount
from ..web.refusals import error_reply
from .loading import LoadError, Target
from .server import Loader, Site

POLL_SECONDS = 0.2
GRACE_SECONDS = 2
LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def reloading(load: Loader, targets: Sequence[Target]) -> Loader:
    # Python would take cached code for a file of the same size that changed in the same second.
    sys.dont_write_bytecode = True

    def load_and_watch(is_first: bool) -> Site:
        files = {
            str(ENV_FILE.absolute()),
            *(str(each.path) for each in targets if not each.path.is_dir()),
        }
        started = time.time()
        try:
            loaded = load(is_first)
        except click.ClickException as error:
            if is_first and not isinstance(error, LoadError):
                raise
            error.show()
            click.echo("Waiting for a change to the code.", err=True)
            files |= _files_in(error.__cause__)
            loaded = Site(_apology(), [])
        arguments = [files, started, loaded.mounts, os.getppid()]
        threading.Thread(target=_restart_on_change, args=arguments, daemon=True).start()
        return loaded

    return load_and_watch


def _files_in(error: BaseException | None) -> set[str]:
    """A module that failed is not in sys.modules."""
    frames = traceback.extract_tb(error.__traceback__) if error else []
    unparsed = [error.filename] if isinstance(error, SyntaxError) and error.filename else []
    return {*unparsed, *(frame.filename for frame in frames)}


def _apology() -> Any:
    app = Flask(__name__, static_folder=None)
    problem = "The agent could not be loaded. The server's log says why."
    app.before_request(lambda: error_reply(ProtocolError(Fault.UNAVAILABLE, problem)))
    return app


def _restart_on_change(files: set[str], since: float, mounts: list[Mount], master: int) -> None:
    click.echo(f"{_wait_for_change(files, since)} changed. Restarting.", err=True)
    for mount in mounts:
        mount.tasks.start_grace(GRACE_SECONDS)
    os.kill(master, signal.SIGHUP)


def _wait_for_change(files: set[str], since: float) -> str:
    seen: dict[str, float] = {}
    while True:
        for file in files | _imported_files():
            changed_at = _changed_at(file)
            # On the first look, it may have been saved again while it was being loaded.
            if seen.setdefault(file, changed_at) != changed_at or since < changed_at < time.time():
                time.sleep(POLL_SECONDS / 2)  # An editor may save in several steps.
                return os.path.relpath(file)
        time.sleep(POLL_SECONDS)


def _imported_files() -> set[str]:
    # getattr would wake a module that loads lazily.
    modules = [each for each in sys.modules.copy().values() if type(each) is type(sys)]
    files = (vars(module).get("__file__") for module in modules)
    return {file for file in files if file and not file.startswith(LIBRARIES)}


def _changed_at(file: str) -> float:
    try:
        return os.stat(file).st_mtime
    except OSError:
        return 0
