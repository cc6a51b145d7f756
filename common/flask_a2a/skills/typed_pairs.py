"""Reads a text that is made wholly of `name: value` or `name=value` pairs."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..core.wire import read_json

MAX_PAIRS = 200
SPACES = r"[ \t]{0,20}"  # Each repeat has a limit, so that a long text takes no more than its time.
BULLET = rf"{SPACES}(?:[-*•] )?"
WORD = r"[^\W\d][\w-]{0,60}"
SIGN = rf"{SPACES}(?P<sign>=|:(?!//))[ \t]*"


def plain_name(name: str) -> str:
    """`First name`, `first-name` and `firstName` are all the field first_name."""
    return re.sub(r"[ _-]", "", name).casefold()


def read_pairs(text: str, field_names: Iterable[str]) -> list[tuple[str, str]]:
    """Empty for any other text. A value runs up to the next name, or is JSON."""
    name = f"{_any_of(field_names)}|{WORD}"
    # After a mark, as in `a: 1, hotel nights: 2`, an unknown name may have up to three words.
    start = rf"(?P<mark>[,;\n]|[ ]and\s){BULLET}|[ \t]"
    following = re.compile(rf"(?:{start})(?P<name>{name}(?(mark)(?: {WORD}){{,2}})){SIGN}", re.I)
    pairs: list[tuple[str, str]] = []
    found = re.match(rf"{BULLET}(?P<name>{name}){SIGN}", text, re.I)
    while found and len(pairs) < MAX_PAIRS:
        end_of_json = _end_of_json(text, found.end())
        after = following.search(text, end_of_json or found.end())
        value = text[found.end() : after.start() if after else None].strip(",; \t\r\n")
        value = value.removesuffix("\n-").rstrip()  # An editor adds an empty bullet.
        is_in_a_sentence = after and after["sign"] == ":" and not after["mark"] and " " in value
        if not end_of_json and (not value or is_in_a_sentence or holds_a_name(value, field_names)):
            return []
        pairs.append((found["name"], value))
        found = after
    return [] if found else pairs


def holds_a_name(text: str, field_names: Iterable[str]) -> bool:
    """Whether it is partly pairs, as `Paris, days: 5` and broken JSON are, and no sentence."""
    names = _any_of(field_names)
    pattern = rf"""(?:^|[^\w ]){SPACES}(?:{names})["']?[ ]?[:=]|[ ](?:{names})="""
    return bool(re.search(pattern, text, re.I))


def json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return read_json(text.encode())
    return text


def _any_of(field_names: Iterable[str]) -> str:
    return "|".join("[ _-]?".join(map(re.escape, plain_name(name))) for name in field_names)


def _end_of_json(text: str, start: int) -> int:
    """0 unless a quoted text, a list or an object starts here."""
    with suppress(ValueError, RecursionError):
        if text.startswith(('"', "[", "{"), start):
            return json.JSONDecoder(strict=False).raw_decode(text, start)[1]
    return 0
