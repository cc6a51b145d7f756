"""Finds agents by name or by path. A bundled agent is loaded just as a user's own file is."""

import importlib.util
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

import click

from ..agent import Agent
from ..settings import SettingError
from ..tasks.database import StoreUnavailable
from ..tasks.schema import open_database


def bundled(folder: str) -> Path:
    """The "agents" or "clients" folder: beside common/ in a clone, or else inside the package."""
    package = Path(__file__).resolve().parent.parent
    return package / folder if (package / folder).is_dir() else package.parent.parent / folder


def bundled_agents() -> dict[str, Path]:
    return {short_name(path): path for path in sorted(bundled("agents").glob("*_agent.py"))}


def short_name(path: Path) -> str:
    return path.stem.removesuffix("_agent")


def load_agents(targets: Sequence[str]) -> dict[str, Agent]:
    """The named agents or else all bundled ones, by short name, each with a store that opens."""
    agents: dict[str, Agent] = {}
    for path in [_locate(target) for target in targets] or bundled_agents().values():
        if short_name(path) in agents:
            raise click.UsageError(f"Two agents would be at /{short_name(path)}. Rename a file.")
        agent = _load(path)
        if any(other.profile.name == agent.profile.name for other in agents.values()):
            raise click.ClickException(
                f"Two agents are named {agent.profile.name!r}, so they would share their tasks. "
                f"Change the name in {path.name}."
            )
        agents[short_name(path)] = agent
    for url in {agent.settings.database_url for agent in agents.values()}:
        try:
            open_database(url).close()
        except SettingError as error:
            raise click.ClickException(str(error)) from None
        except StoreUnavailable as error:
            raise click.ClickException(f"A2A_DATABASE_URL: {error}") from None
    return agents


def _locate(target: str) -> Path:
    """A name means the file in the working folder, if there is one, before the bundled one."""
    known = bundled_agents()
    for path in (
        Path(target),
        Path(f"{target}_agent.py"),
        known.get(target.removesuffix("_agent")),
    ):
        if path and path.suffix == ".py" and path.is_file():
            return path.resolve()
    raise click.UsageError(
        f"There is no agent or Python file {target!r}. The bundled agents are: {', '.join(known)}."
    )


def _load(path: Path) -> Agent:
    name = f"{path.stem}_" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # So that the file can import its neighbours.
    try:
        spec.loader.exec_module(module)
    except SettingError as error:
        raise click.ClickException(str(error)) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        place = f"{path.name}{lines[-1] if lines else ''}"
        raise click.ClickException(f"{place}: {type(error).__name__}: {error}") from None

    found = (getattr(module, "app", None), *vars(module).values())
    agent = next((value for value in found if isinstance(value, Agent)), None)
    if agent is None:
        raise click.ClickException(
            f"{path.name} has no `app = Agent(...)`. To run a plain Flask app: python {path.name}"
        )
    if not agent.skills:
        raise click.ClickException(f"{path.name} has no skill. Put @app.skill on a function.")
    return agent
