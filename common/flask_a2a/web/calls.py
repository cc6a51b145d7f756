"""The step that every binding shares: from an operation and its raw params to the service."""

from collections.abc import Callable
from typing import Any

from flask import Response, after_this_request, request

from ..protocol.card import without_older_fields
from ..protocol.dialects import DIALECTS, Dialect, require
from ..protocol.errors import Fault, ProtocolError
from ..protocol.fields import Json, Model
from ..protocol.operations import SENDING, STREAMING, Operation
from .context import agent, agent_url, current_user

EXTENSION_HEADERS = ("A2A-Extensions", "X-A2A-Extensions")


def asked_version() -> str | None:
    return request.headers.get("A2A-Version") or request.args.get("A2A-Version")


def dialect_for_task(name: str, otherwise: Dialect) -> Dialect:
    """0.1 and 0.3 share some method names. A task that is found by its alias is answered in 0.1."""
    task = agent.service.store.find(current_user(), name)
    if task and task.id != name and "0.1" in agent.settings.versions:
        return DIALECTS["0.1"]
    return otherwise


def require_0_1() -> None:
    """Other libraries' interfaces grew out of A2A 0.1, so A2A_VERSIONS counts them as that."""
    require("0.1", agent.settings.versions)


def perform(dialect: Dialect, operation: Operation, params: Model) -> Any:
    if operation is Operation.EXTENDED_CARD:
        return _extended_card(dialect)
    if operation in SENDING and agent.extensions_offered:
        _negotiate_extensions()
    if operation in STREAMING:
        hold_stream_slot()
    service = agent.service
    method = getattr(service.webhooks if "webhook" in operation else service, operation)
    if operation in SENDING or operation is Operation.SET_WEBHOOK:
        # A webhook is stored with the version that it is to be written in.
        return method(current_user(), params, dialect.version)
    return method(current_user(), params)


def take_stream_slot() -> Callable[[], None]:
    """Counts one more open stream, and returns the function that counts it closed."""
    slots = agent.service.stream_slots
    if not slots.acquire(blocking=False):
        limit = agent.settings.max_streams
        problem = f"The agent has its limit of {limit} open streams (A2A_MAX_STREAMS)."
        raise ProtocolError(Fault.UNAVAILABLE, f"{problem} Try again shortly, or poll.")
    return slots.release


def hold_stream_slot() -> None:
    """Counts this request as an open stream until its reply is closed."""
    release = take_stream_slot()

    @after_this_request
    def release_on_close(response: Response) -> Response:
        response.call_on_close(release)
        return response


def _extended_card(dialect: Dialect) -> Json:
    card = agent.card(agent_url(), extended=True)
    if dialect.version == "1.0":
        if card["capabilities"].get("extendedAgentCard"):
            return without_older_fields(card)
        problem = "This agent has no extended card. Its public card is the whole of it."
        raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
    if card.get("supportsAuthenticatedExtendedCard"):
        return card
    problem = "This agent has no card for authenticated callers. Read its public card."
    raise ProtocolError(Fault.EXTENDED_AGENT_CARD_NOT_CONFIGURED, problem)


def _negotiate_extensions() -> None:
    """Refuses a call that lacks a required extension, and names in the reply those in use."""
    header = next((name for name in EXTENSION_HEADERS if name in request.headers), "A2A-Extensions")
    asked = {uri.strip() for uri in request.headers.get(header, "").split(",")}
    offered = agent.extensions_offered
    if missing := [each.uri for each in offered if each.required and each.uri not in asked]:
        problem = f"This agent requires the header A2A-Extensions: {', '.join(missing)}"
        raise ProtocolError(Fault.EXTENSION_SUPPORT_REQUIRED, problem)
    if in_use := [each.uri for each in offered if each.uri in asked]:

        @after_this_request
        def name_them(response: Response) -> Response:
            response.headers[header] = ", ".join(in_use)
            return response
