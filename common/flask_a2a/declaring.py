"""What `@app.skill` makes of a function: how it is called, and what the card says of it."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from .card import DEFAULT_MODES, SkillCard
from .signature import read_roles
from .skill import Skill
from .typed_skill import TypedSkill


def make_skill(
    function: Callable[..., Any],
    skill_id: str,
    described: Mapping[str, Any],
    default_input_modes: Sequence[str] | None,
    makes_task: bool,
    extended: bool,
) -> Skill:
    title = skill_id.replace("_", " ").capitalize()
    from_code = {"name": title, "description": first_paragraph(function) or title}
    given = {field: value for field, value in described.items() if value is not None}
    examples = given.pop("examples", None)
    card = SkillCard.model_validate({"id": skill_id, "tags": [skill_id], **from_code, **given})
    input_modes = card.input_modes or default_input_modes

    typed = None
    if roles := read_roles(function, skill_id):
        function = typed = TypedSkill(function, skill_id, roles, input_modes)
        card.description = typed.describe(card.description)
        if roles.files and not input_modes:
            card.input_modes = input_modes = [*DEFAULT_MODES, "*/*"]
    if examples is not None:
        card.examples = _as_messages(examples, typed)
    return Skill(
        function, card, input_modes, makes_task, extended, typed.schemas if typed else None
    )


def _as_messages(examples: Any, typed: TypedSkill | None) -> list[str]:
    """On a card an example is text, so a dict is written as JSON."""
    is_list = isinstance(examples, Sequence) and not isinstance(examples, str)
    if not is_list or not all(isinstance(each, str | Mapping) for each in examples):
        raise ValueError("examples must be a list of messages, each a str or a dict.")
    return [
        each
        if isinstance(each, str)
        else (typed and typed.bare_example(each))
        or json.dumps(to_jsonable_python(each), ensure_ascii=False)
        for each in examples
    ]


def first_paragraph(documented: object) -> str:
    """The first paragraph of a docstring, on one line."""
    docstring = inspect.getdoc(documented) if documented else None
    return " ".join((docstring or "").split("\n\n")[0].split())
