"""One streamed request to a model. It runs on the shared loop, where a cancel ends any wait."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from ..core.turn import Misuse
from ..core.wire import Json
from ..settings import origin_of
from ..skills.async_loop import is_on_the_loop, shared_loop
from ..skills.turn import BLOCKS_THE_LOOP, Turn
from .endpoint import Endpoint
from .faults import ServerFault

CONNECT_SECONDS = 5
SHORTEST_PAUSE, LONGEST_PAUSE = 0.002, 0.05


def chunks(turn: Turn, endpoint: Endpoint, body: Json) -> Generator[Any, None, None]:
    """The JSON of each chunk. Raises ServerFault, or TimeoutError when the task's time is up."""
    if is_on_the_loop():  # It would wait for itself.
        raise Misuse(BLOCKS_THE_LOOP)
    turn.sleep(0)  # This stops the skill if the task has ended.
    # A little early, so that the task fails with our reason and not with a bare timeout.
    deadline = time.monotonic() + turn.seconds_left - min(turn.seconds_left / 5, 1)
    arrived: deque[Any] = deque()
    client = _client(endpoint, deadline)  # Making one is slow, so it must not be done on the loop.
    receiving = _receive(client, body, arrived.append)
    future = asyncio.run_coroutine_threadsafe(receiving, shared_loop())
    try:
        pause = SHORTEST_PAUSE
        while not future.done() or arrived:
            if time.monotonic() > deadline and not future.done():
                raise TimeoutError
            if arrived:
                yield arrived.popleft()
                pause = SHORTEST_PAUSE
            else:
                turn.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
        future.result()
    finally:
        future.cancel()  # That closes the connection, so the model stops writing.


async def _receive(client: Any, body: Json, keep: Callable[[Any], None]) -> None:
    import openai

    # `post` takes any field, and gives the chunks with every field that the server put in them.
    as_json = {"cast_to": object, "stream": True, "stream_cls": openai.AsyncStream[object]}
    try:
        async with client, await client.post("/chat/completions", body=body, **as_json) as stream:
            await _check_is_stream(stream.response)
            async for chunk in stream:
                keep(chunk)
    except openai.APIConnectionError:
        raise ServerFault("is not answering") from None
    except openai.APIError as error:
        status = getattr(error, "status_code", 200)
        raise ServerFault(f"gave an error (HTTP {status})", error.body, status) from None
    except ValueError:
        raise ServerFault("sent a stream that is not JSON") from None


async def _check_is_stream(response: Any) -> None:
    """Some gateways send an error, or a login page, with the status 200."""
    media_type = response.headers.get("content-type", "")
    if "json" in media_type or "html" in media_type:
        body = (await response.aread()).decode(errors="replace")
        raise ServerFault(f"sent {media_type} and not a stream", body)


def _client(endpoint: Endpoint, deadline: float) -> Any:
    import openai  # Only now, because it takes a second and 40 MB.

    async def forbid_a_long_wait(response: Any) -> None:
        seconds = response.headers.get("Retry-After", "")
        if seconds.isdecimal() and time.monotonic() + int(seconds) > deadline:
            response.headers["X-Should-Retry"] = "false"  # openai obeys this.

    key = endpoint.api_key or "none"  # openai insists on one.

    async def keep_secrets_to_their_server(request: Any) -> None:
        """openai makes headers from the environment, and would send them to any server."""
        is_redirected = origin_of(str(request.url)) != origin_of(endpoint.url)
        if endpoint.is_environments_server and not is_redirected:
            return
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        for line in [*custom, "OpenAI-Organization", "OpenAI-Project"]:
            request.headers.pop(line.partition(":")[0].strip(), None)
        if not is_redirected:
            request.headers.setdefault("Authorization", f"Bearer {key}")

    hooks: Json = {"request": [keep_secrets_to_their_server], "response": [forbid_a_long_wait]}
    return openai.AsyncOpenAI(
        api_key=key,
        base_url=endpoint.url,
        http_client=openai.DefaultAsyncHttpxClient(event_hooks=hooks),
        timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
    )
