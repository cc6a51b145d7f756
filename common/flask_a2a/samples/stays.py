"""The booking agent's work: which city and how many nights a conversation asks for.

Two rules keep it from booking what was not meant. Every number in a message must be accounted
for. And an answer to a question is taken only if all of it is understood.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from flask_a2a import Message

from ._stay_words import CITIES, Wording, read_wording

__all__ = ["CITIES", "MOST_NIGHTS", "read_stay"]

MOST_NIGHTS = 30
LONGEST_MESSAGE = 500
LONGEST_QUOTE = 60

Stay = dict[str, Any]
NOTHING: Stay = {"city": None, "nights": None}


def read_stay(
    message: Message, known: Mapping[str, Any], history: Sequence[Message] = ()
) -> tuple[Stay, str]:
    """The stay after this message, and a sentence on what was wrong with the message, or "".

    A stay is {"city": …, "nights": …}, with None for what is still to be asked. `known` is the
    stay from the task's last turn. A new task has none, and goes on from any unfinished booking
    in `history`, unless its message is a whole request.
    """
    if known:
        return _read(message, known)
    return _read_first(message, _unfinished(history))


def _unfinished(history: Sequence[Message]) -> Stay:
    """What the conversation has settled since its last confirmation, which has a data part."""
    stay: Stay = {}
    task_id = None
    for message in history:
        if message.role == "user":
            read = _read if message.task_id == task_id else _read_first
            stay, task_id = read(message, stay)[0], message.task_id
        if _is_whole(stay) or (message.role == "agent" and message.data is not None):
            stay = {}
    return stay


def _read_first(message: Message, unfinished: Stay) -> tuple[Stay, str]:
    alone, problem = _read(message, {})
    if _is_whole(alone) or not any(unfinished.values()):
        return alone, problem
    return _read(message, unfinished)


def _is_whole(stay: Stay) -> bool:
    return bool(stay.get("city") and stay.get("nights"))


def _read(message: Message, known: Mapping[str, Any]) -> tuple[Stay, str]:
    """With something `known`, a question has been asked, and the message is its answer."""
    stay = {name: known.get(name) for name in NOTHING}
    if not isinstance(message.data, dict | None):
        return stay, 'Send data as one object, such as {"city": "Tokyo", "nights": 3}.'
    if len(text := _as_text(message)) > LONGEST_MESSAGE:
        return stay, f"Please say that in under {LONGEST_MESSAGE} characters."

    wording = read_wording(text)
    said = _said(wording)
    problem = _problem(wording, needs_city=not stay["city"])
    if known and (wording.other_words or wording.other_numbers):
        # None of it is taken, and what it may have meant to change is asked for again.
        disputed = {name: None for name, value in said.items() if value != stay[name]}
        return stay | disputed, problem or f"I did not understand {_quote(wording.other_words)}."
    if wording.other_numbers:
        said["nights"] = None
    return stay | said, problem


def _as_text(message: Message) -> str:
    """The text, and the data part in words, so that one reader serves both."""
    text = message.text
    for name, value in (message.data or {}).items():
        if name == "city":
            text += f" in {value}"
        else:  # {"guests": 2} reads as "for 2 guests". Some clients send 2 as 2.0.
            text += f" for {str(value).removesuffix('.0')} {name}"
    if len(text) > 10 * LONGEST_MESSAGE:  # Too long however it is tidied.
        return text
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _said(wording: Wording) -> Stay:
    """The values that the message speaks of. One that it leaves unclear is None."""
    said: Stay = {}
    if wording.cities or wording.names_another_place:
        said["city"] = wording.cities[0] if len(wording.cities) == 1 else None
    if wording.stays:
        is_clear = len(wording.stays) == 1 and 1 <= wording.stays[0] <= MOST_NIGHTS
        said["nights"] = wording.stays[0] if is_clear else None
    return dict.fromkeys(said) if wording.negates else said


def _problem(wording: Wording, needs_city: bool) -> str:
    if wording.negates and (wording.cities or wording.stays):
        return 'I cannot follow "not" or "except". Say only what you want.'
    if wording.other_numbers:
        return (
            f"I could not tell what {_quote(wording.other_numbers)} is for. "
            "I can book one room, for a whole number of nights."
        )
    if len(wording.cities) > 1:
        return f"That is more than one city: {', '.join(wording.cities)}."
    if len(wording.stays) > 1:
        return "That is more than one length of stay."
    if wording.stays and not 1 <= wording.stays[0] <= MOST_NIGHTS:
        return f"I cannot book {wording.stays[0]} nights."
    if not wording.cities and wording.other_words and (needs_city or wording.names_another_place):
        return f"I found no city that I know in {_quote(wording.other_words)}."
    return ""


def _quote(words: list[str]) -> str:
    joined = " ".join(words)
    return f'"{joined}"' if len(joined) <= LONGEST_QUOTE else f'"{joined[:LONGEST_QUOTE]}…"'
