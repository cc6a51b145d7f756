"""Puts a skill's JSON Schema into words."""

import json
from typing import Any

from ..client.tidy import items_of
from ..core.wire import Json


def describe_fields(schema: Json) -> list[str]:
    """A line for each field, such as "years (integer, default 30): The loan's length."."""
    whole = _resolved(schema, schema)
    if not isinstance(properties := whole.get("properties"), dict):
        return [_type_of(schema, schema)]
    lines = []
    for name, given in properties.items():
        field = _resolved(given, schema)
        if name in items_of(str, whole.get("required")):
            need = "required"
        else:
            need = f"default {_as_json(field['default'])}" if "default" in field else "optional"
        description = " ".join(str(field.get("description") or "").split())
        line = f"{name} ({_type_of(given, schema)}, {need})"
        lines.append(f"{line}: {description}" if description else line)
    return lines


def _resolved(schema: Any, root: Json) -> Json:
    """The schema, with what it refers to in the root's "$defs"."""
    if not isinstance(schema, dict):
        return {}
    name, definitions = str(schema.get("$ref")).rpartition("/")[2], root.get("$defs")
    target = definitions.get(name) if isinstance(definitions, dict) else None
    return target | schema if isinstance(target, dict) else schema


def _type_of(schema: Any, root: Json, levels: int = 3) -> str:
    """`levels` ends the description of a type that holds itself."""
    if not levels:
        return "…"
    match _resolved(schema, root):
        case {"const": value}:
            return _as_json(value)
        case {"enum": list(values)}:
            return " or ".join(map(_as_json, values))
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return " or ".join(dict.fromkeys(_type_of(each, root, levels - 1) for each in choices))
        case {"type": "array", "items": dict(items)} if items:
            return f"list of {_type_of(items, root, levels - 1)}"
        case {"type": "array"}:
            return "list"
        case {"properties": dict(properties)} if properties:
            return f"object {{{', '.join(properties)}}}"
        case {"format": str(name)} | {"type": str(name)}:
            return name
        case {"type": list(names)}:
            return " or ".join(map(str, names))
    return "any"


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
