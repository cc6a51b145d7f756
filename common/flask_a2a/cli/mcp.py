"""flask-a2a mcp: any A2A agents, as the tools of an MCP server."""

from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

import click

from ..client import RemoteAgent
from ..client.calls import QUICK_TIMEOUT, TIMEOUT
from ..client.card import locate
from ..client.credentials import is_secret, origin
from ..client.deadline import Deadline
from ..client.errors import InvalidCall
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
    urls = list(dict.fromkeys([call.url, *more_urls]))
    if call.bearer or call.api_key or any(map(is_secret, call.headers)):
        _check_one_origin(urls)
    timeout = call.deadline.seconds
    agents: list[RemoteAgent] = []
    absences, exit_code = [], 0
    for url in urls:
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


def _check_one_origin(urls: list[str]) -> None:
    """An agent that is sent another's token can call that other agent as the user."""
    origins = set()
    for url in urls:
        with suppress(InvalidCall):  # A bad URL is sent nothing, and is reported as left out.
            base_url, _ = locate(url)
            origins.add(origin(base_url))
    if len(origins) > 1:
        raise click.UsageError(
            f"Credentials are for one origin, but the URLs have {len(origins)}: "
            f"{', '.join(sorted(origins))}. "
            "Give each origin an entry of its own in the host's settings."
        )


def _without_secrets(url: str) -> str:
    return url.partition("?")[0].rpartition("@")[2]


# Two of the shared options mean something else for a command that keeps running.
for option in mcp.params:
    if isinstance(option, click.Option) and option.name == "timeout":
        option.help = f"For each call of a tool; {TIMEOUT:g} by default."
    elif isinstance(option, click.Option) and option.name == "output":
        option.hidden = True
