"""A model's answer, put together from its chunks: the text, the tool calls and how it ended.

Services hang fields of their own on a message, and want them back. So every field is kept.
"""

import codecs
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core.wire import Json
from .faults import ServerFault
from .messages import ChatMessage, as_parts, merge, text_in
from .tool_calls import assembled
from .words import without_thinking

# Values of finish_reason. Servers invent their own, so any other counts as cut short.
WHOLE = {"stop", "eos", "eos_token", "end_turn", "stop_sequence"}
WHOLE |= {"tool_calls", "function_call", "tool_use"}
BROKEN_OFF = {"", "error", "abort"}
# What tells one piece from another. Chunks repeat these, and continue any other string.
LABELS = ("type", "id", "index", "name", "format")
# A piece of a list goes on from the one before it only if it has one of these.
TEXTS = {"text", "thinking", "summary", "signature"}


@contextmanager
def _checking_the_shape() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ServerFault("sent a stream that is not a chat completion in text") from None


class Answer:
    """What the chunks so far have said. `message` is there once they have all been read."""

    def __init__(self) -> None:
        self.finish_reason = ""
        self.usage: Json = {}  # The counts of tokens, which only some servers send.
        self.pieces: list[str] = []
        self.message: ChatMessage = {}
        self._call_pieces: list[Json] = []
        self._other_fields: Json = {}

    @property
    def is_cut_short(self) -> bool:
        return self.finish_reason not in WHOLE

    def tokens(self, name: str) -> int | None:
        return count if isinstance(count := self.usage.get(name), int) else None

    @property
    def tokens_read(self) -> int:
        count = self.tokens("prompt_tokens") or 0
        match self.usage:
            case {"prompt_tokens_details": {"cached_tokens": int(cached)}} if cached > count:
                return count + cached  # Most servers have counted them in.
        return count

    def read(self, chunks: Iterable[Any]) -> Iterator[str]:
        """Takes in the chunks, and yields the answer's text."""
        # JSON writes an emoji as two halves, and a chunk may end between them.
        halves = (_in_utf_16(self._read_chunk(chunk or {})) for chunk in chunks)
        for text in without_thinking(codecs.iterdecode(halves, "utf-16-le", "replace")):
            self.pieces.append(text)
            yield text
        as_json = _in_utf_16(json.dumps(self._whole_message(), ensure_ascii=False))
        self.message = json.loads(as_json.decode("utf-16-le", "replace"))

    @_checking_the_shape()
    def _read_chunk(self, chunk: Any) -> str:
        text = ""
        self.usage |= chunk.get("usage") or {}
        for choice in chunk.get("choices") or []:
            delta = dict(choice.get("delta") or {})
            if self.finish_reason in WHOLE and delta.get("tool_calls"):
                self.finish_reason = ""  # It had not finished after all.
            if self.finish_reason in ("", *WHOLE):  # No "stop" undoes a "length".
                self.finish_reason = (choice.get("finish_reason") or self.finish_reason).lower()
            self._call_pieces += delta.pop("tool_calls", None) or []
            parts = as_parts(delta.pop("content", None))
            text += text_in(parts)
            not_text = [part for part in parts if part.get("type") != "text"]
            _continue(self._other_fields, delta | {"content": not_text})
        return text

    @_checking_the_shape()
    def _whole_message(self) -> ChatMessage:
        text, not_text = "".join(self.pieces), self._other_fields.get("content")
        content = not_text + as_parts(text) if not_text else text
        calls = {"tool_calls": assembled(self._call_pieces)} if self._call_pieces else {}
        return self._other_fields | {"role": "assistant", "content": content} | calls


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
            merge(held[name], value)


def _is_same_piece(last: Any, piece: Any) -> bool:
    if not (isinstance(last, dict) and isinstance(piece, dict) and piece.keys() & TEXTS):
        return False
    return all(piece.get(name) in (None, last.get(name)) for name in LABELS)


def _in_utf_16(text: str) -> bytes:
    """Read back, two halves are one character, and a half that has no partner is U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass")
