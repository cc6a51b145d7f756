"""Reads a text that is made wholly of `name: value` or `name=value` pairs."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

MAX_PAIRS = 200
BULLET = r"[ \t]{0,20}(?:[-*•] )?"
WORD = r"[^\W\d][\w-]{0,60}"
SIGN = r"[ \t]{0,20}(?P<sign>=|:(?!//))[ \t]*"


def plain_name(name: str) -> str:
    """`First name`, `first-name` and `firstName` are all the field first_name."""
    return re.sub(r"[ _-]", "", name).casefold()


def read_pairs(text: str, field_names: Iterable[str]) -> list[tuple[str, str]]:
    """Empty for any other text. A value runs up to the next name, or is JSON."""
    name = f"{_any_of(field_names)}|{WORD}"
    following = re.compile(
        rf"(?:(?P<mark>[,;\n]|[ ]and\s){BULLET}|[ \t])"
        rf"(?P<name>{name}|(?(mark){WORD}(?:[ ]{WORD}){{1,2}}|(?!))){SIGN}",
        re.IGNORECASE,
    )
    pairs: list[tuple[str, str]] = []
    found = re.match(rf"{BULLET}(?P<name>{name}){SIGN}", text, re.IGNORECASE)
    while found and len(pairs) < MAX_PAIRS:
        end_of_json = _end_of_json(text, found.end())
        after = following.search(text, max(end_of_json, found.end("sign")))
        value = text[found.end() : after.start() if after else None].strip(",; \t\r\n")
        value = value.removesuffix("\n-").rstrip()  # An editor adds an empty bullet.
        is_in_a_sentence = after and after["sign"] == ":" and not after["mark"] and " " in value
        if not end_of_json and (is_in_a_sentence or holds_a_name(value, field_names)):
            return []
        pairs.append((found["name"], value))
        found = after
    return [] if found else pairs


def holds_a_name(text: str, field_names: Iterable[str]) -> bool:
    """Whether it is partly pairs, as `Paris, days: 5` and broken JSON are, and no sentence."""
    pattern = rf"""(?:^|[^\w ])[ ]?(?:{_any_of(field_names)})["']?[ ]?[:=]"""
    return bool(re.search(pattern, text, re.IGNORECASE))


def _any_of(field_names: Iterable[str]) -> str:
    return "|".join("[ _-]?".join(map(re.escape, plain_name(name))) for name in field_names)


def _end_of_json(text: str, start: int) -> int:
    """0 unless a quoted text, a list or an object starts here."""
    with suppress(ValueError, RecursionError):
        if text.startswith(('"', "[", "{"), start):
            return json.JSONDecoder(strict=False).raw_decode(text, start)[1]
    return 0
