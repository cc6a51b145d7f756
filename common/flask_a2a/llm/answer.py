"""A model's answer, put together from its chunks: the text, the tool calls and how it ended."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..core.wire import Json, new_id, read_json
from .faults import ServerFault
from .messages import ChatMessage
from .thinking import WithoutThinking

# Values of finish_reason. Servers invent their own, so any other counts as cut short.
WHOLE = {"stop", "eos", "eos_token", "end_turn", "stop_sequence"}
WHOLE |= {"tool_calls", "function_call", "tool_use"}
BROKEN_OFF = {"", "error", "abort"}


@dataclass
class Answer:
    """What the chunks so far have said about the answer."""

    started: bool = False
    refusal: str = ""
    finish_reason: str = ""
    usage: Any = None  # The counts of tokens, which only some servers send.
    pieces: list[str] = field(default_factory=list)
    tool_calls: list[Json] = field(default_factory=list)
    _call_at: dict[int | None, Json] = field(default_factory=dict)
    _thinking: WithoutThinking = field(default_factory=WithoutThinking)
    _half_character: str = ""

    @property
    def is_cut_short(self) -> bool:
        return self.finish_reason not in WHOLE

    def read(self, chunk: Any) -> str:
        """Takes in a chunk, and returns its text. Blank text before the first word is dropped."""
        text = ""
        self.usage = getattr(chunk, "usage", None) or self.usage
        try:
            for choice in (chunk and chunk.choices) or []:
                self.finish_reason = (choice.finish_reason or self.finish_reason).lower()
                if choice.delta:
                    self.refusal += choice.delta.refusal or ""
                    text += choice.delta.content or ""
                    for piece in choice.delta.tool_calls or []:
                        self._read_call(piece)
        except (AttributeError, TypeError):  # openai does not check a chunk's shape.
            raise ServerFault("sent a stream that is not a chat completion in text") from None
        text = self._thinking.feed(self._whole_characters(text))
        if self.finish_reason and not self.started:
            text += self._thinking.rest()
        self.started = self.started or bool(text)
        self.pieces.append(text)
        return text

    def _whole_characters(self, text: str) -> str:
        """JSON writes an emoji as two halves, and a chunk may end between them."""
        text, self._half_character = self._half_character + text, ""
        if "\ud800" <= text[-1:] <= "\udbff" and not self.finish_reason:
            text, self._half_character = text[:-1], text[-1]
        return _halves_joined(text)

    def _read_call(self, piece: Any) -> None:
        """A call comes in pieces that share an index."""
        call = self._call_at.get(piece.index)
        if call is None or _begins_another(piece, call):
            empty = {"name": "", "arguments": ""}
            call = {"id": piece.id or new_id(), "type": "function", "function": empty}
            self._call_at[piece.index] = call
            self.tool_calls.append(call)
        if piece.function:
            call["function"]["name"] = call["function"]["name"] or piece.function.name or ""
            call["function"]["arguments"] += piece.function.arguments or ""

    def as_chat_message(self) -> ChatMessage:
        for call in self.tool_calls:
            function = call["function"]
            function["name"] = _halves_joined(function["name"])
            function["arguments"] = _halves_joined(function["arguments"]).strip() or "{}"
        calls = {"tool_calls": self.tool_calls} if self.tool_calls else {}
        return {"role": "assistant", "content": "".join(self.pieces), **calls}


def _begins_another(piece: Any, call: Json) -> bool:
    """Some servers tell calls apart by id alone, and some give neither an id nor an index."""
    if piece.id:
        return bool(piece.id != call["id"])
    if piece.index is not None or not (piece.function and piece.function.name):
        return False
    has_its_arguments = arguments_of(call["function"]) is not None
    is_other_tool = call["function"]["name"] not in ("", piece.function.name)
    return is_other_tool or (has_its_arguments and bool(piece.function.arguments))


def arguments_of(function: Json) -> Json | None:
    """None unless the model wrote one whole JSON object."""
    with suppress(ValueError):
        arguments = read_json(function["arguments"].encode(errors="replace"))
        return arguments if isinstance(arguments, dict) else None
    return None


def _halves_joined(text: str) -> str:
    """A half that has no partner becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
