"""How the values that a skill gives become parts."""

import json
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..core.model import Part
from ..core.turn import Misuse, json_copy
from .file import File, part_of

ALLOWED = (
    "A skill returns or yields a str, a File, data (a dict, a list, a dataclass or a pydantic "
    "model), or a tuple of them"
)
SCALARS = (int, float, Decimal, date, time, timedelta, Enum, UUID)


def to_parts(value: Any, scalars_as_text: bool) -> list[Part]:
    """A typed function may also give a number or a date, which is sent as text."""
    is_scalars = type(value) is tuple and all(isinstance(each, SCALARS) for each in value)
    if scalars_as_text and is_scalars and len(value) > 1:
        value = list(value)  # As two pieces of text, 17 and 4 would read as 174.
    is_files = isinstance(value, list) and all(isinstance(each, File) for each in value)
    several = value if (type(value) is tuple or is_files) and value else [value]
    return [_to_part(each, scalars_as_text) for each in several]


def _to_part(value: object, scalars_as_text: bool) -> Part:
    if scalars_as_text and isinstance(value, SCALARS):
        written = to_jsonable_python(value)
        return Part(text=written if isinstance(written, str) else json.dumps(written))
    if isinstance(value, str):
        return Part(text=value)
    if isinstance(value, File):
        return part_of(value)
    if isinstance(value, dict | list | BaseModel) or is_dataclass(value):
        return Part(data=json_copy(value, "The skill's data", _as_pydantic_writes))
    raise Misuse(f"{ALLOWED}, and not {type(value).__name__}.")


def _as_pydantic_writes(value: object) -> Any:
    is_object = isinstance(value, BaseModel) or is_dataclass(value)
    if isinstance(value, SCALARS) or (is_object and not isinstance(value, File | type)):
        return to_jsonable_python(value)
    raise TypeError(f"{type(value).__name__} is not one")
