"""JSON as A2A writes it. Whatever `read_json` accepts can be stored, and sent back equal."""

import base64
import json
import math
import os
import re
import time
from datetime import datetime, timezone
from enum import Enum
from hashlib import blake2s
from itertools import count
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticSerializationError, core_schema, to_json

Json = dict[str, Any]  # A JSON object.

# On Windows pydantic writes only 99 levels, and a reply puts some of its own around a message.
MAX_DEPTH = 80 if os.name == "nt" else 100
_ID_KEY, _id_numbers = os.urandom(32), count()
_last_id_time = 0


class WireObject(BaseModel):
    """Reads camelCase or snake_case and ignores unknown fields. Writes what is not a default."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    def to_wire(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Word(str, Enum):
    """An enum that compares and prints as a plain word, such as "input-required"."""

    def __str__(self) -> str:
        return str(self.value)


class Spelled:
    """Has pydantic read and write a Word as A2A spells it, such as TASK_STATE_INPUT_REQUIRED."""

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


def new_id() -> str:
    """A version 7 UUID: the time, so that ids sort, and then noise that nobody can guess."""
    global _last_id_time
    # Later than the last, even by a clock that stands still for 16 ms, as that of Windows may.
    now = _last_id_time = max(time.time_ns(), _last_id_time + 256)
    milliseconds, nanoseconds = divmod(now, 1_000_000)
    # A keyed hash, since a call of os.urandom for each id would make a busy server switch threads.
    unique = f"{os.getpid()} {milliseconds} {nanoseconds} {next(_id_numbers)}"
    clock, noise = f"{milliseconds:012x}", blake2s(unique.encode(), key=_ID_KEY).hexdigest()
    return f"{clock[:8]}-{clock[8:]}-7{nanoseconds >> 8:03x}-a{noise[:3]}-{noise[3:15]}"


def timestamp(moment: datetime | None = None) -> str:
    """A time, by default now, in the form that A2A requires. These sort as text."""
    in_utc = moment.astimezone(timezone.utc) if moment else datetime.now(timezone.utc)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def read_json(data: bytes) -> Any:
    """Parses JSON, or raises a ValueError that says why not."""
    text = data.decode(json.detect_encoding(data))
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") > MAX_DEPTH:
            _check_depth(value, MAX_DEPTH)
        if re.search(r"\\u[dD]", text):  # An emoji may be two such escapes. One alone is no text.
            to_json(value)
    except RecursionError:
        raise ValueError(f"it nests deeper than the limit of {MAX_DEPTH} levels") from None
    except PydanticSerializationError:
        raise ValueError("a string holds half of a surrogate pair") from None
    return value


def write_json(value: Any) -> bytes:
    """UTF-8 JSON on one line, even for readers that break lines at Unicode's separators."""
    data = to_json(value)
    if not data.isascii():
        for separator in "\u0085\u2028\u2029":
            data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return data


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal[:20]} is not a finite number; send it as a string")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def _check_depth(value: Any, levels_left: int) -> None:
    if not levels_left:
        raise RecursionError
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list):
            _check_depth(child, levels_left - 1)
