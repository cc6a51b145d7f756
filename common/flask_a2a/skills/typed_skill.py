"""A typed skill: an ordinary function, whose arguments are taken from the caller's messages."""

from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any

from ..core.turn import InputRequired
from ..core.wire import Json
from ..durable.memory import LASTING
from .file import File
from .media_types import allows
from .signature import Roles, members
from .turn import ASKS, Turn, waiting_asks
from .typed_fields import Fields, output_schema
from .typed_form import Form

KEPT_AS = "fields"


class TypedSkill:
    """Makes the function callable as a plain skill is, with the turn alone."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        roles: Roles,
        file_modes: Sequence[str] | None,
    ) -> None:
        self._function = function
        self._roles = roles
        self._fields = Fields(roles.fields, name)
        self._takes_pasted_text = allows(file_modes or ["*/*"], "text/plain")
        self.schemas = {"input": self._fields.schema}
        if output := output_schema(roles.signature.return_annotation, name):
            self.schemas["output"] = output

    def describe(self, description: str) -> str:
        """Adds the fields, for callers that read only a skill's description."""
        fields = [f"{name} ({self._fields.in_words(name)})" for name in self._fields.names]
        return f"{description.rstrip('.')}. Fields: {', '.join(fields)}." if fields else description

    def bare_example(self, example: Json) -> str | None:
        """A sole text field is never parsed, so its example is the text itself."""
        name = self._fields.sole_text
        return str(example[name]) if name and name in example else None

    def __call__(self, turn: Turn) -> Any:
        is_new_task = not turn._kept
        if is_new_task:  # A waiting task's asks come too, or they would be made a second time.
            turn._kept |= turn._kept_by_waiting_task()
            turn._kept.pop(LASTING, None)  # That is read from each task of the context anyway.
        kept = turn._kept.setdefault(KEPT_AS, {})
        form = Form(self._fields, kept)
        values_before = dict(kept["values"])
        self._read_message(turn, form, kept)
        is_changed = any(kept["values"].get(name) != was for name, was in values_before.items())
        if is_new_task and is_changed and not self._fields.sole_text:
            turn._kept.pop(ASKS, None)  # With other fields it is another request, and no answer.

        arguments = form.arguments()
        if parameter := self._roles.files:
            arguments[parameter.name] = self._files(parameter, turn, kept)
        kept["was_called"] = True
        return self._roles.call(self._function, turn, arguments)

    def _read_message(self, turn: Turn, form: Form, kept: Json) -> None:
        is_pasted_file = kept.pop("asked_for_file", False) and not turn.files
        # If the function was called last time, the question was its own, and so is the answer.
        is_for_the_skill = kept.pop("was_called", False) and bool(self._roles.turns)
        if is_pasted_file:
            form.fill_from_data_alone(turn.message)
        elif not (self._fields.sole_text and waiting_asks(turn._kept)):
            form.fill(turn.message, is_for_the_skill)
        if turn.files or (is_pasted_file and self._takes_pasted_text and turn.text.strip()):
            kept.setdefault("files_in", []).append(turn.message.message_id)

    def _files(self, parameter: Parameter, turn: Turn, kept: Json) -> Any:
        """A list gets the files of every turn so far, and a single File the latest."""
        ids = kept.get("files_in", [])
        earlier = turn.history if set(ids) - {turn.message.message_id} else []
        messages = [each for each in [*earlier, turn.message] if each.message_id in ids]
        sent = [message.files or [File(message.text)] for message in messages]
        if not sent and parameter.default is not Parameter.empty:
            return parameter.default
        if sent and members(parameter.annotation) == [list[File]]:
            return [file for files in sent for file in files]
        if sent and len(sent[-1]) == 1:
            return sent[-1][0]
        kept["asked_for_file"] = True
        paste = ", or paste its text" if self._takes_pasted_text else ""
        raise InputRequired(
            f"Attach {'just one' if sent else 'a'} file as {parameter.name}{paste}."
        )
