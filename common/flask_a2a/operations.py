"""What each operation does. Every version and every binding ends up at this table."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

from flask import Response, after_this_request, request

from .dialect import Dialect
from .errors import Fault, ProtocolError
from .params import SENDING, Operation
from .store import ExtraWrite
from .tasks import Stream, Tasks, refuse_webhooks
from .wire import Json

if TYPE_CHECKING:
    from .mount import Mount

EXTENSION_HEADERS = ("A2A-Extensions", "X-A2A-Extensions")


@dataclass
class Call:
    """A request, once it has been read."""

    mount: Mount
    user: str
    dialect: Dialect
    operation: Operation
    params: Any
    extra_writes: list[ExtraWrite] = field(default_factory=list)  # Committed with its message.
    notes: Json = field(default_factory=dict)  # Stored for its turn, which may run elsewhere.

    @property
    def tasks(self) -> Tasks:
        return self.mount.tasks


OPERATIONS: dict[Operation, Callable[[Call], Any]] = {
    Operation.SEND: lambda call: call.tasks.send(call),
    Operation.STREAM: lambda call: open_stream(call.mount, call.tasks.stream(call)),
    Operation.GET: lambda call: call.tasks.get(call.user, call.params),
    Operation.LIST: lambda call: call.tasks.list_tasks(call.user, call.params),
    Operation.CANCEL: lambda call: call.tasks.cancel(call.user, call.params),
    Operation.SUBSCRIBE: lambda call: open_stream(
        call.mount, call.tasks.subscribe(call.user, call.params)
    ),
    Operation.EXTENDED_CARD: lambda call: _extended_card(call.mount),
    # ext/webhooks replaces these four.
    Operation.SET_WEBHOOK: lambda call: refuse_webhooks(),
    Operation.GET_WEBHOOK: lambda call: refuse_webhooks(),
    Operation.LIST_WEBHOOKS: lambda call: refuse_webhooks(),
    Operation.DELETE_WEBHOOK: lambda call: refuse_webhooks(),
}


def check_and_perform(call: Call) -> Any:
    """Each binding reaches this as `mount.perform`."""
    if call.operation in SENDING and call.mount.a2a.protocol_extensions:
        _negotiate_extensions(call)
    for check in call.mount.before_call:
        check(call)
    for header, perform_instead in call.mount.by_header.items():
        if header in request.headers:
            return perform_instead(call)
    return call.mount.operations[call.operation](call)


def open_stream(mount: Mount, events: Stream) -> Stream:
    """Counts an open stream until the reply is closed, and takes its first event at once.

    So a refusal is raised here, before any of the reply has been sent.
    """
    # An app's own after_request may replace the response, so the stream's end releases it too.
    release = weakref.finalize(events, take_stream_slot(mount))

    @after_this_request
    def release_on_close(response: Response) -> Response:
        response.call_on_close(release)
        return response

    try:
        # Given the list itself, chain would keep the whole task for as long as the stream lasts.
        return chain(iter([next(events)]), events)
    except ProtocolError:
        release()
        raise


def take_stream_slot(mount: Mount) -> Callable[[], None]:
    """Counts one more open stream, and returns the function that counts it closed."""
    if not mount.stream_slots.acquire(blocking=False):
        limit = mount.settings.max_streams
        problem = f"The agent has its limit of {limit} open streams (A2A_MAX_STREAMS)."
        raise ProtocolError(Fault.UNAVAILABLE, f"{problem} Try again shortly, or poll.")
    return mount.stream_slots.release


def _extended_card(mount: Mount) -> Json:
    card = mount.card(mount.url(), extended=True)
    if not card["capabilities"].get("extendedAgentCard"):
        problem = "This agent has no extended card. Its public card is the whole of it."
        raise ProtocolError(Fault.UNSUPPORTED_OPERATION, problem)
    return card


def _negotiate_extensions(call: Call) -> None:
    """Refuses a call that lacks a required extension, and names in the reply those in use."""
    header = next((name for name in EXTENSION_HEADERS if name in request.headers), "A2A-Extensions")
    asked = {uri.strip() for uri in request.headers.get(header, "").split(",")}
    offered = call.mount.a2a.protocol_extensions
    if missing := [each.uri for each in offered if each.required and each.uri not in asked]:
        problem = f"This agent requires the header A2A-Extensions: {', '.join(missing)}"
        raise ProtocolError(Fault.EXTENSION_SUPPORT_REQUIRED, problem)
    if in_use := [each.uri for each in offered if each.uri in asked]:
        call.notes["extensions"] = in_use

        @after_this_request
        def name_them(response: Response) -> Response:
            response.headers[header] = ", ".join(in_use)
            return response
