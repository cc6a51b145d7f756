"""The tool calls in a model's reply: put together from pieces, and judged before any is made."""

import json
from contextlib import suppress

from ..core.errors import quoted
from ..core.wire import Json, new_id, read_json
from .messages import ChatMessage


def assembled(pieces: list[Json]) -> list[Json]:
    """A call comes in pieces that share an index. Only its arguments run on from piece to piece."""
    calls: list[Json] = []
    call_at: dict[int | None, Json] = {}
    for piece in pieces:
        more = piece.get("function") or {}
        call = call_at.get(piece.get("index"))
        if call is None or _begins_another(piece, more, call):
            call = {"id": new_id(), "type": "function", "function": {"name": "", "arguments": ""}}
            calls.append(call)
            call_at[piece.get("index")] = call
        function, arguments = call["function"], more.get("arguments")
        call |= {key: each for key, each in piece.items() if each and key != "index"}
        call["function"] = function
        function["name"] = function["name"] or str(more.get("name") or "")
        if isinstance(arguments, dict):  # Some servers send the object, and not its JSON.
            arguments = json.dumps(arguments)
        function["arguments"] += arguments or ""
    return calls


def _begins_another(piece: Json, more: Json, call: Json) -> bool:
    """Some servers tell calls apart by id alone, and some give neither an id nor an index."""
    if piece.get("id"):
        return bool(piece["id"] != call["id"])
    if piece.get("index") is not None or not more.get("name"):
        return False
    has_its_arguments = call["function"]["arguments"] and arguments_of(call) is not None
    is_other_tool = call["function"]["name"] not in ("", more["name"])
    return is_other_tool or bool(has_its_arguments and more.get("arguments"))


def arguments_of(call: Json) -> Json | None:
    """None unless the model wrote one whole JSON object, or nothing."""
    written = call["function"]["arguments"].strip() or "{}"
    with suppress(ValueError):
        arguments = read_json(written.encode(errors="replace"))
        return arguments if isinstance(arguments, dict) else None
    return None


def flaw_in(calls: list[Json]) -> str:
    """Why none of these may be made. One that has lost its arguments would use its defaults."""
    written = [(call["function"]["name"], call["function"]["arguments"].strip()) for call in calls]
    with_arguments = {name for name, arguments in written if arguments}
    for call, (name, arguments) in zip(calls, written, strict=True):
        if arguments_of(call) is None:
            return f"The arguments must be one JSON object, and not {quoted(arguments)}."
        if not name or (not arguments and name in with_arguments):
            return "A call's name and its arguments came apart."
    return ""


def sendable(message: ChatMessage) -> ChatMessage:
    """A server may parse earlier calls again, and refuse the conversation if it cannot."""
    calls = []
    for call in message.get("tool_calls", []):
        name = call["function"]["name"] or "unnamed"
        arguments = call["function"]["arguments"] if arguments_of(call) else "{}"
        calls.append(call | {"function": {"name": name, "arguments": arguments}})
    return message | {"tool_calls": calls} if calls else message
