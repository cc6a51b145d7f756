"""Checks values for a skill or a tool: as pydantic does, less the readings that nobody means.

pydantic describes a type by a tree of dicts, its core schema. A copy of that gets our checks, so
they hold at any depth, also inside an author's own models.
"""

import json
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError, create_model
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from ..core.wire import Json

COLLECTIONS = ("list", "set", "frozenset", "tuple", "dict")
NO_SCHEMAS = ("default", "metadata", "serialization")
SOUND = "(sound)"


class Problem(NamedTuple):
    path: list[str]  # It is empty for a check of several fields together.
    cause: str


class Checker:
    def __init__(self, schema: CoreSchema, extra: Literal["forbid"] | None) -> None:
        class Stricter:
            @staticmethod
            def __get_pydantic_core_schema__(*_: object) -> Any:
                return _stricter(schema)

        self._model, self._extra = create_model("Values", it=Stricter), extra
        self._model.model_rebuild(force=True)  # Or each model in it would use its own validator.

    def check(self, values: Json) -> tuple[Any, list[Problem]]:
        try:
            checked = self._model.model_validate_json(json.dumps({"it": values}), extra=self._extra)
        except ValidationError as error:
            return None, [*map(_problem, error.errors(include_url=False, include_input=False))]
        return vars(checked)["it"], []


def _stricter(schema: Any) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(map(_stricter, schema))
    if type(schema) is not dict:
        return schema
    kind = schema.get("type")
    as_they_are = NO_SCHEMAS if isinstance(kind, str) else ()  # Otherwise the keys name fields.
    copy = {key: each if key in as_they_are else _stricter(each) for key, each in schema.items()}
    if kind in COLLECTIONS:  # Or there would be an error in memory for each wrong item.
        return copy | {"fail_fast": True}
    if kind in ("date", "datetime", "time"):  # It would count seconds, from 1970 or from midnight.
        return _refusing(copy, _is_a_number, "It is a bare number")
    if kind == "int":
        copy = _refusing(copy, _may_be_thousands, "It may hold a thousands separator")
    elif kind == "float":
        copy["allow_inf_nan"] = False
    elif kind not in ("enum", "literal") or bool in map(type, copy.get("expected", [])):
        return copy
    return _refusing(copy, lambda value: isinstance(value, bool), "A yes or a no does not fit here")


def _refusing(schema: Any, is_wrong: Callable[[Any], bool], cause: str) -> Any:
    """A union of one choice, since unlike a validator that hands the JSON on as it came."""
    return core_schema.tagged_union_schema(
        {SOUND: schema},
        discriminator=lambda value: None if is_wrong(value) else SOUND,
        custom_error_type="misreading",
        custom_error_message=cause,
        ref=schema.pop("ref", None),
    )


def _is_a_number(value: Any) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", str(value)))


def _may_be_thousands(value: Any) -> bool:
    return isinstance(value, str) and value.strip().endswith(".000")


def _problem(error: ErrorDetails) -> Problem:
    cause = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"].endswith("_parsing"):  # The rest is such as "input is too short".
        cause = cause.partition(", ")[0]
    path = map(str, error["loc"][1:])
    return Problem([each for each in path if each != SOUND and "tagged-union[" not in each], cause)
