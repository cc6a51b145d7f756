"""Fills a typed skill's fields from a message, and asks for what is missing or wrong.

Nothing that a caller says is dropped in silence, and a field changes only if it is named or asked
for. docs/authoring.md has the rule as a table.
"""

import re
from typing import Any

from ..core.errors import quoted
from ..core.turn import InputRequired
from ..core.wire import Json
from .file import Message
from .typed_fields import Fields
from .typed_pairs import holds_a_name, json_or_text, plain_name, read_pairs
from .typed_words import question

MOST_REMARKS = 5
ANY_FIELD = ""  # What was asked for, if the question was about no one field.


class FormQuestion(InputRequired):
    """Unlike any other, it does not come from the skill's function."""


class Form:
    """One turn's work on the fields. `kept` lasts until the next turn, and is empty in the first.

    It holds the `values`, the fields that are `owed` an answer even if they have a default, and the
    one that was just `asked` for.
    """

    def __init__(self, fields: Fields, kept: Json) -> None:
        only_required = fields.required[0] if len(fields.required) == 1 and not kept else None
        self._fields, self._kept = fields, kept
        self._asked: str | None = kept.pop("asked", None)
        self._target = fields.sole_text or self._asked or only_required  # Of a bare value.
        self.values: Json = kept.setdefault("values", {})
        self._owed: list[str] = kept.setdefault("owed", [])
        self.remarks: list[str] = []  # What the caller is told before the question.
        self._by_plain_name = {plain_name(name): name for name in fields.properties}
        self._given: dict[str, list[Any]] = {}  # By this message.
        self._bare_text: str | None = None
        self._has_unused_words = self._must_ask = False

    # Reading a message.

    def fill(self, message: Message) -> None:
        fields, target = self._fields, self._target
        text = message.text.removeprefix("\ufeff").strip()
        for data in (part.data for part in message.parts if part.is_data):
            self._fill_from_data(data)
        if self._asked is not None and self._keeps_default(self._asked, text):
            return
        if fields.sole_text or (self._asked and fields.is_free_text(self._asked)):
            if text or (fields.sole_text and all(each.text is not None for each in message.parts)):
                self._fill_from_other_text(target, message.text)
        elif isinstance(as_json := json_or_text(text), dict):
            self._fill_from_data(as_json)
        elif pairs := read_pairs(text, fields.properties):
            for given, value in pairs:
                if (name := self._field_or_remark(given)) and not self._keeps_default(name, value):
                    self._set(name, self._from_text(name, value, may_be_quoted=True))
        elif text:
            self._fill_from_other_text(
                None if holds_a_name(text, fields.properties) else target, text
            )

    def _fill_from_data(self, data: Any) -> None:
        takes_object = self._target and self._fields.kinds(self._target) & {"object", "any"}
        if isinstance(data, dict) and (not takes_object or any(map(self._field_named, data))):
            for given, value in data.items():
                if name := self._field_or_remark(given):
                    self._set(name, value)
        elif self._target:
            self._set(self._target, data)
        else:
            self._note_unused("I cannot tell which field the data is for.")

    def _fill_from_other_text(self, name: str | None, text: str) -> None:
        if name and text in self._given.get(name, [text]):
            self._bare_text = text
            self._set(name, self._from_text(name, text))
        else:
            self._note_unused(f"I cannot tell which field {quoted(text)} is for.")

    def _field_named(self, given: str) -> str | None:
        is_exact = given in self._fields.properties
        return given if is_exact else self._by_plain_name.get(plain_name(given))

    def _field_or_remark(self, given: str) -> str | None:
        if (name := self._field_named(given)) or self._fields.takes_other_names:
            return name or given
        self._note_unused(f"There is no field {quoted(given)}.")
        self._must_ask = True
        return None

    def _from_text(self, name: str, text: str, may_be_quoted: bool = False) -> Any:
        """Text stays text for pydantic to read, unless the field needs it read as JSON."""
        kinds, choices = self._fields.kinds(name), self._fields.choices(name)
        if not may_be_quoted and self._fields.is_free_text(name):
            return text
        value = text[1:-1] if re.fullmatch("'[^']*'", text) else json_or_text(text)
        kind = {list: "array", dict: "object", type(None): "null"}.get(type(value))
        is_inexact = isinstance(value, float) and "integer" in kinds and "number" not in kinds
        if not isinstance(value, str) and (is_inexact or ("string" in kinds and kind not in kinds)):
            value = text
        alike = (each for each in choices if str(each).casefold() == str(value).casefold())
        return value if value in choices else next(alike, value)

    def _set(self, name: str, value: Any) -> None:
        self._given.setdefault(name, []).append(value)
        self.values[name] = value

    def _keeps_default(self, name: str, text: str) -> bool:
        is_open = name in self._owed and name not in [*self._fields.required, *self.values]
        if text.strip("\"'.").casefold() != "default" or not (is_open or name == ANY_FIELD):
            return False
        self._owed[:] = [each for each in self._owed if each != name]
        return True

    def _note_unused(self, remark: str) -> None:
        self._has_unused_words = True
        self._must_ask |= self._asked == ANY_FIELD
        self.remarks.append(remark)

    # Checking, and asking.

    def arguments(self) -> dict[str, Any]:
        """The function's arguments. Raises a question until all that they need is there."""
        fields = self._fields
        twice = [
            name for name, (first, *rest) in self._given.items() if rest != [first] * len(rest)
        ]
        refused = [self._refuse(name, "it is given twice") for name in twice]
        arguments, problems = fields.check(self.values)
        for path, cause in problems:
            if not path:
                self.remarks.append(f"{cause}.")
            elif path[0] in self.values:
                place = f" (at {quoted('.'.join(path[1:]))})" if path[1:] else ""
                refused.append(self._refuse(path[0], f"{cause[:1].lower()}{cause[1:]}{place}"))
        optional = fields.properties if self._has_unused_words else []
        wanted = dict.fromkeys([*refused, *self._owed, *fields.required, *optional])
        unset = fields.properties.keys() - self.values
        self._owed[:] = [name for name in wanted if name in unset]
        if self._owed or refused or problems or self._must_ask:
            raise self._question(may_go_on=not problems)
        return arguments

    def _refuse(self, name: str, cause: str) -> str:
        """A wrong number is only that, and so is one word that was named. More filled nothing."""
        value = self.values.pop(name)
        only_wrong = r"[-+\d.,:/]*" if value == self._bare_text else r"[-+\d.,:/]*|[^\W\d]+"
        self._has_unused_words |= isinstance(value, str) and not re.fullmatch(only_wrong, value)
        self.remarks.append(f"That is not a valid {name}: {cause}.")
        return name

    def ask_again(self, name: str) -> None:
        self.values.pop(name, None)
        self._kept |= {"asked": name, "owed": [name]}

    def _question(self, may_go_on: bool) -> FormQuestion:
        fields = self._fields
        name = self._kept["asked"] = self._owed[0] if self._owed else ANY_FIELD
        if name:
            words, schema = question(fields, name), fields.schema_of(self._owed)
        else:
            words = f"Send any of {', '.join(fields.properties)} again, as name: value."
            words += ' Or say "default" to go on.' if may_go_on else ""
            schema = fields.schema | {"required": []}
        return FormQuestion(" ".join([*self.remarks[:MOST_REMARKS], words]), schema=schema)
