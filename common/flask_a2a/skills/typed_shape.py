"""Reads a JSON Schema: what it allows at one place, and which values pydantic would misread."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ..core.wire import Json

NUMBERS, TIMES = {"integer", "number"}, {"date", "date-time", "time"}


class Problem(NamedTuple):
    path: tuple[str | int, ...]  # It is empty for a check of several fields together.
    cause: str

    @property
    def field(self) -> str:
        return str(self.path[0]) if self.path else ""


class Shape:
    """`kinds` has each alternative's format, or else its JSON type, or else "any"."""

    def __init__(self, schemas: Iterable[Any], definitions: Json) -> None:
        self._definitions = definitions
        options = self._options = list({id(each): each for each in self._flat(schemas)}.values())
        self.kinds = {_kind(each) for each in options}
        self.takes_text = any(each.get("type") == "string" for each in options)
        self.choices = [each["const"] for each in options if "const" in each]
        self.choices += [choice for each in options for choice in each.get("enum", [])]
        self.is_free_text = self.kinds - {"null"} == {"string"} and not self.choices
        self._keys = {key for each in options for key in _named_members(each)}
        self._members: dict[str | int | None, Shape] = {}

    def _flat(self, schemas: Iterable[Any]) -> Iterator[Json]:
        for schema in (each for each in schemas if isinstance(each, dict)):
            schema = self._definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
            alternatives = schema.get("anyOf") or schema.get("oneOf")
            yield from self._flat(alternatives) if alternatives else [schema]

    def member(self, key: str | int) -> "Shape":
        """The shape of an object's value, or of a list's item."""
        slot = key if key in self._keys else None
        if slot not in self._members:
            schemas = [
                _named_members(each).get(key, each.get("items", each.get("additionalProperties")))
                for each in self._options
            ]
            self._members[slot] = Shape(schemas, self._definitions)
        return self._members[slot]

    def misreading(self, value: Any) -> Problem | None:
        """The first value, at any depth, that pydantic would take for what nobody meant."""
        if not self.kinds or "any" in self.kinds:
            return None
        if not isinstance(value, dict | list):
            return Problem((), cause) if (cause := self._cause(value)) else None
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if problem := self.member(key).misreading(member):
                return Problem((key, *problem.path), problem.cause)
        return None

    def _cause(self, value: Any) -> str | None:
        kinds = self.kinds
        if isinstance(value, bool):  # It would be the number 1.
            return None if "boolean" in kinds else "It is not a yes or a no"
        if isinstance(value, str) and "string" in kinds:
            return None
        if kinds & TIMES and not kinds & NUMBERS and re.fullmatch(r"[-+]?[\d.]+", str(value)):
            return "It is a bare number"  # It would count seconds, from 1970 or from midnight.
        if "integer" in kinds and isinstance(value, str) and re.fullmatch(r"-?\d+\.000", value):
            return "It may hold a thousands separator"
        with suppress(ValueError):
            if "number" in kinds and not math.isfinite(float(str(value))):
                return "It is not a finite number"
        return None


def _kind(schema: Json) -> str:
    kind = schema.get("format") if schema.get("type") == "string" else None
    kind = kind or schema.get("type")
    return kind if isinstance(kind, str) else "any"


def _named_members(schema: Json) -> dict[Any, Any]:
    return schema.get("properties") or dict(enumerate(schema.get("prefixItems", [])))
