"""Fills a typed skill's fields from messages, and asks for what is missing or wrong."""

import difflib
import math
import re
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from ..core.errors import quoted
from ..core.turn import InputRequired
from ..core.wire import Json, read_json
from .file import Message
from .typed_fields import Fields
from .typed_pairs import holds_a_name, plain_name, read_pairs

MOST_PROBLEMS = 5


class Form:
    """One turn's work on the fields. `kept` is the part that lasts until the next turn."""

    def __init__(self, fields: Fields, kept: Json) -> None:
        self._fields = fields
        self._kept = kept
        self._values: Json = kept.setdefault("values", {})
        # Fields that were given wrongly. Even one with a default must then be given again.
        self._doubted: list[str] = kept.setdefault("doubted", [])
        self._just_asked: str | None = kept.pop("asked", None)
        self._by_plain_name = {plain_name(name): name for name in fields.names}
        self._problems: list[str] = []

    # Reading a message.

    def fill(self, message: Message, is_for_the_skill: bool = False) -> None:
        """A message that answers the skill's own question may say things that are no field."""
        names, text = self._fields.names, message.text
        data = [part.data for part in message.parts if part.is_data]
        if name := self._fields.sole_text:
            if text.strip() or all(part.text is not None for part in message.parts):
                self._set(name, text)
        elif (text := text.removeprefix("\ufeff")).strip() and names:
            if isinstance(as_json := _json_or_text(text), dict) and self._names_a_field(as_json):
                data.insert(0, as_json)
            elif not self._fill_from_pairs(text, is_for_the_skill) and not is_for_the_skill:
                self._fill_from_other_text(text.strip(), has_data=bool(data))
        for value in data if names else ():
            self._fill_from_data(value, is_for_the_skill)

    def fill_from_data_alone(self, message: Message) -> None:
        """For a message whose text is a pasted file."""
        for part in message.parts if self._fields.names else ():
            if part.is_data:
                self._fill_from_data(part.data, is_for_the_skill=False)

    def _fill_from_pairs(self, text: str, is_for_the_skill: bool) -> bool:
        opening, pairs = read_pairs(text, self._fields.names)
        # Where free text is expected, "Next: …" is that text, and no misspelling of `text`.
        may_be_misspelt = not is_for_the_skill and not self._takes("string")
        is_misspelt = may_be_misspelt and any(
            self._nearest(given, likeness=0.7) for given, _ in pairs[:MOST_PROBLEMS]
        )
        if not self._names_a_field(dict(pairs)) and not is_misspelt:
            return False
        seen: dict[str, str] = {}
        for given, value in pairs:
            if not (name := self._by_plain_name.get(plain_name(given))):
                self._note_unknown(given, is_for_the_skill)
            elif seen.setdefault(name, value) != value:
                self._refuse(name, "it is given twice")
            elif value:
                self._set_from_text(name, value, may_be_quoted=True)
            else:
                self._refuse(name, "it has no value")
        if opening and self._may_be_a_value(opening) and not is_for_the_skill:
            self._problems.append(f"I cannot tell which field {quoted(opening)} is for.")
        return True

    def _may_be_a_value(self, words: str) -> bool:
        """Whether these words may have been meant for a field, which would keep its default."""
        unset = set(self._fields.names) - {*self._values, *self._fields.required}
        return any(map(str.isdigit, words)) or any(map(self._fields.is_free_text, unset))

    def _fill_from_other_text(self, text: str, has_data: bool) -> None:
        is_value = self._takes("object") or (self._just_asked and self._takes("string"))
        if isinstance(as_json := _json_or_text(text), dict) and not is_value:
            self._fill_from_data(as_json, is_for_the_skill=False)
        elif self._expected and (not has_data or self._expected not in self._values):
            self._set_from_text(self._expected, text)  # Any data comes next, and may replace it.
        elif not self._fields.required and any(map(str.isdigit, text)) and not has_data:
            self._problems.append(f"I cannot tell which field {quoted(text)} is for.")

    def _fill_from_data(self, data: Any, is_for_the_skill: bool) -> None:
        is_object = isinstance(data, dict)
        if is_object and (self._names_a_field(data) or not self._takes("object")):
            if is_for_the_skill and not self._names_a_field(data):
                return
            for given, value in data.items():
                if name := self._by_plain_name.get(plain_name(given)):
                    self._set(given if given in self._fields.names else name, value)
                elif self._fields.takes_other_names:
                    self._values[given] = value
                else:
                    self._note_unknown(given, is_for_the_skill)
        elif self._expected and not is_for_the_skill:
            self._set(self._expected, data)
        elif not is_for_the_skill:
            self._problems.append("Send data as one JSON object, with the fields as its keys.")

    @property
    def _expected(self) -> str | None:
        """The field that a bare value is for: the one just asked for, or the only required one."""
        required = self._fields.required
        if self._just_asked in self._fields.names:
            return self._just_asked
        return required[0] if len(required) == 1 else None

    def _takes(self, *kinds: str) -> bool:
        """Whether the expected field takes one of these JSON types."""
        if not self._expected:
            return False
        its_kinds = self._fields.kinds(self._expected)
        return not its_kinds or ("number" not in its_kinds and not its_kinds.isdisjoint(kinds))

    def _names_a_field(self, given: Json) -> bool:
        return any(plain_name(name) in self._by_plain_name for name in given)

    def _set_from_text(self, name: str, text: str, may_be_quoted: bool = False) -> None:
        """Text stays text for pydantic to read, unless the field needs it read as JSON."""
        kinds, as_json = self._fields.kinds(name), _json_or_text(text)
        choices = {str(choice).casefold(): choice for choice in self._fields.choices(name)}
        if "integer" in kinds and re.fullmatch(r"\d+\.000", text):
            self._refuse(name, f"{text} may hold a thousands separator")
        elif text.casefold() in choices and text not in choices.values():
            self._set(name, choices[text.casefold()])
        elif may_be_quoted and re.fullmatch("'[^']*'", text):
            self._set(name, text[1:-1])
        elif as_json is text and holds_a_name(text, self._fields.names):
            self._refuse(name, "it holds a field's name. Send valid JSON, or a pair on each line")
        elif isinstance(as_json, str):
            self._set(name, as_json if may_be_quoted or "string" not in kinds else text)
        else:
            is_json = "string" not in kinds or _kind_of(as_json) in kinds
            self._set(name, as_json if is_json else text)

    def _set(self, name: str, value: Any) -> None:
        kinds = self._fields.kinds(name)
        if isinstance(value, bool) and kinds and "boolean" not in kinds:
            self._refuse(name, "it is not a yes or a no")  # pydantic would read true as 1.
        elif self._fields.is_a_time(name) and re.fullmatch(r"[-+]?[\d.]+", str(value)):
            self._refuse(name, "it is a bare number")  # pydantic would count seconds from 1970.
        elif "number" in kinds and "string" not in kinds and _is_nan_or_infinite(value):
            self._refuse(name, "it is not a finite number")  # An author's model would take it.
        else:
            self._values[name] = value
            if name in self._doubted:
                self._doubted.remove(name)

    def _refuse(self, name: str, cause: str) -> None:
        self._problems.append(f"That is not a valid {name}: {cause}.")
        self._values.pop(name, None)
        if name not in self._doubted:
            self._doubted.append(name)

    def _note_unknown(self, given: str, is_for_the_skill: bool) -> None:
        if len(self._problems) > MOST_PROBLEMS:
            return
        meant = self._nearest(given)
        if meant or not is_for_the_skill:
            self._problems.append(f"There is no field {quoted(given)}.")
        if meant and meant not in self._doubted:
            self._doubted.append(meant)

    def _nearest(self, given: str, likeness: float = 0.6) -> str | None:
        """The field whose name this may be a misspelling of."""
        near = difflib.get_close_matches(plain_name(given[:80]), self._by_plain_name, 1, likeness)
        return self._by_plain_name[near[0]] if near else None

    # Checking, and asking.

    def arguments(self) -> dict[str, Any]:
        """The function's arguments. Raises InputRequired until all that they need is there."""
        arguments, problems_in_message = {}, bool(self._problems)
        try:
            arguments = self._fields.arguments(self._values)
        except ValidationError as error:
            self._note_errors(error)
        missing = [name for name in self._fields.required if name not in self._values]
        doubted = [name for name in self._doubted if name in self._fields.names]
        if wanted := list(dict.fromkeys(doubted + missing)):
            raise self._question(wanted)
        if self._problems:
            unset = [name for name in self._fields.names if name not in self._values]
            raise self._question(unset[:1] if problems_in_message else [])
        return arguments

    def _note_errors(self, error: ValidationError) -> None:
        for each in error.errors(include_url=False):
            name, *inside = each["loc"] or [None]
            cause = each["msg"].removeprefix("Value error, ").rstrip(".")
            if name not in self._fields.names:  # A check of several fields together.
                self._problems.append(f"{cause}.")
                self._values.pop(str(name), None)
            elif name in self._values:
                place = f" (at {quoted('.'.join(map(str, inside)))})" if inside else ""
                self._refuse(str(name), f"{cause[:1].lower()}{cause[1:]}{place}")

    def _question(self, wanted: list[str]) -> InputRequired:
        fields, sentences = self._fields, self._problems[:MOST_PROBLEMS]
        if wanted:
            self._kept["asked"] = name = wanted[0]
            sentences += [f"What is {name} ({fields.in_words(name)})?", fields.description(name)]
        else:
            sentences += [f"Send any of {', '.join(fields.names)} again, as name: value."]
        schema = fields.schema_of(wanted) if wanted else fields.schema | {"required": []}
        return InputRequired(" ".join(sentences).strip(), schema=schema)


def _json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return read_json(text.encode())
    return text


def _is_nan_or_infinite(value: Any) -> bool:
    with suppress(ValueError):
        return isinstance(value, str) and not math.isfinite(float(value))
    return False


def _kind_of(value: Any) -> str:
    """Its JSON type, if that is one that a field which also takes text should get as JSON."""
    return {list: "array", dict: "object", type(None): "null"}.get(type(value), "other")
