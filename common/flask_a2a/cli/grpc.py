"""serve --grpc-port: starts the gRPC bridge of ext/grpc, tells it of the agents, and stops it."""

import secrets
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import click

from ..web.mount import Mount
from .site import path_of

# For the last replies to reach their callers, once the workers have gone.
LAST_WORDS_SECONDS = 3


class BridgeProcess:
    def __init__(self) -> None:
        self._mark = secrets.token_hex(16)
        package = Path(__file__).parents[1]
        self._process = subprocess.Popen(
            [sys.executable, "-m", f"{package.name}.ext.grpc"],
            cwd=package.parent,  # The working folder may have an a2a.py or a grpc.py of its own.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,  # The workers share the pipes, so none may read ahead.
            start_new_session=True,  # It must outlast a Ctrl-C, to tell callers of their tasks.
        )

    def serve(self, mounts: Sequence[Mount], address: str, http_url: str) -> str:
        """Runs in each worker. Lists gRPC on the cards, and gives the address once it is open.

        If the bridge has ended, it gives "". Only the master knows whether that is a fault.
        """
        from ..ext.grpc import BridgeSetup, plug_in

        if not all("1.0" in each.dialects.served for each in mounts):
            raise click.ClickException("--grpc-port serves A2A 1.0. Add that to A2A_VERSIONS.")
        by_tenant = {
            unquote(path_of(each)).lstrip("/") if len(mounts) > 1 else "": each for each in mounts
        }
        setup = BridgeSetup(
            address=address,
            agents={tenant: f"{http_url}{path_of(each)}/" for tenant, each in by_tenant.items()},
            mark=self._mark,
            max_message_bytes=max(each.settings.max_body_bytes for each in mounts),
            grace_seconds=max(each.settings.grace_seconds for each in mounts) + LAST_WORDS_SECONDS,
        )
        if not (port := self._tell(setup.model_dump_json())):
            return ""
        for tenant, mount in by_tenant.items():
            plug_in(mount, tenant, port, self._mark)
        return f"{address.rpartition(':')[0]}:{port}"

    def _tell(self, line: str) -> int | None:
        """Gives the port. Closes this worker's ends of the pipes, so they end with the master."""
        from ..ext.grpc import PORT_DIGITS

        assert self._process.stdin and self._process.stdout
        with self._process.stdin as setups, self._process.stdout as answers:
            with suppress(BrokenPipeError):  # It has ended, and its answer may say why.
                setups.write(f"{line}\n".encode())
            answer = answers.read(PORT_DIGITS)
            if answer and not answer.isdigit():
                raise click.ClickException((answer + answers.readline()).decode().strip())
        return int(answer) if answer else None

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def refuse_new_calls(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        try:
            self._process.wait(LAST_WORDS_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
