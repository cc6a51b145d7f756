"""Tells a few words about a summary from a text that needs one, and finds earlier summaries."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flask_a2a import Message
from flask_a2a.llm.completion import CUT_SHORT

from ._digits import has_digit
from ._sentences import sentences

EXTRACTIVE = "\n\n(An extractive summary: no model was used.)"

# "Make it shorter", "That is too long"
SHORTER = re.compile(r"\b( short(er|en) | brief(er|ly)? | concise | too\ long )\b", re.I | re.X)
# "A bit longer", "More detail, please"
LONGER = re.compile(r"\b( longer | more\ details? | expand | too\ short )\b", re.I | re.X)

REMARK_BYTES = 200
WORDS_IN_ONE_SENTENCE, WORDS_IN_SEVERAL = 8, 6
WORDS_IN_BARE_REQUEST = 4


@dataclass
class Exchange:
    """A message that was answered with a summary."""

    sent: Message
    summary: str
    source_id: str  # The task that brought the text, which for a follow-up is an earlier one.


def _asks_for_another_length(text: str) -> bool:
    return bool(SHORTER.search(text) or LONGER.search(text))


def is_remark(text: str) -> bool:
    """Whether this could be about a text, as "Please summarize this." is beside a file."""
    if not text.strip() or len(text[: REMARK_BYTES + 1].encode()) > REMARK_BYTES:
        return False
    return _is_one_sentence(text) or _asks_for_another_length(text)


def is_bare_request(text: str) -> bool:
    """Whether this is too little to be a text. With a figure it is one: "Brief lunch: $12"."""
    is_short = len(text.split(maxsplit=WORDS_IN_BARE_REQUEST)) <= WORDS_IN_BARE_REQUEST
    return is_short and not has_digit(text) and _asks_for_another_length(text)


def is_follow_up(text: str) -> bool:
    """Only a few words can be one, since a longer text may say "brief" in passing."""
    if not is_remark(text):
        return False
    most = WORDS_IN_ONE_SENTENCE if _is_one_sentence(text) else WORDS_IN_SEVERAL
    return len(text.split()) <= most


def _is_one_sentence(text: str) -> bool:
    return len(list(sentences(text))) == 1


def exchanges(history: Sequence[Message]) -> Iterator[Exchange]:
    """The conversation's summaries, the latest first. Refusals and faults are left out."""
    sent = {message.task_id: message for message in history if message.role == "user"}
    for answer in reversed(history):
        if answer.role == "agent" and (source := (answer.metadata or {}).get("sourceTaskId")):
            summary = answer.text.removesuffix(EXTRACTIVE).removesuffix(CUT_SHORT)
            yield Exchange(sent[answer.task_id], summary, source)
