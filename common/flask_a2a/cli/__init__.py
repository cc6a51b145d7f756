"""The flask-a2a command."""

import importlib
from typing import Any

import click

from ..system import use_utf8_output

# Each is a module here, with a click command of the same name.
COMMANDS = ("demo", "serve", "new", "send", "card", "task", "check", "mcp", "worker")


class Commands(click.Group):
    """Imports only the command that is run, so that each starts quickly."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        use_utf8_output()
        # On Windows, click would put files' names in place of a message's *, and values for $NAME.
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f".{cmd_name}", __name__)
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flask-a2a")
def main() -> None:
    """Serve, call and check agents that speak the Agent2Agent protocol."""
