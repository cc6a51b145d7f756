"""A2A 1.0 over gRPC, for `flask-a2a serve --grpc-port`.

grpcio works neither after a fork nor under gevent, so it has a process of its own: the bridge. That
turns each gRPC call into the JSON-RPC request of the same name, and sends it to the HTTP port. So
the guard, the limits and every extension apply as they do to any other request.

This file is the agents' side, and imports no gRPC library. `__main__.py` is the bridge's process,
`bridge.py` passes a call on, and `protojson.py` translates its messages.
"""

import re
from functools import partial
from typing import Any

from flask import Flask, request, request_finished, request_started

from ...core.wire import Json, WireObject
from ...web.mount import Mount

MARK_HEADER = "X-Bridge-Mark"
PEER_HEADER = "X-Bridge-Peer"
# The workers share one pipe from the bridge. Its answers have one size, so each is read whole.
PORT_DIGITS = 5


class BridgeSetup(WireObject):
    """What the bridge needs to know. Only a worker that has loaded the agents can tell it."""

    address: str
    agents: dict[str, str]  # Each agent's tenant, and its JSON-RPC URL.
    mark: str  # A random word, by which the agents know the bridge's requests.
    max_message_bytes: int
    grace_seconds: float


def plug_in(mount: Mount, tenant: str, port: int, mark: str) -> None:
    """The tenant is the name by which a call picks this agent, if the port serves several."""
    mount.card_edits.append(partial(_add_interface, mount, port, tenant))
    request_started.connect(partial(_take_the_callers_address, mark), mount.app, weak=False)
    request_finished.connect(partial(_hear_the_bridge_out, mark), mount.app, weak=False)


def _add_interface(mount: Mount, port: int, tenant: str, card: Json, url: str) -> None:
    host = re.sub(r":\d+$", "", url.partition("://")[2].partition("/")[0])
    # There is no scheme, because clients give this to gRPC as it is, and gRPC takes HOST:PORT.
    address = mount.settings.grpc_public_address or f"{host}:{port}"
    interface = {"url": address, "protocolBinding": "GRPC", "protocolVersion": "1.0"}
    card["supportedInterfaces"].append(interface | ({"tenant": tenant} if tenant else {}))


def _take_the_callers_address(mark: str, app: Flask, **_: Any) -> None:
    """Otherwise every caller would seem to be on this machine, as the bridge is."""
    if request.headers.get(MARK_HEADER) == mark:
        request.remote_addr = request.environ["REMOTE_ADDR"] = request.headers[PEER_HEADER]


def _hear_the_bridge_out(mark: str, app: Flask, **_: Any) -> None:
    """A refusal leaves the body unread. To hang up while the bridge still sends would lose it."""
    if request.headers.get(MARK_HEADER) == mark:
        while request.input_stream.read(2**16):
            pass
