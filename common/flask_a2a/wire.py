"""JSON as A2A writes it: the base of every object, the values in its fields, and the text.

Whatever `read_json` accepts can be stored and sent back equal.
"""

import base64
import json
import math
import os
import time
from datetime import datetime, timezone
from enum import Enum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticSerializationError, core_schema, to_json

Json = dict[str, Any]

MAX_DEPTH = 100
MAX_VALUES = 1_000_000
TOO_DEEP = f"it nests deeper than the limit of {MAX_DEPTH} levels"


class WireObject(BaseModel):
    """Reads camelCase or snake_case and ignores unknown fields. Writes camelCase, less defaults."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    def to_wire(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)


class Word(str, Enum):
    """An enum that compares and prints as a plain word, such as "input-required"."""

    def __str__(self) -> str:
        return str(self.value)


class Spelled:
    """Reads and writes a Word as A2A 1.0 spells it, such as "TASK_STATE_INPUT_REQUIRED"."""

    def __init__(self, prefix: str, words: type[Word]) -> None:
        self.words = {prefix + word.name: word for word in words}
        self.spellings = {word: spelling for spelling, word in self.words.items()}

    def read(self, value: object) -> Word:
        if isinstance(value, Word):
            return value
        if isinstance(value, str) and value in self.words:
            return self.words[value]
        raise ValueError(f"must be one of {', '.join(self.words)}")

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        write = core_schema.plain_serializer_function_ser_schema(self.spellings.get, info_arg=False)
        return core_schema.no_info_plain_validator_function(self.read, serialization=write)


def standard_base64(text: str) -> str:
    # The URL-safe alphabet, missing padding and the line breaks of `base64 FILE` are all fine.
    bare = "".join(text.split()).replace("-", "+").replace("_", "/").rstrip("=")
    standard = bare + "=" * (-len(bare) % 4)
    try:
        base64.b64decode(standard, validate=True)
    except ValueError:
        raise ValueError("must be the file's bytes in base64") from None
    return text if text == standard else standard  # The request holds `text`, so a copy is waste.


Base64 = Annotated[str, AfterValidator(standard_base64)]
Id = Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f]*$")]
RequiredId = Annotated[Id, Field(min_length=1)]
HeaderValue = Annotated[str, Field(max_length=8192, pattern=r"^([!-~][ -~]*)?$")]
Names = Annotated[list[str], Field(max_length=100)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


def new_id() -> str:
    """A version 7 UUID. These sort by time, so new rows land together in the store's indexes."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    clock, fraction, noise = f"{milliseconds:012x}", nanoseconds >> 8, os.urandom(8).hex()
    return f"{clock[:8]}-{clock[8:]}-7{fraction:03x}-a{noise[:3]}-{noise[4:]}"


def timestamp(moment: datetime | None = None) -> str:
    """A time, by default now, in the form that A2A requires. These sort as text."""
    in_utc = moment.astimezone(timezone.utc) if moment else datetime.now(timezone.utc)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read_json(text: bytes) -> Any:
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


def write_json(value: Any) -> bytes:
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
