"""A JSON Schema with each `$ref` replaced by what it names.

Some hosts do not follow a `$ref`. They cannot tell that the argument is an object, and send it as
a string of JSON.
"""

import json
from collections import deque
from copy import deepcopy

from ..core.wire import Json

# Models that each hold the next one twice would double the schema at every level.
MAX_INLINED_CHARACTERS = 50_000
# The keywords that hold schemas. Others, such as "default", hold data, which stays as it is.
WITH_ONE = ("items", "additionalProperties", "propertyNames", "contains", "not")
WITH_A_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
WITH_A_DICT = ("properties", "patternProperties")


def inline_refs(schema: Json) -> Json:
    """A `$ref` stays where a model holds itself, and once the schema has grown too large."""
    inlined = deepcopy(schema)
    definitions = inlined.pop("$defs", {})
    by_ref = {f"#/$defs/{name}": each for name, each in _schemas_by_name(definitions).items()}
    room = MAX_INLINED_CHARACTERS
    # Level by level, so that the arguments themselves come first. Each has the refs that led to it.
    waiting: deque[tuple[Json, set[str]]] = deque([(inlined, set())])
    while waiting:
        node, outer = waiting.popleft()
        while (ref := str(node.get("$ref"))) in by_ref and ref not in outer and room > 0:
            del node["$ref"]
            node.update(deepcopy(by_ref[ref]) | node)  # A field's own description wins.
            room -= len(json.dumps(by_ref[ref]))
            outer = outer | {ref}
        node.pop("discriminator", None)  # It is only a hint, and points into "$defs".
        waiting.extend((each, outer) for each in _subschemas(node))
    return inlined | {"$defs": definitions} if "#/$defs/" in json.dumps(inlined) else inlined


def _subschemas(schema: Json) -> list[Json]:
    found = []
    for keyword, value in schema.items():
        if keyword in WITH_ONE:
            found.append(value)
        elif keyword in WITH_A_LIST and isinstance(value, list):
            found += value
        elif keyword in WITH_A_DICT:
            found += _schemas_by_name(value).values()
    return [each for each in found if isinstance(each, dict)]


def _schemas_by_name(value: object) -> dict[str, Json]:
    """A schema may also be true or false, and another's card may hold anything."""
    items = value.items() if isinstance(value, dict) else ()
    return {name: each for name, each in items if isinstance(each, dict)}
