"""JSON text in and out. Whatever `read` accepts can be stored and sent back equal."""

import json
import math
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

MAX_DEPTH = 100
MAX_VALUES = 1_000_000
TOO_DEEP = f"it nests deeper than the limit of {MAX_DEPTH} levels"


def read(text: bytes) -> Any:
    """Parses JSON, or raises a ValueError that says why not."""
    try:
        value = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        _check_depth(value)
    try:
        to_json(value)
    except PydanticSerializationError:
        raise ValueError("a string holds half of a surrogate pair") from None
    return value


def has_too_many_values(text: bytes) -> bool:
    """Counts before parsing, since parsed values take up to 50 times the room of their text."""
    if len(text) <= MAX_VALUES:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    between_strings = unescaped.split(b'"', 4 * MAX_VALUES)[::2]
    marks = (each.count(b",") + each.count(b"[") + each.count(b"{") for each in between_strings)
    return sum(marks) > MAX_VALUES


def write(value: Any) -> bytes:
    """UTF-8 JSON on one line, even for readers that break lines at Unicode's separators."""
    text = to_json(value)
    if not text.isascii():
        for separator in "\u0085\u2028\u2029":
            text = text.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return text


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError(f"{literal[:20]} is not a finite number; send it as a string")
    return number


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise ValueError(TOO_DEEP)
