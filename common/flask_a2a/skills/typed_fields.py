"""A typed function's fields. pydantic checks their values, and gives their JSON Schema."""

import dataclasses
import json
from collections import abc
from collections.abc import Iterator, Sequence
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, RootModel, TypeAdapter, create_model
from pydantic.errors import PydanticUserError

from ..core.wire import Json
from .file import File
from .signature import Unresolved, members

SEVERAL_VALUES = {tuple, abc.Iterator, abc.Iterable, abc.Generator}
SEVERAL_VALUES |= {abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator}
KINDS_IN_WORDS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "yes or no",
    "array": "a list in JSON",
    "object": "an object in JSON",
    "date": "a date such as 2026-01-31",
    "date-time": "a time such as 2026-01-31T09:00:00Z",
    "time": "a time such as 09:00",
    "string": "text",
}


class Fields:
    """`function_name` is for errors."""

    def __init__(self, parameters: Sequence[Parameter], function_name: str) -> None:
        self._parameters = parameters
        # The fields of a sole model or dataclass are the function's own.
        self._is_one_object = len(parameters) == 1 and _has_fields(parameters[0].annotation)
        try:
            whole = parameters[0].annotation if self._is_one_object else _as_model(parameters)
            self._adapter: TypeAdapter[Any] = TypeAdapter(whole)
            schema = self._adapter.json_schema()
        except PydanticUserError as error:
            cause = error.message.partition(". ")[0]
            raise TypeError(
                f"{function_name} has a field that JSON cannot fill. {cause}. "
                "If that is the turn, annotate it with Turn."
            ) from None
        self._definitions: Json = schema.get("$defs", {})
        self.schema: Json = self._resolved(schema)
        self.schema.pop("$ref", None)
        self.names: list[str] = list(self.schema.get("properties", {}))
        self.required: list[str] = self.schema.get("required", [])
        self.takes_other_names = self.schema.get("additionalProperties") is True

    def arguments(self, values: Json) -> dict[str, Any]:
        """The values as the function's arguments, by name. Raises pydantic's ValidationError."""
        # A misspelt name inside a value must not fall back to a default either.
        extra: Any = None if self.takes_other_names else "forbid"
        checked = self._adapter.validate_json(json.dumps(values), extra=extra)
        if self._is_one_object:
            return {self._parameters[0].name: checked}
        return {each.name: getattr(checked, _slot(each)) for each in self._parameters}

    def schema_of(self, names: Sequence[str]) -> Json:
        """The schema of an object that holds just these fields."""
        properties = {name: self.schema["properties"][name] for name in names}
        shared = {"$defs": self._definitions} if self._definitions else {}
        return {"type": "object", "properties": properties, "required": list(names), **shared}

    def kinds(self, name: str) -> set[str]:
        """The JSON types that a field takes. It is empty for a field that takes any."""
        return {each["type"] for each in self._alternatives(name) if "type" in each}

    def choices(self, name: str) -> list[Any]:
        alternatives = self._alternatives(name)
        constants = [each["const"] for each in alternatives if "const" in each]
        return constants + [choice for each in alternatives for choice in each.get("enum", [])]

    def is_free_text(self, name: str) -> bool:
        has_format = any("format" in each for each in self._alternatives(name))
        return self.kinds(name) - {"null"} == {"string"} and not (has_format or self.choices(name))

    @property
    def sole_text(self) -> str | None:
        """The only field's name, if it is a plain str. It gets a message's text, never parsed."""
        is_sole = len(self.names) == 1 and self.is_free_text(self.names[0])
        return self.names[0] if is_sole else None

    def is_a_time(self, name: str) -> bool:
        return any(each.get("format") in ("date", "date-time") for each in self._alternatives(name))

    def description(self, name: str) -> str:
        return str(self.schema["properties"][name].get("description", ""))

    def in_words(self, name: str) -> str:
        """What a field takes, such as "a whole number; by default 30"."""
        kinds = self.kinds(name) | {each.get("format", "") for each in self._alternatives(name)}
        words = next(
            (words for kind, words in KINDS_IN_WORDS.items() if kind in kinds), "any value"
        )
        if {"integer", "number"} <= kinds:
            words = KINDS_IN_WORDS["number"]
        if choices := self.choices(name):
            words = f"one of {', '.join(map(str, choices))}"
        default = self.schema["properties"][name].get("default")
        if default not in (None, ""):
            return f"{words}; by default {default}"
        return words if name in self.required else f"{words}; optional"

    def _alternatives(self, name: str) -> list[Json]:
        schema = self._resolved(self.schema["properties"][name])
        return [
            self._resolved(each) for each in schema.get("anyOf") or schema.get("oneOf") or [schema]
        ]

    def _resolved(self, schema: Json) -> Json:
        definition: Json = self._definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
        return definition | schema


def _has_fields(annotation: Any) -> bool:
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    if not isinstance(annotation, type) or get_origin(annotation):
        return False
    is_model = issubclass(annotation, BaseModel) and not issubclass(annotation, RootModel)
    return is_model or dataclasses.is_dataclass(annotation)


def _as_model(parameters: Sequence[Parameter]) -> type[BaseModel]:
    definitions: dict[str, Any] = {}
    for each in parameters:
        annotation = Any if each.annotation is Parameter.empty else each.annotation
        default = ... if each.default is Parameter.empty else each.default
        definitions[_slot(each)] = (Annotated[annotation, Field(alias=each.name)], default)
    return create_model("Fields", __config__=ConfigDict(allow_inf_nan=False), **definitions)


def _slot(parameter: Parameter) -> str:
    """A parameter may have a name that a pydantic model has uses for, such as `schema`."""
    return f"field_{parameter.name}"


def output_schema(returns: Any, function_name: str) -> Json | None:
    """The JSON Schema of the data that a function gives, if its annotation names one kind."""
    match list(_data_types(returns)):
        case [only]:
            try:
                return TypeAdapter(only).json_schema(mode="serialization")
            except PydanticUserError:
                raise TypeError(
                    f"{function_name} returns {only}, which JSON cannot hold."
                ) from None
    return None


def _data_types(annotation: Any) -> Iterator[Any]:
    for member in members(annotation):
        origin = get_origin(member) or member
        if origin in SEVERAL_VALUES:
            for argument in get_args(member):
                yield from _data_types(argument)
        elif member not in (File, list[File], Unresolved) and _is_data(origin):
            yield member


def _is_data(kind: Any) -> bool:
    return isinstance(kind, type) and (
        issubclass(kind, dict | list | BaseModel) or dataclasses.is_dataclass(kind)
    )
