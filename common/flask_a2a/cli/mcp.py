"""flask-a2a mcp: any A2A agents, as the tools of an MCP server."""

from dataclasses import replace
from importlib.util import find_spec

import click

from ..client import RemoteAgent
from ..client.calls import QUICK_TIMEOUT, TIMEOUT
from ..client.deadline import Deadline
from ..core.errors import A2AError
from ..settings import missing_extra
from .calling import EXIT_CODES, Invocation, calling
from .output import note


@click.command()
@calling
@click.argument("more_urls", nargs=-1, metavar="[URL]...")
def mcp(call: Invocation, more_urls: tuple[str, ...]) -> int:
    """Be an MCP server on stdio, with a tool for each skill of the agent at each URL."""
    if not find_spec("mcp"):
        raise click.ClickException(str(missing_extra("mcp", "flask-a2a mcp")))
    timeout = call.deadline.seconds
    agents: list[RemoteAgent] = []
    absences, exit_code = [], 0
    for url in dict.fromkeys([call.url, *more_urls]):
        deadline = Deadline(min(timeout, QUICK_TIMEOUT))
        try:
            agents.append(replace(call, url=url, deadline=deadline).discover())
        except A2AError as error:
            absences.append(f"The agent at {_without_secrets(url)} is left out. {error}")
            note(absences[-1])
            exit_code = EXIT_CODES.get(type(error), 1)
    if not agents:
        return exit_code
    from .mcp_server import serve

    serve(agents, absences, timeout)
    return 0


def _without_secrets(url: str) -> str:
    return url.partition("?")[0].rpartition("@")[2]


# Two of the shared options mean something else for a command that keeps running.
for option in mcp.params:
    if isinstance(option, click.Option) and option.name == "timeout":
        option.help = f"For each call of a tool; {TIMEOUT:g} by default."
    elif isinstance(option, click.Option) and option.name == "output":
        option.hidden = True
