"""Turns any exception into a JSON error, in the form of the binding that was called."""

import logging
from collections.abc import Callable

from flask import Response, request
from werkzeug.exceptions import HTTPException

from .errors import Fault, ProtocolError, quoted
from .http import json_reply, reply_media_type
from .wire import new_id

log = logging.getLogger(__name__)

BY_HTTP_STATUS = {
    401: Fault.UNAUTHENTICATED,
    403: Fault.PERMISSION_DENIED,
    404: Fault.NO_SUCH_ROUTE,
    405: Fault.METHOD_NOT_ALLOWED,
    413: Fault.TOO_LARGE,
}

RefusalWriter = Callable[[ProtocolError], Response]


def plain_refusal(error: ProtocolError) -> Response:
    return json_reply(error.to_rest(), error.http_status, reply_media_type())


def error_reply(raised: Exception, write: RefusalWriter = plain_refusal) -> Response:
    error = _as_refusal(raised)
    reply = write(error)
    if error.fault is Fault.UNAVAILABLE:
        reply.headers["Retry-After"] = "1"
    if error.fault is Fault.UNAUTHENTICATED:
        reply.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(raised, HTTPException):
        # Such as Allow, or an author's Retry-After.
        reply.headers.update([each for each in raised.get_headers() if each[0] != "Content-Type"])
    return reply


def _as_refusal(raised: Exception) -> ProtocolError:
    if isinstance(raised, ProtocolError):
        return raised
    if isinstance(raised, HTTPException):
        problem = raised.description or raised.name
        if raised is request.routing_exception:
            problem = (
                f"There is no {request.method} {quoted(request.path)} here. POST JSON-RPC to the "
                "agent's base URL, or GET /.well-known/agent-card.json under it."
            )
        fault = BY_HTTP_STATUS.get(raised.code or 0, Fault.INVALID_REQUEST)
        return ProtocolError(fault, problem, raised.code)
    reference = new_id()
    log.error("A request crashed. Reference: %s", reference, exc_info=raised)
    problem = f"The request crashed. The server's log has the traceback, at {reference}."
    return ProtocolError(Fault.INTERNAL_ERROR, problem)
