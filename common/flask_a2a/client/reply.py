"""Reads a response's body: its JSON, each event of its stream, or the error that it holds."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import requests
import urllib3
from sseclient import SSEClient

from ..core.errors import Fault, quoted
from ..core.wire import Json
from .deadline import Deadline
from .errors import CallError, RemoteError, Unauthorized

MAX_REPLY_BYTES = 256 * 2**20
KEEP_ALIVES = ("ping", "heartbeat", "keepalive")  # Some servers send an event and not a comment.
NO_DATA = ("", "[DONE]")  # Some servers end a stream as OpenAI's API does.
TEMPORARY_STATUSES = (408, 429, 502, 503, 504)
TEMPORARY_REASONS = (Fault.UNAVAILABLE.name, Fault.OUTCOME_UNKNOWN.name)
# Over HTTP+JSON, a2a-sdk 0.3 tells the kind of an error by its HTTP status alone.
FAULTS_BY_STATUS = {
    404: Fault.TASK_NOT_FOUND,
    409: Fault.TASK_NOT_CANCELABLE,
    415: Fault.CONTENT_TYPE_NOT_SUPPORTED,
    422: Fault.INVALID_PARAMS,
    501: Fault.UNSUPPORTED_OPERATION,
}


class Reply:
    """A response whose body is still to be read."""

    def __init__(self, response: requests.Response, deadline: Deadline) -> None:
        self.is_stream = "text/event-stream" in response.headers.get("Content-Type", "").lower()
        self._response = response
        self._deadline = deadline

    def results(self, bare_errors: bool = False) -> Iterator[Any]:
        """The body's JSON, or each event's, less any JSON-RPC envelope. Raises on an error.

        An event that is not JSON is given as its text, so that those after it can still be read.
        With `bare_errors`, a refusal may be {"message": …}, with no "error" around it.
        """
        if self.is_stream and self._response.ok:
            for event in SSEClient(cast(Any, self._chunks())).events():
                if event.data.strip() not in NO_DATA and event.event not in KEEP_ALIVES:
                    yield self._read(event.data, may_be_text=event.event != "error")
        else:
            text = b"".join(self._chunks()).decode("utf-8-sig", "replace")
            yield self._read(text, may_be_bare=bare_errors and not self._response.ok)

    def _chunks(self) -> Iterator[bytes]:
        if vars(self._response)["_content_consumed"]:  # An auth's hook has read the body.
            yield self._response.content
            return
        size = 0
        # Unlike iter_content, read1 gives what has arrived, however the body is framed.
        while chunk := self._response.raw.read1(2**16, decode_content=True):
            self._deadline.left()
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise RemoteError(f"The reply is over the limit of {MAX_REPLY_BYTES} bytes.")
            yield chunk
        self._deadline.left()

    def _read(self, text: str, may_be_text: bool = False, may_be_bare: bool = False) -> Any:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = None
        error = value.get("error") if isinstance(value, dict) else None
        if may_be_bare and isinstance(value, dict) and "message" in value:
            fault = FAULTS_BY_STATUS.get(self._response.status_code)
            error = error if isinstance(error, dict) else {"code": fault and fault.code} | value
        if error or self._response.status_code >= 300 or (value is None and not may_be_text):
            raise self._as_error(error if isinstance(error, dict) else {"message": error}, text)
        if value is None:
            return text
        return value.get("result", value) if isinstance(value, dict) else value

    def _as_error(self, error: Json, text: str) -> CallError:
        status, url = self._response.status_code, self._response.url
        said = str(error.get("message", error) or "")
        if status in (401, 403):
            return Unauthorized(f"{url} refused the call's credentials (HTTP {status}). {said}")
        info = _error_info(error)
        reason = info.get("reason")
        if (code := _jsonrpc_code(error, reason)) is not None:
            raised = RemoteError(f"Error {code}: {said}", code, status)
        else:
            said = said or f"{quoted(text)} is not an A2A reply."
            raised = RemoteError(f"HTTP {status} from {url}: {said}", None, status)
        raised.reason = reason
        raised.task_id = _task_left_running(info)
        raised.retry_after = _retry_after(self._response)
        raised.is_temporary = status in TEMPORARY_STATUSES or reason in TEMPORARY_REASONS
        return raised


def _error_info(error: Json) -> Json:
    """The ErrorInfo, which JSON-RPC lists under "data", and REST under "details"."""
    details = error.get("data") or error.get("details")
    for detail in details if isinstance(details, list) else [details]:
        if isinstance(detail, dict) and isinstance(detail.get("reason"), str):
            return detail
    return {}


def _jsonrpc_code(error: Json, reason: str | None) -> int | None:
    """A REST error has an HTTP status for its code, and names its kind as its reason."""
    if isinstance(code := error.get("code"), int) and not 400 <= code < 600:
        return code
    if reason and reason in Fault.__members__ and reason != Fault.NO_SUCH_ROUTE.name:
        return Fault[reason].code
    return None


def _task_left_running(info: Json) -> str | None:
    match info:
        case {"reason": Fault.OUTCOME_UNKNOWN.name, "metadata": {"taskId": str(task_id)}}:
            return task_id
    return None


def _retry_after(response: requests.Response) -> float:
    """The header holds seconds or a date."""
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0
