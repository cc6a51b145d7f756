"""Two checks around a call: the limit on open streams, and the protocol extensions in use."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Response, after_this_request, request

from ..core.agent import Handler
from ..core.errors import Fault, ProtocolError
from ..core.log import Stream
from ..durable.tasks import UsersCall
from .methods import SENDING, STREAMING
from .mount import Mount

EXTENSION_HEADERS = ("A2A-Extensions", "X-A2A-Extensions")


def install(mount: Mount) -> None:
    mount.wrap(STREAMING, partial(_count_stream, mount))
    if mount.about.extensions:
        mount.wrap(SENDING, partial(_negotiate_extensions, mount))


def take_stream_slot(mount: Mount) -> Callable[[], None]:
    """Counts one more open stream, and returns the function that counts it closed."""
    if not mount.stream_slots.acquire(blocking=False):
        limit = mount.settings.max_streams
        problem = f"The agent has its limit of {limit} open streams (A2A_MAX_STREAMS)."
        raise ProtocolError(Fault.UNAVAILABLE, f"{problem} Try again shortly, or poll.")
    return mount.stream_slots.release


def _count_stream(mount: Mount, proceed: Handler, call: UsersCall) -> Any:
    release = take_stream_slot(mount)
    try:
        events = _as_generator(proceed(call))
    except BaseException:
        release()
        raise
    # An app's own after_request may replace the response, so the stream's end releases it too.
    release_once = weakref.finalize(events, release)

    @after_this_request
    def release_on_close(response: Response) -> Response:
        response.call_on_close(release_once)
        return response

    return events


def _as_generator(events: Stream) -> Stream:
    yield from events  # Not every iterator can have a finalizer.


def _negotiate_extensions(mount: Mount, proceed: Handler, call: UsersCall) -> Any:
    """Refuses a send that lacks a required extension, and names in the reply those in use."""
    header = next((name for name in EXTENSION_HEADERS if name in request.headers), "A2A-Extensions")
    asked = {uri.strip() for uri in request.headers.get(header, "").split(",")}
    offered = mount.about.extensions
    if missing := [each.uri for each in offered if each.required and each.uri not in asked]:
        problem = f"This agent requires the header A2A-Extensions: {', '.join(missing)}"
        raise ProtocolError(Fault.EXTENSION_SUPPORT_REQUIRED, problem)
    if in_use := [each.uri for each in offered if each.uri in asked]:
        call.notes["extensions"] = in_use

        @after_this_request
        def name_them(response: Response) -> Response:
            response.headers[header] = ", ".join(in_use)
            return response

    return proceed(call)
