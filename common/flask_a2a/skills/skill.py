"""What `@app.skill` makes of a function: how it is called, what it takes, and its card."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from ..core.agent import DEFAULT_MODES, SkillCard, describe_skill
from ..core.model import Message, Part
from ..core.turn import Skill
from ..core.wire import Json
from .markdown import MARKDOWN, text_types_in
from .media_types import check_part
from .signature import read_roles
from .typed_skill import TypedSkill
from .values import to_parts


class CardWithModes(SkillCard):
    input_modes: Sequence[str] | None = None
    output_modes: Sequence[str] | None = None


@dataclass
class DeclaredSkill(Skill):
    input_modes: Sequence[str] | None
    makes_task: bool
    resumes: bool
    is_extended: bool  # It is listed only on the extended card.
    schemas: Json | None  # Only a typed skill has them.

    def check_input(self, message: Message) -> None:
        """Refuses a part that the skill would answer without reading."""
        for position, part in enumerate(message.parts):
            is_plain_text = part.text is not None and not part.media_type
            # A typed skill's fields come as text or data, whatever files it takes.
            is_for_fields = self.schemas is not None and not part.is_file
            if not is_for_fields and (self.input_modes or not is_plain_text):
                check_part(part, position, self.card["id"], self.input_modes)

    def to_parts(self, value: object) -> list[Part]:
        if type(value) is str:
            return [Part(text=value)]
        return to_parts(value, scalars_as_text=self.schemas is not None)


def declare(
    function: Callable[..., Any],
    default_input_modes: Sequence[str] | None,
    default_output_modes: Sequence[str],
    /,
    task: bool = True,
    resume: bool = False,
    extended: bool = False,
    examples: Any = None,
    **described: Any,
) -> DeclaredSkill:
    if resume and not task:
        raise ValueError("resume=True needs a stored task, so it cannot go with task=False.")
    card = describe_skill(CardWithModes, function, described)
    input_modes = card.get("inputModes") or default_input_modes
    if text_types_in(default_output_modes) == {MARKDOWN}:  # A turn reads only its skill's card.
        card.setdefault("outputModes", list(default_output_modes))
    typed = None
    if roles := read_roles(function, card["id"]):
        function = typed = TypedSkill(function, card["id"], roles)
        card["description"] = typed.describe(card["description"])
        if roles.files and not input_modes:
            card["inputModes"] = input_modes = [*DEFAULT_MODES, "*/*"]
    if examples is not None:
        card["examples"] = _as_messages(examples, typed)
    schemas = typed.schemas if typed else None
    return DeclaredSkill(function, card, input_modes, task, resume, extended, schemas)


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
