"""A connection to a model that ends with its task, even if the model has not yet said a word."""

import os
import socket
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..skills.turn import Turn
from .endpoint import Endpoint
from .faults import ServerFault

CONNECT_SECONDS = 5
WATCH_SECONDS = 0.2
RETRY_PAUSES = (0.5, 1.0)
PASSING_STATUSES = {408, 409, 429, *range(500, 600)}


class Connection:
    def __init__(self, turn: Turn, endpoint: Endpoint) -> None:
        self._turn = turn
        self._endpoint = endpoint
        self._socket: socket.socket | None = None
        # A little early, so that the task fails with our reason and not with a bare timeout.
        left = turn.seconds_left
        self._deadline = time.monotonic() + left - min(left / 5, 1)

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def chunks(self, **request: Any) -> Generator[Any, None, None]:
        """The chunks of one streamed chat completion. Any fault is a ServerFault."""
        import openai  # Only now, because it takes a second and 40 MB.

        try:
            with self._client() as client, self._open(client, request) as stream:
                _check_is_stream(stream.response)
                yield from stream
        except openai.APIConnectionError:
            raise ServerFault("is not answering") from None
        except openai.APIError as error:
            status = getattr(error, "status_code", 200)
            raise ServerFault(f"gave an error (HTTP {status})", error.body, status) from None
        except ValueError:
            raise ServerFault("sent a stream that is not JSON") from None

    def _open(self, client: Any, request: dict[str, Any]) -> Any:
        """Tries again after a passing fault. openai's own retries would sleep through a cancel."""
        import openai

        for usual_pause in RETRY_PAUSES:
            try:
                return self._send(client, request)
            except (openai.APIConnectionError, openai.APIStatusError) as error:
                pause = _pause_after(getattr(error, "response", None), usual_pause)
                if pause is None or pause >= self.seconds_left:
                    raise
            self._turn.sleep(pause)
        return self._send(client, request)

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        import openai

        self._turn.sleep(0)  # This stops the skill if the task has ended.
        # The watcher ends the wait. These limits are for when it has no socket to close yet.
        left = self.seconds_left + WATCH_SECONDS
        timeout = openai.Timeout(left, connect=min(left, CONNECT_SECONDS))
        return client.chat.completions.create(
            model=self._endpoint.name, stream=True, timeout=timeout, **request
        )

    @contextmanager
    def _client(self) -> Iterator[Any]:
        import openai

        done = threading.Event()
        key = self._endpoint.api_key or "none"  # openai insists on one.
        with openai.OpenAI(
            api_key=key,
            base_url=self._endpoint.url,
            default_headers=None if self._endpoint.is_environments_server else _only_the_key(key),
            max_retries=0,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._trace]}),
        ) as client:
            threading.Thread(target=self._watch, args=[done], daemon=True).start()
            try:
                yield client
            finally:
                done.set()

    def _trace(self, request: Any) -> None:
        request.extensions["trace"] = self._note_socket  # httpx reports each step here.

    def _note_socket(self, step: str, info: dict[str, Any]) -> None:
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")

    def _watch(self, done: threading.Event) -> None:
        """Hangs up when the task is canceled or its time is up, so that the model stops writing."""
        while not done.wait(min(self.seconds_left, WATCH_SECONDS) or WATCH_SECONDS):
            if self._socket and (not self.seconds_left or self._turn.canceled):
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)  # close() would not wake a reader.


def _only_the_key(key: str) -> dict[str, Any]:
    """Cancels the headers that openai makes from the environment and would send to any server."""
    import openai

    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom]
    omitted = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit)
    return {**omitted, "Authorization": f"Bearer {key}"}


def _check_is_stream(response: Any) -> None:
    """Some gateways send an error, or a login page, with the status 200."""
    media_type = response.headers.get("content-type", "")
    if "json" in media_type or "html" in media_type:
        body = response.read().decode(errors="replace")
        raise ServerFault(f"sent {media_type} and not a stream", body)


def _pause_after(response: Any, usual: float) -> float | None:
    """How long to wait before asking again, or None if that would not help."""
    if response is None:
        return usual
    if response.status_code not in PASSING_STATUSES:
        return None
    for header, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if (asked := response.headers.get(header, "")).isdecimal():
            return int(asked) * unit
    return usual
