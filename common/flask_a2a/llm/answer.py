"""A model's answer, put together from its chunks: the text, the tool calls and how it ended.

Services hang fields of their own on a message, and want them back. So every field is kept.
"""

import codecs
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ..core.wire import Json, new_id, read_json
from .faults import ServerFault
from .messages import ChatMessage, as_parts, text_in
from .words import without_thinking

# Values of finish_reason. Servers invent their own, so any other counts as cut short.
WHOLE = {"stop", "eos", "eos_token", "end_turn", "stop_sequence"}
WHOLE |= {"tool_calls", "function_call", "tool_use"}
BROKEN_OFF = {"", "error", "abort"}
# What tells one piece from another. Chunks repeat these, and continue any other string.
LABELS = ("type", "id", "index", "name", "format")


class Answer:
    """What the chunks so far have said about the answer."""

    def __init__(self) -> None:
        self.finish_reason = ""
        self.usage: Json = {}  # The counts of tokens, which only some servers send.
        self.pieces: list[str] = []
        self.tool_calls: list[Json] = []
        self.other_fields: Json = {}
        self._call_at: dict[int | None, Json] = {}

    @property
    def is_cut_short(self) -> bool:
        return self.finish_reason not in WHOLE

    def tokens(self, name: str) -> int | None:
        return count if isinstance(count := self.usage.get(name), int) else None

    def read(self, chunks: Iterable[Any]) -> Iterator[str]:
        """Takes in the chunks, and yields the answer's text."""
        # JSON writes an emoji as two halves, and a chunk may end between them.
        halves = (_in_utf_16(self._read_chunk(chunk)) for chunk in chunks)
        for text in without_thinking(codecs.iterdecode(halves, "utf-16-le", "replace")):
            self.pieces.append(text)
            yield text

    def _read_chunk(self, chunk: Any) -> str:
        text = ""
        try:
            self.usage |= (chunk or {}).get("usage") or {}
            for choice in (chunk or {}).get("choices") or []:
                if not self.finish_reason or not self.is_cut_short:  # No "stop" undoes a "length".
                    self.finish_reason = (choice.get("finish_reason") or self.finish_reason).lower()
                delta = dict(choice.get("delta") or {})
                for piece in delta.pop("tool_calls", None) or []:
                    self._read_call(piece)
                text += text_in(content := delta.pop("content", None) or "")
                not_text = [part for part in as_parts(content) if part.get("type") != "text"]
                _continue(self.other_fields, delta | {"content": not_text})
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ServerFault("sent a stream that is not a chat completion in text") from None
        return text

    def _read_call(self, piece: Json) -> None:
        """A call comes in pieces that share an index."""
        index, function = piece.pop("index", None), piece.pop("function", None) or {}
        if not isinstance(function.get("arguments"), str | None):  # The object, and not its JSON.
            function["arguments"] = json.dumps(function["arguments"])
        call = self._call_at.get(index)
        if call is None or _begins_another(call, piece.get("id"), index, function):
            call = {"id": new_id(), "type": "function", "function": {"name": "", "arguments": ""}}
            self._call_at[index] = call
            self.tool_calls.append(call)
        call |= {name: value for name, value in piece.items() if value}
        _continue(call["function"], function)

    def as_chat_message(self) -> ChatMessage:
        text, not_text = "".join(self.pieces), self.other_fields.get("content")
        content = not_text + as_parts(text) if not_text else text
        message = self.other_fields | {"role": "assistant", "content": content}
        if self.tool_calls:
            message["tool_calls"] = self.tool_calls
        as_json = _in_utf_16(json.dumps(message, ensure_ascii=False))
        return dict(json.loads(as_json.decode("utf-16-le", "replace")))


def _continue(held: Json, more: Json) -> None:
    """Adds a chunk's fields to those that came before it."""
    for name, value in more.items():
        if value in (None, []):
            continue
        if not held.get(name):
            held[name] = value
        elif isinstance(value, str) and name not in ("role", *LABELS):
            held[name] += value
        elif isinstance(value, list):
            if _is_same_piece(held[name][-1], value[0]):
                _continue(held[name][-1], value.pop(0))
            held[name] += value
        elif isinstance(value, dict):
            held[name] |= value


def _is_same_piece(last: Any, piece: Any) -> bool:
    if not (isinstance(last, dict) and isinstance(piece, dict) and "type" in last):
        return False
    return all(piece.get(name) in (None, last.get(name)) for name in LABELS)


def _begins_another(call: Json, id: str | None, index: int | None, function: Json) -> bool:
    """Some servers tell calls apart by id alone, and some give neither an id nor an index."""
    if id:
        return bool(id != call["id"])
    if index is not None or not function.get("name"):
        return False
    has_its_arguments = call["function"]["arguments"] and arguments_of(call) is not None
    is_other_tool = call["function"]["name"] not in ("", function["name"])
    return is_other_tool or bool(has_its_arguments and function.get("arguments"))


def arguments_of(call: Json) -> Json | None:
    """None unless the model wrote one whole JSON object, or nothing."""
    with suppress(ValueError):
        arguments = read_json(
            call["function"]["arguments"].strip().encode(errors="replace") or b"{}"
        )
        return arguments if isinstance(arguments, dict) else None
    return None


def _in_utf_16(text: str) -> bytes:
    """Read back, two halves are one character, and a half that has no partner is U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass")
