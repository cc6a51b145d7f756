"""A gRPC server that passes each call to an agent, as the JSON-RPC request of the same name.

It is asynchronous, so an open stream holds no thread here and cannot keep another call waiting.
"""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

import grpc
import httpx
from a2a.types import a2a_pb2
from google.protobuf.descriptor import MethodDescriptor
from grpc.aio import ServicerContext
from grpc_reflection.v1alpha import reflection

from ...core.errors import Fault, ProtocolError, quoted
from ...core.wire import Json, write_json
from ...web.jsonrpc import write_request
from ...web.refusals import BY_HTTP_STATUS
from . import MARK_HEADER, PEER_HEADER, BridgeSetup, protojson

SERVICE = a2a_pb2.DESCRIPTOR.services_by_name["A2AService"]
# Metadata that is binary, is the bridge's own to give, or would be untrue of the HTTP connection.
NOT_A_HEADER = re.compile(
    r".*-bin|x.bridge.*|(grpc|content|accept)(-.*)?"
    r"|host|te|connection|expect|upgrade|transfer-encoding"
)
# An error travels in metadata, twice, and clients refuse more than 8 KiB of that.
MAX_ERROR_BYTES = 1500
BACKLOG = 10_000
# It is never used, but without one httpx would load the system's certificates for every call.
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

Headers = list[tuple[str, str]]


class Bridge:
    def __init__(self, setup: BridgeSetup) -> None:
        self.setup = setup
        options = {
            "grpc.max_receive_message_length": min(setup.max_message_bytes, 2**31 - 1),
            "grpc.so_reuseport": False,  # Or a second server could share the port unnoticed.
            # By default, grpcio cancels calls at random once a thousand arrive together.
            "grpc.server.max_pending_requests": BACKLOG,
            "grpc.server.max_pending_requests_hard_limit": BACKLOG,
        }
        handlers = {method.name: self._handler(method) for method in SERVICE.methods}
        self._server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
            options=list(options.items()),
        )
        # With reflection, a tool such as grpcurl needs no .proto file.
        reflection.enable_server_reflection([SERVICE.full_name], self._server)

    async def start(self) -> int:
        """Gives the port. If any free one was asked for, it is picked here."""
        port: int = self._server.add_insecure_port(self.setup.address)
        await self._server.start()
        return port

    async def stop(self) -> None:
        """Refuses new calls at once, and waits for those under way."""
        await self._server.stop(self.setup.grace_seconds)

    def _handler(self, method: MethodDescriptor) -> Any:
        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(partial(self._answer, method))
        return grpc.unary_unary_rpc_method_handler(partial(self._answer, method))

    async def _answer(
        self, method: MethodDescriptor, request: bytes, context: ServicerContext
    ) -> bytes | None:
        """If the caller hangs up, this is canceled, and so hangs up on the agent."""
        try:
            # Translating takes a thread, since a large message would hold up every other call.
            params = await asyncio.to_thread(protojson.read_request, method, request)
            url = self._agent_url(params.pop("tenant", ""))
            headers = [(MARK_HEADER, self.setup.mark), *_headers(context)]
            async with _post(url, write_request(method.name, params), headers) as response:
                if in_use := response.headers.get("A2A-Extensions"):
                    await context.send_initial_metadata([("a2a-extensions", in_use)])
                if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                    body = await response.aread()
                    return await asyncio.to_thread(_reply, method, body, response.status_code)
                async for line in response.aiter_lines():
                    if line.startswith("data: "):
                        event = line.removeprefix("data: ")
                        await context.write(await asyncio.to_thread(_reply, method, event))
        except ProtocolError as error:
            await _refuse(context, error)
        return None

    def _agent_url(self, tenant: str) -> str:
        agents = self.setup.agents
        # A lone agent has no tenant on its card, and ignores one as it does over JSON-RPC.
        if url := agents.get(tenant if len(agents) > 1 else ""):
            return url
        raise ProtocolError(
            Fault.NO_SUCH_ROUTE,
            f"No agent here has the tenant {quoted(tenant)}. "
            f"Set the request's tenant to one of: {', '.join(map(repr, agents))}.",
        )


def _headers(context: ServicerContext) -> Headers:
    metadata = context.invocation_metadata()
    passed = [(name, value.strip()) for name, value in metadata if not NOT_A_HEADER.fullmatch(name)]
    # Such as ipv4:10.0.0.7:40000, or ipv6:%5B::1%5D:40000.
    peer = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
    return [("Content-Type", "application/json"), (PEER_HEADER, peer), *passed]


@asynccontextmanager
async def _post(url: str, body: Json, headers: Headers) -> AsyncIterator[httpx.Response]:
    """Each call has its own connection, so a send never meets one that the agent is closing."""
    try:
        async with (
            httpx.AsyncClient(timeout=None, trust_env=False, verify=NO_TLS) as client,
            client.stream("POST", url, content=write_json(body), headers=headers) as response,
        ):
            yield response
    except (httpx.LocalProtocolError, UnicodeEncodeError):
        raise ProtocolError(Fault.INVALID_REQUEST, "Metadata must be printable ASCII.") from None
    except httpx.ConnectError:
        raise ProtocolError(Fault.UNAVAILABLE, "The agent is not taking calls.") from None
    except httpx.TransportError:
        problem = "The agent's process broke off the call. A message may have been taken."
        raise ProtocolError(Fault.OUTCOME_UNKNOWN, problem) from None


def _reply(method: MethodDescriptor, body: bytes | str, http_status: int = 200) -> bytes:
    """The protobuf form of a JSON-RPC result. Raises the error, if the agent gave one instead."""
    try:
        answer = json.loads(body)
    except ValueError:
        answer = None
    match answer:
        case {"jsonrpc": "2.0", "result": result}:
            return protojson.write_reply(method, result)
        case {"error": {"data": [dict(info)]} | {"details": [dict(info)]} as refusal} if (
            info.get("reason") in Fault.__members__
        ):
            error = ProtocolError(Fault[info["reason"]], refusal["message"])
            error.info = info
            raise error
    # The app that holds the agent has answered in its place, perhaps with a login page.
    fault = BY_HTTP_STATUS.get(http_status, Fault.INTERNAL_ERROR)
    raise ProtocolError(fault, f"The server answered with HTTP {http_status}, and not in A2A.")


async def _refuse(context: ServicerContext, error: ProtocolError) -> None:
    code = grpc.StatusCode[error.fault.grpc_status]
    if error.fault is Fault.OUTCOME_UNKNOWN:  # Clients retry UNAVAILABLE, and would send twice.
        code = grpc.StatusCode.UNKNOWN
    message = str(error).encode()[:MAX_ERROR_BYTES].decode(errors="ignore")
    status = protojson.write_status(code.value[0], message, [error.info])
    await context.abort(code, message, (("grpc-status-details-bin", status),))
