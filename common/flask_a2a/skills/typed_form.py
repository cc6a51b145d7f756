"""Fills a typed skill's fields from a message, and asks for what is missing or wrong.

Nothing that a caller says is dropped in silence, and a field changes only if it is named or asked
for. docs/typed-skills.md has the rule as a table.
"""

import re
from contextlib import suppress
from typing import Any

from ..core.errors import quoted
from ..core.turn import InputRequired
from ..core.wire import Json, read_json
from .file import Message
from .typed_fields import Fields
from .typed_pairs import holds_a_name, plain_name, read_pairs
from .typed_words import question

MOST_REMARKS = 5
A_WORD = re.compile(r"\b[^\W\d]+\b")


class FormQuestion(InputRequired):
    """Unlike any other, it does not come from the skill's function."""


class Form:
    """One turn's work on the fields. `kept` is the part that lasts until the next turn."""

    def __init__(self, fields: Fields, kept: Json) -> None:
        self._fields, self._kept = fields, kept
        self.asked: str | None = kept.pop("asked", None)  # "" if it was about no one field.
        if not kept and len(fields.required) == 1:
            self._expected: str | None = fields.required[0]
        else:
            self._expected = None
        self.values: Json = kept.setdefault("values", {})
        self.owed: list[str] = kept.setdefault("owed", [])  # To be asked for, default or not.
        self.remarks: list[str] = []  # What the caller is told before the question.
        self._by_plain_name = {plain_name(name): name for name in fields.properties}
        self._given: Json = {}  # By this message.
        self._in_words: set[str] = set()  # If one of these is refused, its words filled nothing.
        self._has_unused_words = self._must_ask = False

    # Reading a message.

    def fill(self, message: Message) -> None:
        fields, text = self._fields, message.text.removeprefix("\ufeff").strip()
        target = self.asked if self.asked in fields.properties else self._expected
        for data in (part.data for part in message.parts if part.is_data):
            self._fill_from_data(data, target)
        if _is_default(text) and (self.asked == "" or self._may_keep_default(self.asked)):
            self._keep_default(self.asked or "")
        elif fields.sole_text or (self.asked and fields.shape_of(self.asked).is_free_text):
            is_sole_part = fields.sole_text and len(message.parts) == 1
            if text or (is_sole_part and message.parts[0].text is not None):
                self._fill_from_other_text(message.text, fields.sole_text or target, is_whole=True)
        elif isinstance(as_json := _json_or_text(text), dict):
            self._fill_from_data(as_json, target)
        elif pairs := read_pairs(text, fields.properties):
            self._fill_from_pairs(pairs)
        elif text:
            self._fill_from_other_text(
                text, None if holds_a_name(text, fields.properties) else target
            )

    def _fill_from_data(self, data: Any, target: str | None) -> None:
        takes_object = target and self._fields.shape_of(target).kinds & {"object", "any"}
        if isinstance(data, dict) and (not takes_object or any(map(self._field_named, data))):
            for given, value in data.items():
                if name := self._field_or_remark(given):
                    self._set(name, value)
        elif target:
            self._set(target, data)
        else:
            self._note_unused("I cannot tell which field the data is for.")

    def _fill_from_pairs(self, pairs: list[tuple[str, str]]) -> None:
        for given, text in pairs:
            if not (name := self._field_or_remark(given)):
                continue
            if _is_default(text) and self._may_keep_default(name):
                self._keep_default(name)
            elif not text:
                self._refuse(name, "it has no value")
            else:
                unquoted = text[1:-1] if re.fullmatch("'[^']*'", text) else _json_or_text(text)
                self._set_from_text(name, unquoted if isinstance(unquoted, str) else text)
                self._in_words |= {name} if " " in text and A_WORD.search(text) else set()

    def _fill_from_other_text(self, text: str, name: str | None, is_whole: bool = False) -> None:
        if not name or self._given.get(name, text) != text:
            self._note_unused(f"I cannot tell which field {quoted(text)} is for.")
        elif is_whole:
            self._set(name, text)
        else:
            self._set_from_text(name, text)
            self._in_words |= {name} if A_WORD.search(text) else set()

    def _field_named(self, given: str) -> str | None:
        is_exact = given in self._fields.properties
        return given if is_exact else self._by_plain_name.get(plain_name(given))

    def _field_or_remark(self, given: str) -> str | None:
        if (name := self._field_named(given)) or self._fields.takes_other_names:
            return name or given
        self._note_unused(f"There is no field {quoted(given)}.")
        self._must_ask = True
        return None

    def _set_from_text(self, name: str, text: str) -> None:
        """Text stays text for pydantic to read, unless the field needs it read as JSON."""
        shape, as_json = self._fields.shape_of(name), _json_or_text(text)
        choices = {str(choice).casefold(): choice for choice in shape.choices}
        kind = {list: "array", dict: "object", type(None): "null"}.get(type(as_json))
        if text not in shape.choices and text.casefold() in choices:
            self._set(name, choices[text.casefold()])
        elif isinstance(as_json, float) and shape.kinds - {"null"} == {"integer"}:
            self._set(name, text)  # 2.000 may be two thousand.
        else:
            self._set(name, as_json if kind in shape.kinds or not shape.takes_text else text)

    def _set(self, name: str, value: Any) -> None:
        if self._given.setdefault(name, value) != value:
            self._given[name] = object()  # Nor does a third value settle it.
            return self._refuse(name, "it is given twice")
        self.values[name] = value
        self.owed[:] = [each for each in self.owed if each != name]

    def _may_keep_default(self, name: str | None) -> bool:
        return name in self.owed and name not in self._fields.required

    def _keep_default(self, name: str) -> None:
        self.owed[:] = [each for each in self.owed if each != name]

    def _note_unused(self, remark: str) -> None:
        self._has_unused_words = True
        self._must_ask |= self.asked == ""
        self.remarks.append(remark)

    def _refuse(self, name: str, cause: str) -> None:
        self.remarks.append(f"That is not a valid {name}: {cause}.")
        self._has_unused_words |= name in self._in_words
        self.empty(name)

    def empty(self, name: str) -> None:
        """Makes it the next field to be asked for."""
        self.values.pop(name, None)
        self.owed[:] = [name, *(each for each in self.owed if each != name)]

    # Checking, and asking.

    def arguments(self) -> dict[str, Any]:
        """The function's arguments. Raises a question until all that they need is there."""
        fields = self._fields
        arguments, problems = fields.check(self.values)
        for problem in problems:
            (name, cause), inside = (problem.field, problem.cause), problem.path[1:]
            if name not in fields.properties:  # A check of several fields together.
                self.remarks.append(f"{cause}.")
                self.values.pop(name, None)
            elif name in self.values:
                place = f" (at {quoted('.'.join(map(str, inside)))})" if inside else ""
                self._refuse(name, f"{cause[:1].lower()}{cause[1:]}{place}")
        to_fill = fields.required + (list(fields.properties) if self._has_unused_words else [])
        wanted = [*self.owed, *(name for name in to_fill if name not in self.values)]
        self.owed[:] = [name for name in dict.fromkeys(wanted) if name in fields.properties]
        if self.owed or problems or self._must_ask:
            raise self._question()
        return arguments

    def _question(self) -> FormQuestion:
        fields = self._fields
        name = self._kept["asked"] = self.owed[0] if self.owed else ""
        if name:
            words, schema = question(fields, name), fields.schema_of(self.owed)
        else:
            words = f'Send any of {", ".join(fields.properties)} again, or say "default" to go on.'
            schema = fields.schema | {"required": []}
        return FormQuestion(" ".join([*self.remarks[:MOST_REMARKS], words]), schema=schema)


def _is_default(text: str) -> bool:
    return text.strip("\"'.").casefold() == "default"


def _json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return read_json(text.encode())
    return text
