"""The context window: finds out that a server cut a prompt, and keeps later prompts within it.

Some servers do not refuse a prompt that is too long. They leave out its oldest messages, or the
start of its text, and answer. Only their count of the prompt's tokens shows it.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from secrets import token_hex

from ..core.wire import Json
from ..skills.file import Message
from ..skills.turn import Turn
from .answer import Answer
from .faults import PROMPT_LIMIT
from .messages import ChatMessage, joined, text_in

SMALLEST_WINDOW = 256  # The usual windows are also multiples of this.
SHARE_FOR_PROMPTS = 2 / 3  # The rest is for the answer, and for what `tokens_in` misses.
TOKEN = re.compile(
    r"""
      [\u2e80-\u9fff]{1,2}                # Chinese or Japanese
    | [^\w\s]? [^\W\d]{1,20} (?:'\w+)?    # A word, with any sign before it, and any ending as 's
    | \d{1,3}                             # Digits
    | [^\w\s]{1,64}                       # Signs
    """,
    re.VERBOSE,
)

CountTokens = Callable[[list[ChatMessage]], int | None]  # Asks the server, which may not say.


def tokens_in(messages: Sequence[ChatMessage]) -> int:
    """A low estimate. Models' own tokenizers nearly always find more."""
    return len(TOKEN.findall(_text_of(messages)))


def _text_of(messages: Sequence[ChatMessage]) -> str:
    return "\n".join(text_in(each["content"]) for each in messages)


def limit_after_cut(request: Json, answer: Answer, count_tokens: CountTokens) -> int | None:
    """None if the prompt was read. Otherwise the size that later prompts should keep to."""
    messages, count = request["messages"], answer.tokens_read
    if not count:
        return None
    tools = [{"content": each["function"]["description"]} for each in request.get("tools") or []]
    size = tokens_in([*messages, *tools])
    # Any cut leaves the last message, or a whole window. A count below that comes from a cache.
    is_low = size > max(count, SMALLEST_WINDOW) and (
        count >= SMALLEST_WINDOW or count >= tokens_in(messages[-1:])
    )
    is_round = count % SMALLEST_WINDOW in (0, SMALLEST_WINDOW - 1)  # One token may be kept free.
    if not (is_low or is_round):
        return None
    is_cut = _is_start_unread(messages, count, count_tokens)
    if not (is_low and is_round if is_cut is None else is_cut):
        return None
    # The count may be far below the window, if a long message was left out whole.
    window = max(count, count_tokens([{"role": "user", "content": _text_of(messages)}]) or 0)
    if window < SMALLEST_WINDOW:  # Then the server's counts mean nothing.
        return None
    # If the estimate was below the window, it is too low for this text, so allow less.
    return int(max(min(size, window), window / 4) * SHARE_FOR_PROMPTS)


def _is_start_unread(
    messages: list[ChatMessage], count: int, count_tokens: CountTokens
) -> bool | None:
    """The proof of a cut: the count stays the same, however much is put before the oldest message.

    A low count is none, since a server may count only what it had not cached.
    """
    system, oldest, *others = messages

    def count_with_more(size: int) -> int | None:
        padding = {"role": oldest["role"], "content": token_hex(size)}  # No cache has this.
        return count_tokens([system, *joined([padding, oldest]), *others])

    if (first := count_with_more(2)) is None:
        return None
    return first <= count and count_with_more(16) == first


def limit_in(history: Sequence[Message]) -> float:
    """The size that this conversation's prompts keep to, if one of them has been cut."""
    marks = [each.metadata for each in history if each.role != "user" and each.metadata]
    return min((each[PROMPT_LIMIT] for each in marks if PROMPT_LIMIT in each), default=math.inf)


def fitted(
    turn: Turn, limit: float, earlier: list[list[ChatMessage]], needed: list[ChatMessage]
) -> list[ChatMessage]:
    """A prompt of `needed`, with as many `earlier` turns as fit after its system message."""
    if limit < math.inf:
        sizes = accumulate(map(tokens_in, reversed(earlier)))
        room = limit - tokens_in(needed)
        drop_oldest_turns(turn, earlier, sum(size > room for size in sizes))
    system, *latest = needed
    return [system, *joined([*chain(*earlier), *latest])]


def drop_oldest_turns(turn: Turn, earlier: list[list[ChatMessage]], count: int) -> None:
    if dropped := sum(map(bool, earlier[:count])):  # Nothing is left of a turn that was too long.
        metadata = turn.artifact_metadata
        metadata["droppedTurns"] = metadata.get("droppedTurns", 0) + dropped
    del earlier[:count]
