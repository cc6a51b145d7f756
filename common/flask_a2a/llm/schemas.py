"""A JSON Schema as OpenAI's API takes it, and what a model is told when its values do not fit."""

from typing import Any

from ..core.wire import Json
from ..skills.typed_checker import Problem

MAX_PROBLEMS = 10
COMBINATIONS = ("anyOf", "oneOf", "allOf")
NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
VALUES = ("default", "examples", "enum", "const")


def for_the_api(schema: Json) -> Json:
    """The API wants a plain object at the top, `properties` in an object, and `items` in an array.

    This may allow more than the original. Whoever takes the values checks them.
    """
    choices = [each for key in COMBINATIONS for each in schema.get(key, [])]
    properties: Json = {}
    for each in [*choices, schema]:
        properties |= each.get("properties", {})
    top = {key: each for key, each in schema.items() if key not in (*COMBINATIONS, "enum", "not")}
    return dict(_filled_in(top | {"type": "object", "properties": properties}))


def _filled_in(schema: Any) -> Any:
    if isinstance(schema, list):
        return [*map(_filled_in, schema)]
    if not isinstance(schema, dict):
        return schema
    copy: Json = {}
    for key, value in schema.items():
        if key in NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: _filled_in(each) for name, each in value.items()}
        else:
            copy[key] = value if key in VALUES else _filled_in(value)
    kinds = copy.get("type") or ""
    if "object" in kinds and "properties" not in copy:
        copy = {"properties": {}, "additionalProperties": True} | copy
    if "array" in kinds and not isinstance(items := copy.get("items"), dict):
        places = copy.get("prefixItems") or items  # A tuple, in the newer spelling or the older.
        copy["items"] = {"anyOf": places} if places and isinstance(places, list) else {}
    return copy


def in_words(problems: list[Problem]) -> str:
    named = (f"{'.'.join(path)}: {cause}" if path else cause for path, cause in problems)
    return "; ".join(list(named)[:MAX_PROBLEMS])
