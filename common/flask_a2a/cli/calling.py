"""What the commands that call an agent share: their options, and their exit codes."""

import functools
import logging
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
import requests

from ..client import RemoteAgent, TimedOut, Unauthorized, Unreachable, discover
from ..client.calls import TIMEOUT
from ..client.credentials import is_secret
from ..client.deadline import Deadline
from ..client.errors import InvalidCall
from ..client.retrying import log
from ..core.errors import A2AError
from ..settings import SettingError
from .output import Display, note, printable

EXIT_CODES: dict[type, int] = {InvalidCall: 2, Unreachable: 3, Unauthorized: 4, TimedOut: 5}
INTERRUPTED = 130
# Linux refuses a longer argument, so such a body is piped in.
MAX_ARGUMENT_LENGTH = 100_000

OPTIONS = [
    click.option("--bearer", metavar="TOKEN", help="Sent as Authorization: Bearer."),
    click.option("--api-key", metavar="KEY", help="Sent in the header that the card names."),
    click.option("--header", "-H", "headers", multiple=True, metavar='"NAME: VALUE"'),
    click.option(
        "--verify", metavar="JWKS_URL", help="Refuse a card that these keys did not sign."
    ),
    click.option("--a2a-version", metavar="1.0|0.3|0.1", help="By default, the card decides."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=TIMEOUT,
        metavar="SECONDS",
        help=f"For the whole command; {TIMEOUT:g} by default.",
    ),
    click.option("--output", "-o", type=click.Choice(["text", "json"]), default="text"),
    click.option("--curl", is_flag=True, help="Show each request as a curl command."),
]


@dataclass
class Invocation:
    """One run of a command, against one agent."""

    url: str
    bearer: str | None
    api_key: str | None
    headers: dict[str, str]
    version: str | None
    deadline: Deadline
    as_json: bool
    curl: bool
    verify: str | None

    def discover(self) -> RemoteAgent:
        return discover(
            self.url,
            bearer=self.bearer,
            api_key=self.api_key,
            headers=self.headers,
            version=self.version,
            timeout=self.deadline.left(),
            on_request=(lambda request: note(self._as_curl(request))) if self.curl else None,
            verify=self.verify,
        )

    def display(self, live: bool = False) -> Display:
        return Display(self.url, self.as_json, live, self.verify)

    def _as_curl(self, request: requests.PreparedRequest) -> str:
        """Each secret becomes a shell variable, so the command works once that is set."""
        words = ["curl", "-sgN", shlex.quote(request.url or "")]
        given = {name.lower() for name in self.headers}
        for name, value in request.headers.items():
            if name.lower() in given and is_secret(name):
                variable = re.sub(r"\W", "_", name).upper()
                words += ["-H", f'{shlex.quote(f"{name}:")}" ${variable}"']
            elif self.bearer and name == "Authorization":
                words += ["-H", '"Authorization: Bearer $TOKEN"']
            elif self.api_key and value == self.api_key.strip():
                words += ["-H", f'{shlex.quote(f"{name}:")}" $API_KEY"']
            elif name.lower() in {*given, "accept", "content-type", "a2a-version", "x-file-base64"}:
                words += ["-H", shlex.quote(f"{name}: {value}")]
        if not isinstance(request.body, bytes):
            return " ".join(words)
        body = shlex.quote(printable(request.body.decode()))
        if len(request.body) > MAX_ARGUMENT_LENGTH:
            return " ".join(["printf %s", body, "|", *words, "--data-binary @-"])
        return " ".join([*words, "-d", body])


def calling(command: Callable[..., int]) -> Callable[..., None]:
    """Gives a command a URL and the shared options, as an Invocation. It returns its exit code."""

    @functools.wraps(command)
    def run(
        url: str,
        bearer: str | None,
        api_key: str | None,
        headers: tuple[str, ...],
        a2a_version: str | None,
        timeout: float,
        output: str,
        curl: bool,
        verify: str | None,
        **own: Any,
    ) -> None:
        if not all(":" in header for header in headers):
            raise click.UsageError('Write each header as --header "Name: value".')
        pairs = {name.strip(): value for name, _, value in (h.partition(":") for h in headers)}
        if sys.stderr.isatty():  # A person should see why the command waits.
            log.addHandler(logging.StreamHandler())
            log.setLevel(logging.INFO)
        deadline = Deadline(timeout)
        call = Invocation(
            url, bearer, api_key, pairs, a2a_version, deadline, output == "json", curl, verify
        )
        try:
            sys.exit(command(call, **own))
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except SettingError as error:  # An extra is missing.
            raise click.ClickException(str(error)) from None
        except A2AError as error:
            if isinstance(error, TimedOut):  # The client was given only what remained.
                error.reword(f"The call timed out after {timeout:g} s (--timeout).")
            note(f"Error: {error}")
            if isinstance(error, Unauthorized) and not (bearer or api_key or headers):
                note("Give credentials with --bearer or --api-key.")
            sys.exit(EXIT_CODES.get(type(error), 1))

    decorated: Any = run
    for add in [*reversed(OPTIONS), click.argument("url")]:
        decorated = add(decorated)
    return decorated  # type: ignore[no-any-return]
