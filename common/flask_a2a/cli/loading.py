"""Finds agents by name, by path or by module. A bundled one is loaded just as a user's own is."""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import click
from flask import Flask
from flask.cli import NoAppException, find_app_by_string

from ..durable.database import StoreUnavailable
from ..durable.node import open_database
from ..settings import SettingError
from ..web.mount import Mount


class LoadError(click.ClickException):
    """A mistake in the author's code."""


@dataclass
class Target:
    """An app as the command line names it, before anything is imported."""

    name: str  # Among several, it is served at /NAME.
    path: Path  # Its file or, for a module, its outermost package.
    module: str = ""
    expression: str = ""  # What follows the colon, such as app or create_app().

    @property
    def label(self) -> str:
        return self.module or self.path.name


def bundled(folder: str) -> Path:
    """The "agents" or "clients" folder: beside common/ in a clone, or else inside the package."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent.parent / folder


def bundled_agents() -> dict[str, Path]:
    return {short_name(path): path for path in sorted(bundled("agents").glob("*_agent.py"))}


def short_name(path: Path) -> str:
    return path.stem.removesuffix("_agent")


def mounts_of(app: Flask) -> list[Mount]:
    return list(app.extensions.get("flask_a2a", {}).values())


def load_agents(arguments: Sequence[str]) -> list[Mount]:
    """Every agent in the named apps."""
    return [mount for app in load_apps(locate(arguments)).values() for mount in mounts_of(app)]


def locate(arguments: Sequence[str]) -> list[Target]:
    """The named apps, or else all the bundled agents. It runs none of their code."""
    targets = [_locate(argument) for argument in arguments]
    names = [target.name for target in targets]
    for name in names:
        if names.count(name) > 1:
            raise click.UsageError(f"Two agents would be at /{name}. Rename a file.")
    return targets or [Target(name, path) for name, path in bundled_agents().items()]


def _locate(argument: str) -> Target:
    if path := _find_file(argument):
        return Target(short_name(path), path)
    # A colon before a slash is a drive's, as in C:\shop\web.py:app.
    place = re.split(r":(?![\\/])", argument)[0]
    expression = argument.removeprefix(place).removeprefix(":")
    if expression and all(map(str.isidentifier, names := place.split("."))):
        if os.getcwd() not in sys.path:
            sys.path.insert(0, os.getcwd())  # As Flask and gunicorn do.
        if not place.endswith(".py") and (package := _find_package(names[0])):
            return Target(names[-1].removesuffix("_agent"), package, place, expression)
    if expression and (path := _find_file(place)):
        return Target(short_name(path), path, expression=expression)
    raise click.UsageError(
        f"There is no agent or Python file {argument!r}. The bundled agents are: "
        f"{', '.join(bundled_agents())}. An app in a package is named as package.module:app."
    )


def _find_file(name: str) -> Path | None:
    """A name means the file in the working folder, if there is one, before the bundled one."""
    known = bundled_agents().get(name.removesuffix("_agent"))
    for path in (Path(name), Path(f"{name}_agent.py"), known):
        if path and path.suffix == ".py" and path.is_file():
            return path.resolve()
    return None


def _find_package(name: str) -> Path | None:
    if not (spec := importlib.util.find_spec(name)):
        return None
    return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or name))


def load_apps(targets: Sequence[Target]) -> dict[str, Flask]:
    """The apps by short name. Each has agents, and each of those a store that opens."""
    apps: dict[str, Flask] = {}
    earlier: list[Mount] = []
    for target in targets:
        app = apps[target.name] = _load(target)
        for mount in mounts_of(app):
            if (name := mount.name) in (other.name for other in earlier):
                raise LoadError(
                    f"Two agents are named {name!r}, so they would share their tasks. "
                    f"Change the name in {target.label}."
                )
        earlier += mounts_of(app)
    for mount in {mount.settings.database_url: mount for mount in earlier}.values():
        try:
            open_database(mount.settings).close()
        except SettingError as error:
            raise click.ClickException(str(error)) from None
        except StoreUnavailable as error:
            raise click.ClickException(f"A2A_DATABASE_URL: {error}") from None
    for mount in earlier:
        try:
            mount.tasks.check_start()
        except SettingError as error:
            raise click.ClickException(str(error)) from None
    return apps


def name_the_stores(mounts: Iterable[Mount]) -> None:
    for address in dict.fromkeys(mount.settings.store_address for mount in mounts):
        click.echo(f"Tasks are kept in {address}")


def _load(target: Target) -> Flask:
    try:
        module = importlib.import_module(target.module) if target.module else _run(target.path)
        app = find_app_by_string(module, target.expression) if target.expression else _find(module)
    except (SettingError, NoAppException) as error:
        raise LoadError(str(error)) from error
    except (Exception, SystemExit) as error:
        failure = LoadError(f"{_place(error, target)}: {type(error).__name__}: {error}")
        if isinstance(error, SystemExit) and isinstance(error.code, int):
            failure.exit_code = error.code or 1  # type: ignore[misc]
        raise failure from error

    if app is None:
        raise LoadError(
            f"{target.label} has no `app = Agent(...)`, and no Flask app with an agent added. "
            f"If a function makes the app, name it: '{target.label}:create_app()'"
        )
    if not mounts_of(app):
        raise LoadError(
            f"{target.label}:{target.expression} has no agent. Add one with A2A(...).init_app(app)."
        )
    if not all(mount.a2a.skills for mount in mounts_of(app)):
        raise LoadError(f"{target.label} has no skill. Put @app.skill on a function.")
    return app


def _run(path: Path) -> ModuleType:
    name = f"{path.stem}_" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # So that the file can import its neighbours.
    spec.loader.exec_module(module)
    return module


def _find(module: ModuleType) -> Flask | None:
    values = (getattr(module, "app", None), *vars(module).values())
    return next((each for each in values if isinstance(each, Flask) and mounts_of(each)), None)


def _place(error: BaseException, target: Target) -> str:
    """The last line of the target's own code that ran."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if (file := Path(frame.filename)).is_relative_to(target.path):
            return f"{file.relative_to(target.path.parent)}, line {frame.lineno}"
    return target.label
