"""Turns A2A's messages and files into the messages of a chat completion."""

import base64
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..core.errors import A2AError
from ..core.wire import Json
from ..skills.file import File, Message
from .faults import FAULT, TOO_LONG

ChatMessage = dict[str, Any]
Content = str | File  # Text, or an image.


def question(text: str, files: Sequence[File]) -> ChatMessage:
    return _chat_message("user", [text, *map(file_content, files)])


def by_task(history: Sequence[Message]) -> list[list[Message]]:
    """Each is a turn of the conversation."""
    return [list(said) for _, said in groupby(history, lambda each: each.task_id)]


def as_chat_messages(said: Sequence[Message]) -> list[ChatMessage]:
    return [_chat_message(_role(each), _earlier_content(each)) for each in _without_faults(said)]


def joined(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Many chat templates refuse two messages in a row from the same side."""
    result: list[ChatMessage] = []
    for message in messages:
        last = result[-1] if result else {}
        if last.get("role") == message["role"] and not last.keys() & {"tool_calls", "tool_call_id"}:
            result[-1] = last | message | {"content": _both(last["content"], message["content"])}
        else:
            result.append(message)
    return result


def _both(first: Any, second: Any) -> Any:
    """A message's content is text or, if it has images, a list of parts."""
    if isinstance(first, str) and isinstance(second, str):
        return "\n\n".join(filter(None, [first, second]))
    return as_parts(first) + as_parts(second)


def as_parts(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def text_in(content: Any) -> str:
    return "".join(part["text"] for part in as_parts(content) if part.get("type") == "text")


def merge(held: Json, more: Json) -> None:
    """At any depth, a value replaces the one that is held, unless it is empty."""
    for name, value in more.items():
        if isinstance(value, dict) and isinstance(held.get(name), dict):
            merge(held[name], value)
        elif value or (value is not None and name not in held):
            held[name] = value


def with_standard_fields(message: ChatMessage) -> ChatMessage:
    """A model's message, less what only its own service knows."""
    if message["role"] != "assistant":
        return message
    calls = [
        {name: call[name] for name in ("id", "type", "function")}
        for call in message.get("tool_calls", [])
    ]
    standard = {"role": "assistant", "content": text_in(message["content"])}
    return standard | {"tool_calls": calls} if calls else standard


def _without_faults(history: Sequence[Message]) -> list[Message]:
    """The model said none of these. A message that did not fit would spoil every later turn."""
    kept: list[Message] = []
    for message in history:
        if message.role == "user" or not (fault := (message.metadata or {}).get(FAULT)):
            kept.append(message)
        elif fault == TOO_LONG:
            del kept[-1:]
    return kept


def _role(message: Message) -> str:
    return "user" if message.role == "user" else "assistant"


def file_content(file: File) -> Content:
    """`file.text` rejects the task if the file is a URL, or is not UTF-8."""
    return file if file.media_type.lower().startswith("image/") and file.content else file.text


def _earlier_content(message: Message) -> list[Content]:
    """A file that cannot be passed on is named, so that it does not spoil every later turn."""
    content: list[Content] = [message.text]
    if message.data is not None:
        content.append(json.dumps(message.data, ensure_ascii=False))
    for file in message.files:
        try:
            # The API takes images from the user alone.
            content.append(file_content(file) if message.role == "user" else file.text)
        except A2AError:
            content.append(f"(A file that is not shown: {file.name or file.media_type})")
    return content


def _chat_message(role: str, content: list[Content]) -> ChatMessage:
    text = "\n\n".join(each for each in content if isinstance(each, str) and each)
    images = [_image_part(each) for each in content if isinstance(each, File)]
    if not images:  # Not every server takes a list of parts.
        return {"role": role, "content": text}
    return {"role": role, "content": as_parts(text) + images}


def _image_part(image: File) -> dict[str, Any]:
    encoded = base64.b64encode(image.content or b"").decode()
    return {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{encoded}"}}
