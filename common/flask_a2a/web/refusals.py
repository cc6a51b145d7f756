"""Turns any exception into a JSON error, in the form of the binding that was called."""

import logging
from collections.abc import Callable

from flask import Response
from werkzeug.exceptions import HTTPException

from ..core.errors import Fault, ProtocolError
from ..core.rpc import json_reply
from ..core.wire import Json, new_id
from .http import HttpRefusal, reply_media_type

log = logging.getLogger(__name__)

BY_HTTP_STATUS = {
    401: Fault.UNAUTHENTICATED,
    403: Fault.PERMISSION_DENIED,
    404: Fault.NO_SUCH_ROUTE,
    405: Fault.METHOD_NOT_ALLOWED,
    413: Fault.TOO_LARGE,
}

RefusalWriter = Callable[[ProtocolError], Response]


def rest_error(error: ProtocolError) -> Json:
    code = error.http_status if isinstance(error, HttpRefusal) else error.fault.http_status
    status = {"code": code, "status": error.fault.grpc_status}
    return {"error": {**status, "message": str(error), "details": [error.info]}}


def rest_refusal(error: ProtocolError) -> Response:
    body = rest_error(error)
    return json_reply(body, body["error"]["code"], reply_media_type())


def error_reply(raised: Exception, write: RefusalWriter = rest_refusal) -> Response:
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
        fault = BY_HTTP_STATUS.get(raised.code or 0, Fault.INVALID_REQUEST)
        problem = raised.description or raised.name
        return HttpRefusal(fault, problem, raised.code or fault.http_status)
    reference = new_id()
    log.error("A request crashed. Reference: %s", reference, exc_info=raised)
    problem = f"The request crashed. The server's log has the traceback, at {reference}."
    return ProtocolError(Fault.INTERNAL_ERROR, problem)
