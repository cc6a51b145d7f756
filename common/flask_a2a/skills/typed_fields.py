"""A typed function's fields, for a skill or a tool, and the JSON Schemas that describe it."""

import dataclasses
from collections import abc
from collections.abc import Iterator, Sequence
from functools import cached_property
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field, RootModel, TypeAdapter, create_model
from pydantic.errors import PydanticUserError

from ..core.wire import Json
from .file import File
from .signature import Unresolved, members
from .typed_checker import Checker, Problem

SEVERAL_VALUES = {tuple, abc.Iterator, abc.Iterable, abc.Generator}
SEVERAL_VALUES |= {abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator}


class Fields:
    """`function_name` is for errors."""

    def __init__(self, parameters: Sequence[Parameter], function_name: str) -> None:
        self._parameters = parameters
        # The fields of a sole model or dataclass are the function's own.
        self._is_one_object = len(parameters) == 1 and has_fields(parameters[0].annotation)
        try:
            whole = parameters[0].annotation if self._is_one_object else _as_model(parameters)
            adapter: TypeAdapter[Any] = TypeAdapter(whole)
            schema = adapter.json_schema()
        except PydanticUserError as error:
            cause = error.message.partition(". ")[0]
            raise TypeError(
                f"{function_name} has a field that JSON cannot fill. {cause}. "
                "If that is the turn, annotate it with Turn."
            ) from None
        self._definitions: Json = schema.get("$defs", {})
        self.schema: Json = self._resolved(schema)
        self.schema.pop("$ref", None)
        self.properties: Json = self.schema.get("properties", {})
        self.required: list[str] = self.schema.get("required", [])
        self.takes_other_names = bool(self.schema.get("additionalProperties"))
        self._core_schema = adapter.core_schema
        self.only: str | None = next(iter(self.properties)) if len(self.properties) == 1 else None
        self.sole_text = self.only if self.only and self.is_free_text(self.only) else None

    @cached_property
    def _checker(self) -> Checker:
        """Made on first use, since a chat describes all of its tools each turn and calls few."""
        # A misspelt name inside a value must not fall back to a default either.
        return Checker(self._core_schema, None if self.takes_other_names else "forbid")

    def check(self, values: Json) -> tuple[dict[str, Any], list[Problem]]:
        """The function's arguments by name, or else what is wrong."""
        checked, problems = self._checker.check(values)
        if problems:
            return {}, problems
        if self._is_one_object:
            return {self._parameters[0].name: checked}, []
        return {each.name: getattr(checked, _slot(each)) for each in self._parameters}, []

    def schema_of(self, names: Sequence[str]) -> Json:
        """The schema of an object that holds just these fields."""
        properties = {name: self.properties[name] for name in names}
        shared = {"$defs": self._definitions} if self._definitions else {}
        return {"type": "object", "properties": properties, "required": list(names), **shared}

    def kinds(self, name: str) -> set[str]:
        """The JSON types that a field takes, or "any", and the formats of its strings."""
        options = self._alternatives(name)
        formats = {each["format"] for each in options if "format" in each}
        return formats | {each.get("type", "any") for each in options}

    def choices(self, name: str) -> list[Any]:
        options = self._alternatives(name)
        constants = [each["const"] for each in options if "const" in each]
        return constants + [choice for each in options for choice in each.get("enum", [])]

    def is_free_text(self, name: str) -> bool:
        return self.kinds(name) - {"null"} == {"string"} and not self.choices(name)

    def _alternatives(self, name: str) -> list[Json]:
        schema = self._resolved(self.properties.get(name, {}))
        return [*map(self._resolved, schema.get("anyOf") or schema.get("oneOf") or [schema])]

    def _resolved(self, schema: Json) -> Json:
        definition: Json = self._definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
        return definition | schema


def has_fields(annotation: Any) -> bool:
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
    return create_model("Fields", **definitions)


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
