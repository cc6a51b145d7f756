"""A function's signature: which parameter is the turn, which takes files, and which are fields."""

import inspect
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from .. import core
from .file import File
from .turn import Turn

STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Unresolved:
    """Stands for an annotation that names something which is not defined."""


@dataclass
class Roles:
    """A typed function's parameters by what they get, each with its annotation resolved."""

    signature: inspect.Signature
    turns: list[Parameter]
    files: Parameter | None
    fields: list[Parameter]

    def call(self, function: Callable[..., Any], turn: Turn, arguments: dict[str, Any]) -> Any:
        by_name = arguments | {each.name: turn for each in self.turns}
        bound = inspect.BoundArguments(self.signature, by_name)
        return function(*bound.args, **bound.kwargs)


def read_roles(function: Callable[..., Any], name: str) -> Roles | None:
    """None means that `function(turn)` is the whole call. Raises if no call could work."""
    signature = _with_resolved_annotations(function)
    parameters = list(signature.parameters.values())
    if not parameters and signature.return_annotation is Parameter.empty:
        raise TypeError(f"{name} must take one argument, the Turn, or have type annotations.")
    turns = [each for each in parameters if _is_turn(each, is_first=each is parameters[0])]
    if turns and turns == parameters[:1] and _takes_one_argument(signature):
        return None
    return _roles(function, signature, turns, name)


def read_tool_roles(function: Callable[..., Any], name: str) -> Roles:
    """A model's tool need not take the turn, so only a parameter's name or type makes it that."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"A model waits for a tool's whole result, so {name} must return it.")
    signature = _with_resolved_annotations(function)
    parameters = signature.parameters.values()
    turns = [each for each in parameters if each.name == "turn" or _is_turn(each, is_first=False)]
    roles = _roles(function, signature, turns, name)
    if roles.files:
        raise TypeError(f"A model cannot give {name} a file. Take the Turn, and read turn.files.")
    return roles


def _roles(
    function: object, signature: inspect.Signature, turns: list[Parameter], name: str
) -> Roles:
    parameters = signature.parameters.values()
    # What the author has bound, such as a key or an account, is not a caller's to see or change.
    bound = function.keywords if isinstance(function, partial) else {}
    others = [each for each in parameters if each not in turns and each.name not in bound]
    for each in parameters:
        if each.kind in STARRED:
            raise TypeError(f"{name} cannot take *{each.name}. Give each field a parameter.")
        if each.annotation is Unresolved and each in others:
            raise TypeError(
                f"The type of {each.name} in {name} is not defined when the skill is. "
                "Import or define it above the skill, and not only under TYPE_CHECKING."
            )
    files = [each for each in others if members(each.annotation) in ([File], [list[File]])]
    if len(files) > 1:
        raise TypeError(f"{name} has two parameters for files. Take them all as one list[File].")
    fields = [each for each in others if each not in files]
    return Roles(signature, turns, files[0] if files else None, fields)


def _is_turn(parameter: Parameter, is_first: bool) -> bool:
    is_vague = parameter.annotation in (Parameter.empty, Unresolved, Any, object)
    is_turn_by_place = is_first and (parameter.name == "turn" or is_vague)
    return is_turn_by_place or members(parameter.annotation) in ([Turn], [core.Turn])


def _takes_one_argument(signature: inspect.Signature) -> bool:
    try:
        signature.bind("turn")
    except TypeError:
        return False
    return True


def members(annotation: Any) -> list[Any]:
    """The types in a union, or the one type, without None and without what Annotated adds."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return members(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [member for argument in arguments for member in members(argument)]
    if origin is list and arguments == (File,):  # typing.List[File] too.
        return [list[File]]
    return [] if annotation in (None, type(None)) else [annotation]


def _with_resolved_annotations(function: Callable[..., Any]) -> inspect.Signature:
    """Under `from __future__ import annotations` they are strings. Each is resolved on its own."""
    outermost = inspect.unwrap(function, stop=_names_its_parameters)
    signature = inspect.signature(outermost, follow_wrapped=not _names_its_parameters(outermost))
    names = _names_in_sight(function)

    def resolve(annotation: Any) -> Any:
        holder = types.SimpleNamespace(__annotations__={"it": annotation})
        try:
            return typing.get_type_hints(holder, names, include_extras=True)["it"]
        except Exception:  # An annotation is any expression, and may raise anything.
            return Unresolved

    parameters = signature.parameters.values()
    return signature.replace(
        parameters=[each.replace(annotation=resolve(each.annotation)) for each in parameters],
        return_annotation=resolve(signature.return_annotation),
    )


def _names_its_parameters(function: Callable[..., Any]) -> bool:
    """A decorator's wrapper that takes *args passes them on, so the function inside it counts."""
    starred = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    return inspect.isfunction(function) and not function.__code__.co_flags & starred


def _names_in_sight(function: Callable[..., Any]) -> dict[str, Any]:
    """The names of the function's module, and of the code that is decorating it."""
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__package__")).startswith("flask_a2a"):
        frame = frame.f_back
    defined = inspect.unwrap(getattr(function, "func", function))  # `func` is a partial's.
    module_names = getattr(defined, "__globals__", {})
    is_same_module = frame and frame.f_globals is module_names
    return {"Turn": Turn, **module_names, **(frame.f_locals if frame and is_same_module else {})}
