"""A typed function's fields, for a skill or a tool. It checks their values, and gives schemas."""

import dataclasses
import json
from collections import abc
from collections.abc import Iterator, Sequence
from contextlib import suppress
from inspect import Parameter
from itertools import islice
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field, RootModel, TypeAdapter, ValidationError, create_model
from pydantic.errors import PydanticUserError

from ..core.wire import Json
from .file import File
from .signature import Unresolved, members
from .typed_shape import Problem, Shape

SEVERAL_VALUES = {tuple, abc.Iterator, abc.Iterable, abc.Generator}
SEVERAL_VALUES |= {abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator}
MANY_ERRORS = 1000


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
        own_definition = self._definitions.get(schema.pop("$ref", "").rpartition("/")[2], {})
        self.schema: Json = own_definition | schema
        self.properties: Json = self.schema.get("properties", {})
        self.required: list[str] = self.schema.get("required", [])
        self.takes_other_names = bool(self.schema.get("additionalProperties"))
        self.shape_of = Shape([self.schema], self._definitions).member
        # The only field's name, if it is a plain str.
        only = next(iter(self.properties)) if len(self.properties) == 1 else None
        self.sole_text = only if only and self.shape_of(only).is_free_text else None

    def check(self, values: Json) -> tuple[dict[str, Any], list[Problem]]:
        """The function's arguments by name, which are whole only if there is no problem."""
        found = {name: self.shape_of(name).misreading(value) for name, value in values.items()}
        misread = [Problem((name, *each.path), each.cause) for name, each in found.items() if each]
        try:
            checked = self._validate({name: values[name] for name in values if not found[name]})
        except ValidationError as error:
            others = [each for each in _problems(error) if not found.get(each.field)]
            return {}, misread + others
        if self._is_one_object:
            return {self._parameters[0].name: checked}, misread
        return {each.name: getattr(checked, _slot(each)) for each in self._parameters}, misread

    def _validate(self, values: Json) -> Any:
        """pydantic keeps an error for each wrong item, so long lists are first tried cut short."""
        # A misspelt name inside a value must not fall back to a default either.
        extra: Any = None if self.takes_other_names else "forbid"
        if (sample := _cut_short(values)) != values:
            try:
                with suppress(LookupError):  # An author's validator may want what was cut.
                    self._adapter.validate_json(json.dumps(sample), extra=extra)
            except ValidationError as error:
                if error.error_count() >= MANY_ERRORS:
                    raise
        return self._adapter.validate_json(json.dumps(values), extra=extra)

    def schema_of(self, names: Sequence[str]) -> Json:
        """The schema of an object that holds just these fields."""
        properties = {name: self.properties[name] for name in names}
        shared = {"$defs": self._definitions} if self._definitions else {}
        return {"type": "object", "properties": properties, "required": list(names), **shared}


def _cut_short(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cut_short(each) for key, each in islice(value.items(), 2 * MANY_ERRORS)}
    return value[: 2 * MANY_ERRORS] if isinstance(value, list) else value


def _problems(error: ValidationError) -> Iterator[Problem]:
    for each in error.errors(include_url=False, include_context=False, include_input=False):
        cause = each["msg"].removeprefix("Value error, ").rstrip(".")
        # What follows the comma is about the parser, such as "input is too short".
        is_parsers = each["type"].endswith("_parsing")
        yield Problem(each["loc"], cause.partition(", ")[0] if is_parsers else cause)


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
