"""The context window: finds out that a server cut a prompt, and keeps later prompts within it.

Some servers do not refuse a prompt that is too long. They leave out its oldest messages, or the
middle of its text, and answer. Only their count of the prompt's tokens shows it.
"""

import math
import re
from collections.abc import Callable, Sequence
from secrets import token_hex

from ..skills.file import Message
from ..skills.turn import Turn
from .answer import Answer
from .faults import PROMPT_LIMIT
from .messages import ChatMessage, text_in

SMALLEST_WINDOW = 256  # The usual windows are also multiples of this.
# Each is a token or more: a few characters of Chinese or Japanese, or a word.
WORD = re.compile(r"[\u2e80-\u9fff]{1,4}|[^\W_][^\s,]{0,19}")


def fewest_tokens(messages: Sequence[ChatMessage]) -> int:
    """No model reads these messages in fewer, whatever its tokenizer."""
    text = _text(messages)
    return min(len(WORD.findall(text)), len(text.encode()) // 5)


def _text(messages: Sequence[ChatMessage]) -> str:
    return "\n".join(text_in(each["content"]) for each in messages)


def limit_after_cut(
    messages: list[ChatMessage], answer: Answer, recount: Callable[[list[ChatMessage]], int | None]
) -> int | None:
    """None if the prompt was read. Otherwise the size that later prompts should keep to."""
    if not (count := _tokens_read(answer)):
        return None
    fewest = fewest_tokens(messages)
    left_by_any_cut = min(SMALLEST_WINDOW, fewest_tokens(messages[-1:]))
    is_low = left_by_any_cut <= count < fewest and fewest > SMALLEST_WINDOW
    is_round = -count % SMALLEST_WINDOW <= 1  # A server may keep one token free.
    if not (is_low or is_round):
        return None

    # Neither is proof, since a server may count only what it had not cached. So ask again, with a
    # start that no cache has. If the server reads it all, this count is higher, and is not low.
    system, *others = messages
    unseen = system | {"content": f"{token_hex(4)} {system['content']}"}
    again = recount([unseen, *others])
    if again is None:
        window = count if is_low and is_round else 0
    elif again == count:
        window = count
    elif is_low and again < fewest:
        # It left out whole messages. Made into one message, they are cut to the window itself.
        window = recount([{"role": "user", "content": f"{token_hex(4)} {_text(messages)}"}]) or 0
    else:
        return None
    # Below what was sent too, so that each cut leads to a shorter prompt.
    return max(min(window, fewest) * 2 // 3, 1) if window >= SMALLEST_WINDOW else None


def _tokens_read(answer: Answer) -> int:
    count = answer.tokens("prompt_tokens") or 0
    match answer.usage:
        case {"prompt_tokens_details": {"cached_tokens": int(cached)}} if cached > count:
            return count + cached  # Most servers have counted them in.
    return count


def limit_in(history: Sequence[Message]) -> float:
    """The size that this conversation's prompts keep to, if one of them has been cut."""
    marks = [each.metadata for each in history if each.role != "user" and each.metadata]
    return min((each[PROMPT_LIMIT] for each in marks if PROMPT_LIMIT in each), default=math.inf)


def drop_oldest_turns(
    turn: Turn, earlier: list[list[ChatMessage]], room: float, at_least: int = 0
) -> None:
    """Leaves as many of the latest turns as have `room`, and says how many are gone."""
    kept = 0
    for messages in reversed(earlier[at_least:]):
        if (room := room - fewest_tokens(messages)) < 0:
            break
        kept += 1
    if dropped := len(earlier) - kept:
        del earlier[:dropped]
        metadata = turn.artifact_metadata
        metadata["droppedTurns"] = metadata.get("droppedTurns", 0) + dropped
