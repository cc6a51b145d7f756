"""The tool calls in a model's reply: put together from pieces, and judged before any is made."""

import json
from contextlib import suppress

from ..core.errors import quoted
from ..core.wire import Json, new_id, read_json
from .messages import ChatMessage, merge

TWO_NAMES = "--two-names--"  # In place of the name of a call whose pieces disagree about it.


def assembled(pieces: list[Json]) -> list[Json]:
    """A call comes in pieces that share an index. Only its arguments run on from piece to piece."""
    calls: list[Json] = []
    call_at: dict[int | None, Json] = {}
    for piece in pieces:
        index, more = piece.pop("index", None), piece.get("function") or {}
        call = call_at.get(index)
        if call is None or _begins_another(call, piece.get("id"), index, more):
            call = {"id": new_id(), "type": "function", "function": {"name": "", "arguments": ""}}
            call_at[index] = call
            calls.append(call)
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        if more.get("name") and more["name"] != name:
            name = TWO_NAMES if name else str(more["name"])
        added = more.get("arguments")  # Some servers send the object, and not its JSON.
        arguments += json.dumps(added) if isinstance(added, dict) else added or ""
        merge(call, piece)
        call["function"] |= {"name": name, "arguments": arguments}
    return calls


def _begins_another(call: Json, id: str | None, index: int | None, more: Json) -> bool:
    """Some servers tell calls apart by id alone, and some give neither an id nor an index."""
    if id:
        return bool(id != call["id"])
    if index is not None or not more.get("name"):
        return False
    has_its_arguments = call["function"]["arguments"] and arguments_of(call) is not None
    is_other_tool = call["function"]["name"] not in ("", more["name"])
    return is_other_tool or bool(has_its_arguments and more.get("arguments"))


def arguments_of(call: Json) -> Json | None:
    return read_object(call["function"]["arguments"].strip() or "{}")


def read_object(text: str) -> Json | None:
    """None unless the model wrote one whole JSON object."""
    with suppress(ValueError):
        value = read_json(text.encode(errors="replace"))
        return value if isinstance(value, dict) else None
    return None


def flaw_in(calls: list[Json]) -> str:
    """Why none of these may be made. One that has lost its arguments would use its defaults."""
    written = [(call["function"]["name"], call["function"]["arguments"].strip()) for call in calls]
    with_arguments = {name for name, arguments in written if arguments}
    for call, (name, arguments) in zip(calls, written, strict=True):
        if arguments_of(call) is None:
            return f"The arguments must be one JSON object, and not {quoted(arguments)}."
        if name in ("", TWO_NAMES) or (not arguments and name in with_arguments):
            return "A call's name and its arguments came apart."
    return "Two of them have one id." if len({call["id"] for call in calls}) < len(calls) else ""


def sendable(message: ChatMessage) -> ChatMessage:
    """A server may parse earlier calls again, and refuse the conversation if it cannot."""
    calls = []
    for call in message.get("tool_calls", []):
        name = call["function"]["name"] or "unnamed"
        arguments = call["function"]["arguments"] if arguments_of(call) else "{}"
        calls.append(call | {"function": call["function"] | {"name": name, "arguments": arguments}})
    return message | {"tool_calls": calls} if calls else message
