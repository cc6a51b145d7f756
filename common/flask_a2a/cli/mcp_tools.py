"""A skill as an MCP tool: its name, its schemas, and what a call of it sends and gives."""

import re
from collections.abc import Container, Sequence
from itertools import count

from mcp import types

from ..client import RemoteAgent
from ..client.card import RemoteSkill
from ..client.errors import InvalidCall
from ..client.results import RemoteTask
from ..core.model import INTERRUPTED
from ..core.wire import Json
from .mcp_content import content_of, text_block
from .mcp_schemas import inline_refs
from .output import question

LONGEST_NAME = 64  # Hosts pass names on to models, whose rules are stricter than MCP's.
QUESTION = "a2a_question"
QUESTION_SCHEMA = {"type": "object", "description": "Given in place of the result."}
DATA = "a2a_data"  # Structured content is one object, so any other data goes under this name.
# A host checks every result against the output schema, and a question has none of its fields.
# So the keywords that demand or limit names, such as "required", are left out.
OUTPUT_KEYWORDS = ("type", "title", "description", "properties", "additionalProperties", "$defs")
TASK_ID = {"type": "string", "description": "Only to answer a question: the id that came with it."}
ANSWER = {"type": "string", "description": "Only to answer a question that is not about a field."}
TEXT_AND_DATA = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "description": "The message to the agent."},
        "data": {
            "type": "object",
            "description": "Only if the description or a question asks for JSON.",
        },
    },
}


def tools_of(agents: Sequence[RemoteAgent]) -> dict[str, "SkillAsTool"]:
    tools: dict[str, SkillAsTool] = {}
    for agent in agents:
        # A card need not list any skill.
        whole = RemoteSkill("", str(agent.card.get("description") or ""), [])
        for skill in agent.skills or [whole]:
            name = _tool_name(agent.name, skill.id, taken=tools)
            tools[name] = SkillAsTool(name, agent, skill)
    return tools


def _tool_name(agent_name: str, skill_id: str, taken: Container[str]) -> str:
    agent, skill = (
        re.sub(r"[^A-Za-z0-9_-]+", "_", each).strip("_") for each in (agent_name.lower(), skill_id)
    )
    for number in count(1):
        ending = f"_{number}" if number > 1 else ""
        name = f"{agent or 'agent'}_{skill}".rstrip("_")[len(ending) - LONGEST_NAME :] + ending
        if name not in taken:
            break
    return name


class SkillAsTool:
    def __init__(self, name: str, agent: RemoteAgent, skill: RemoteSkill) -> None:
        self.name = name
        self.agent = agent
        self._skill = skill
        self._input = _object_schema(skill.input_schema)
        self._output = _object_schema(skill.output_schema)
        # Our own two arguments give way to a skill's fields of the same names.
        fields = (self._input or {}).get("properties", {})
        self._task_id = _unused("task_id", fields)
        self._text = _unused("answer", fields) if self._input else "text"

    def listing(self) -> types.Tool:
        description = f"{self.agent.name}: {self._skill.description}"
        if self._skill.examples:
            description += "\nExamples:\n" + "\n".join(self._skill.examples)
        arguments = _with(self._input, {self._text: ANSWER}) if self._input else TEXT_AND_DATA
        return types.Tool(
            name=self.name,
            description=description,
            input_schema=_with(arguments, {self._task_id: TASK_ID}),
            output_schema=self._output and _output_schema(self._output),
        )

    def message(self, arguments: Json) -> Json:
        """The arguments of RemoteAgent.send. A typed skill checks its own fields."""
        rest = dict(arguments)
        # Models fill an argument that they do not need with null, "" or {}.
        text, task_id = rest.pop(self._text, None), rest.pop(self._task_id, None)
        for name, value in ((self._text, text), (self._task_id, task_id)):
            if not isinstance(value, str | None):
                raise InvalidCall(f"{name} must be a string.")
        data = rest if self._input else rest.pop("data", None)
        if rest and not self._input:
            raise InvalidCall(f"The tool takes text, data and task_id, and not {', '.join(rest)}.")
        return {
            "text": text or None,
            "data": None if text and data in ({}, "") else data,
            "task": task_id or None,
            "skill": self._skill.id or None,
        }

    def result(self, task: RemoteTask) -> types.CallToolResult:
        """Raises TaskError for a task that failed, was rejected or was canceled."""
        if task.state in INTERRUPTED:
            return self._question(task)
        content = content_of(task.raise_for_state())
        if task.data is None:
            data: Json | None = {} if self._output else None
        else:
            data = task.data if isinstance(task.data, dict) else {DATA: task.data}
        return types.CallToolResult(content=content, structured_content=data)

    def _question(self, task: RemoteTask) -> types.CallToolResult:
        place = f'the fields that it asks for, or else "{self._text}"' if self._input else '"text"'
        if not self._input and isinstance(task.data, dict) and "schema" in task.data:
            place = '"data", as an object that fits the schema'
        how = (
            f'The task is {task.state}. To answer, call {self.name} again with "{self._task_id}": '
            f'"{task.id}", and the answer in {place}.'
        )
        words, content = question(task), content_of(task)
        if text_block(words) not in content:
            content.append(text_block(words))
        asked = {"text": words, "task_id": task.id, "how_to_answer": how}
        return types.CallToolResult(
            content=[*content, text_block(how)], structured_content={QUESTION: asked}
        )


def _object_schema(schema: Json | None) -> Json | None:
    """MCP takes no other kind of schema."""
    inlined = inline_refs(schema or {})
    return inlined if inlined.get("type") == "object" else None


def _output_schema(one: Json) -> Json:
    """A skill that gives `one` may also ask a question, or give several."""
    several = {
        "type": "array",
        "description": "Given in place of the result, if there are several.",
        "items": {key: value for key, value in one.items() if key != "$defs"},
    }
    kept = {key: value for key, value in one.items() if key in OUTPUT_KEYWORDS}
    return _with(kept, {QUESTION: QUESTION_SCHEMA, DATA: several})


def _with(schema: Json, properties: Json) -> Json:
    return schema | {"properties": schema.get("properties", {}) | properties}


def _unused(name: str, fields: Container[str]) -> str:
    return _unused(f"a2a_{name}", fields) if name in fields else name
