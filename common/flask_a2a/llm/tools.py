"""What a model may call. A typed function is described by the same code as a typed skill."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Protocol, runtime_checkable

from ..client.card import RemoteSkill
from ..client.remote import RemoteAgent
from ..core.errors import quoted
from ..core.turn import Misuse, Rejected
from ..core.wire import Json
from ..skills.async_loop import wait_on_the_loop
from ..skills.signature import read_tool_roles
from ..skills.turn import Turn
from ..skills.typed_fields import Fields
from .faults import failure
from .schemas import for_the_api, in_words

MAX_TOOLS = 128
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# The arguments of a skill that has no schema.
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


@dataclass(frozen=True)
class Tool:
    """`call` blocks, and gives what a skill may return. Its Rejected or Failed go to the model."""

    name: str
    description: str
    schema: Json
    call: Callable[[Turn, Json], Any]
    agent: str | None = None  # The name of the agent whose skill it is.

    @property
    def origin(self) -> Json:
        """What tells it from another tool of the same name, also in a later turn."""
        return {"agent": self.agent, "name": self.name}


@runtime_checkable
class ToolSource(Protocol):
    """Something that has several tools, such as an MCP server."""

    def tools(self, turn: Turn) -> Sequence[Tool]: ...


def gather(turn: Turn, given: Iterable[object], origins: Json, contexts: Json) -> dict[str, Tool]:
    """The tools, each under a name that is unique and that the API allows.

    `origins` says what each name stood for in an earlier turn. No other tool is given that name.
    `contexts` holds this conversation's context id at each agent. The tools add to it.
    """
    tools: dict[str, Tool] = {}
    for each in given:
        for tool in _tools_of(turn, each, contexts):
            free = (name for name in _possible_names(tool) if name not in tools)
            tools[next(name for name in free if origins.get(name) in (None, tool.origin))] = tool
    if len(tools) > MAX_TOOLS:
        raise failure(
            f"The model was given {len(tools)} tools, and the API takes {MAX_TOOLS} at most. "
            "Give it fewer. MCPServer(only=[…]) picks some of a server's."
        )
    return tools


def described(name: str, tool: Tool) -> Json:
    function = {"name": name, "description": tool.description}
    return {"type": "function", "function": function | {"parameters": for_the_api(tool.schema)}}


def _possible_names(tool: Tool) -> Iterator[str]:
    name = re.sub(r"[^\w-]", "_", tool.name, flags=re.ASCII)[:60] or "tool"
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _tools_of(turn: Turn, given: object, contexts: Json) -> Sequence[Tool]:
    if isinstance(given, RemoteAgent):
        return [_remote_tool(given, skill, contexts) for skill in given.skills]
    if isinstance(given, ToolSource):
        return given.tools(turn)
    if callable(given):
        return [_function_tool(given)]
    raise Misuse(f"A tool is a function, a RemoteAgent or an MCPServer, and not {given!r}.")


def _function_tool(function: Callable[..., Any]) -> Tool:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    roles = read_tool_roles(function, name)
    fields = Fields(roles.fields, name)

    def call(turn: Turn, values: Json) -> Any:
        arguments, problems = fields.check(values)
        if problems:
            raise Rejected(f"The arguments are not valid. {in_words(problems)}.")
        result = roles.call(function, turn, arguments)
        return wait_on_the_loop(result, turn.sleep) if inspect.isawaitable(result) else result

    return Tool(name, inspect.getdoc(function) or name, fields.schema, call)


def _remote_tool(agent: RemoteAgent, skill: RemoteSkill, contexts: Json) -> Tool:
    def call(turn: Turn, values: Json) -> Any:
        key = f"{agent.name} at {agent.url}"
        ask = partial(agent.ask, turn, skill=skill.id, context_id=contexts.get(key))
        if skill.input_schema:
            _check_against(skill.input_schema, values)
            task = ask(data=values)
        elif isinstance(text := values.get("text"), str):
            task = ask(text)
        else:
            raise Rejected("The arguments are not valid. Give text, as a string.")
        contexts[key] = task.context_id or contexts.get(key)
        data = [] if task.data is None else [json.dumps(task.data, ensure_ascii=False)]
        return task.text or task.message, *data, *task.files

    description = f"{agent.name}: {skill.description}"
    return Tool(skill.id, description, skill.input_schema or TEXT, call, agent.name)


def _check_against(schema: Json, values: Json) -> None:
    """The model's own slips go back to it. For a field that it left out, the user is asked."""
    fields = schema.get("properties", {})
    takes_others = schema.get("additionalProperties", not fields) is not False
    for name, value in values.items():
        if name not in fields and not takes_others:
            raise Rejected(f"The arguments are not valid. There is no field {quoted(name)}.")
        if (
            isinstance(value, str)
            and _takes_only_numbers(fields.get(name, {}))
            and not NUMBER.fullmatch(value)
        ):
            raise Rejected(f"The arguments are not valid. {name} must be a number.")


def _takes_only_numbers(field: Json) -> bool:
    """A Decimal's schema allows a string too, so its bounds tell it from `float | str`."""
    kinds = field.get("anyOf", [field])
    numbers = [each for each in kinds if each.get("type") in ("number", "integer")]
    is_bounded = any(key.lower().endswith("imum") for each in numbers for key in each)
    return is_bounded or (bool(numbers) and all(each.get("type") != "string" for each in kinds))
