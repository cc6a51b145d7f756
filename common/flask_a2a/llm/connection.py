"""One streamed request to a model. It runs on the shared loop, where a cancel ends any wait."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from ..core.wire import Json
from ..skills.async_loop import shared_loop
from ..skills.turn import Turn
from .endpoint import Endpoint
from .faults import ServerFault

CONNECT_SECONDS = 5
SHORTEST_PAUSE, LONGEST_PAUSE = 0.002, 0.05


def chunks(turn: Turn, endpoint: Endpoint, body: Json) -> Generator[Any, None, None]:
    """The JSON of each chunk. Raises ServerFault, or TimeoutError when the task's time is up."""
    turn.sleep(0)  # This stops the skill if the task has ended.
    arrived: deque[Any] = deque()
    client = _client(endpoint)  # Making one is slow, so it must not be done on the loop.
    # A little early, so that the task fails with our reason and not with a bare timeout.
    seconds = turn.seconds_left - min(turn.seconds_left / 5, 1)
    receiving = _receive(client, body, seconds, arrived.append)
    future = asyncio.run_coroutine_threadsafe(receiving, shared_loop())
    try:
        pause = SHORTEST_PAUSE
        while not future.done() or arrived:
            if arrived:
                yield arrived.popleft()
                pause = SHORTEST_PAUSE
            else:
                turn.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
        future.result()
    finally:
        future.cancel()  # That closes the connection, so the model stops writing.


async def _receive(client: Any, body: Json, seconds: float, keep: Callable[[Any], None]) -> None:
    import anyio
    import openai

    # `post` takes any field, and gives the chunks with every field that the server put in them.
    as_json = {"cast_to": object, "stream": True, "stream_cls": openai.AsyncStream[object]}
    try:
        with anyio.fail_after(seconds):  # openai sees this, and begins no wait that outlasts it.
            async with client, await client.post("/chat/completions", body=body, **as_json) as sse:
                await _check_is_stream(sse.response)
                async for chunk in sse:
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


def _client(endpoint: Endpoint) -> Any:
    import openai  # Only now, because it takes a second and 40 MB.

    key = endpoint.api_key or "none"  # openai insists on one.
    headers: Json = {}
    if not endpoint.is_environments_server:
        # openai makes these from the environment, and would send them to any server.
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        names = [line.partition(":")[0].strip() for line in custom]
        headers = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit)
    return openai.AsyncOpenAI(
        api_key=key,
        base_url=endpoint.url,
        default_headers=headers and headers | {"Authorization": f"Bearer {key}"},
        timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
    )
