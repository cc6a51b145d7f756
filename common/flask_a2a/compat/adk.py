"""Streams as google-adk's RemoteA2aAgent reads them.

It treats an artifact's chunks as a preview, and keeps only the last. Ours is empty, so ADK is sent
a last chunk that replaces the others with the whole text. The protocol allows that, but clients
that ignore `append` would show the text twice, so nobody else gets it. The log is not changed.
"""

from collections import defaultdict
from itertools import chain
from typing import Any

from ..core.agent import Handler
from ..core.log import Stream
from ..core.model import (
    ArtifactUpdate,
    Event,
    Message,
    Part,
    State,
    StatusUpdate,
    Task,
    agent_message,
    text_of,
)
from ..core.tasks import Call
from ..web.methods import STREAM
from ..web.mount import Mount

# ADK does not name itself. But it marks what its user said, and quotes what its other agents said.
USER_MARK = "is_user_input"
QUOTE_MARK = "<<<BEGIN_QUOTED_AGENT_CONTENT>>>"


def install(mount: Mount) -> None:
    mount.wrap([STREAM], _stream_for_adk)


def _stream_for_adk(proceed: Handler, call: Call) -> Any:
    events: Stream = proceed(call)
    first = next(events)
    # ADK's answer to a question may have neither mark, so the task's earlier messages count.
    is_adk = isinstance(task := first[0], Task) and any(map(_is_from_adk, task.history or []))
    events = chain(iter([first]), events)  # Given the list itself, chain would keep the task.
    return _as_adk_reads(events) if is_adk else events


def _is_from_adk(message: Message) -> bool:
    return any(
        USER_MARK in (part.metadata or {}) or QUOTE_MARK in (part.text or "")
        for part in message.parts
    )


def _as_adk_reads(stream: Stream) -> Stream:
    """It changes copies, because the task's other followers are handed the same events."""
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for events in stream:
        yield [_with_cancel_in_words(_with_whole_last_chunk(event, texts)) for event in events]


def _with_whole_last_chunk(event: Event, texts: dict[str, list[str]]) -> Event:
    """`texts` gathers the chunks of each artifact."""
    if not isinstance(event, ArtifactUpdate) or (event.last_chunk and not event.append):
        return event
    chunk = event.artifact
    texts[chunk.artifact_id].append(text_of(chunk.parts))
    if not event.last_chunk:
        return event
    whole = chunk.model_copy(update={"parts": [Part(text="".join(texts.pop(chunk.artifact_id)))]})
    return event.model_copy(update={"artifact": whole, "append": False})


def _with_cancel_in_words(event: Event) -> Event:
    """ADK's AgentTool returns the last words that it saw, which would be one stray chunk."""
    if not isinstance(event, StatusUpdate) or event.status.state is not State.CANCELED:
        return event
    words = agent_message("The task was canceled.", event.task_id, event.context_id)
    status = event.status.model_copy(update={"message": event.status.message or words})
    return event.model_copy(update={"status": status})
