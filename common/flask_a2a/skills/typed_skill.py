"""A typed skill: an ordinary function, whose arguments are taken from the caller's messages.

Beside the form's own notes, it keeps the `files` of each message, and after the function's
`own_question` the state in which that left the task.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from inspect import Parameter
from typing import Any

from ..core.errors import quoted
from ..core.model import Part, State
from ..core.turn import InputRequired, Misuse, TurnEnded
from ..core.wire import Json
from .file import File, files_of
from .questions import QUESTION
from .signature import Roles, members
from .turn import FORM, Turn
from .typed_fields import Fields, output_schema
from .typed_form import Form, FormQuestion
from .typed_words import on_the_card


class TypedSkill:
    """Makes the function callable as a plain skill is, with the turn alone."""

    def __init__(self, function: Callable[..., Any], name: str, roles: Roles) -> None:
        self._function, self._roles = function, roles
        self._fields = Fields(roles.fields, name)
        self.schemas = {"input": self._fields.schema}
        if output := output_schema(roles.signature.return_annotation, name):
            self.schemas["output"] = output

    def describe(self, description: str) -> str:
        """Adds the fields, for callers that read only a skill's description."""
        fields = ", ".join(on_the_card(self._fields, name) for name in self._fields.properties)
        return f"{description.rstrip('.')}. Fields: {fields}." if fields else description

    def bare_example(self, example: Json) -> str | None:
        """A sole text field is never parsed, so its example is the text itself."""
        name = self._fields.sole_text
        return str(example[name]) if name and name in example else None

    def __call__(self, turn: Turn) -> Any:
        waiting = None if FORM in turn._kept else turn._waiting_task.kept.get(FORM)
        if waiting and self._changes_a_field(turn, waiting):
            turn._kept[FORM] = {"owed": [*waiting["values"], *waiting["owed"]]}
        elif waiting:
            turn._take_over_waiting_task()
        kept = turn._kept.setdefault(FORM, {})
        form = self._filled_form(turn, kept)
        for name, value in waiting["values"].items() if waiting else ():
            if name not in form.values:
                form.remarks.append(f"In your last request, {name} was {quoted(str(value))}.")

        turn._on_question = partial(self._note_question, form)
        arguments = form.arguments()
        if parameter := self._roles.files:
            arguments[parameter.name] = self._files(parameter, kept, form)
        if form.remarks:  # Words filled nothing, but there is no default to ask about.
            turn.progress(" ".join(form.remarks))
        return self._roles.call(self._function, turn, arguments)

    def _changes_a_field(self, turn: Turn, waiting: Json) -> bool:
        """If so, a message with only the contextId may be another request, and no answer."""
        trial = Form(self._fields, deepcopy(waiting))
        if not (self._fields.sole_text and QUESTION in turn._waiting_task.kept):
            trial.fill(turn.message)
        return any(str(trial.values[name]) != str(was) for name, was in waiting["values"].items())

    def _filled_form(self, turn: Turn, kept: Json) -> Form:
        fields, own_question = self._fields, kept.pop("own_question", None)
        is_read_by_the_skill = own_question and (
            self._roles.turns or own_question == State.AUTH_REQUIRED
        )
        if own_question and fields.only:
            kept["asked"] = fields.only
        form = Form(fields, kept)
        if QUESTION in turn._kept:  # The answer is for `confirm`, `ask` or a tool.
            return form
        if not is_read_by_the_skill and fields.properties:
            form.fill(turn.message)
        elif name := fields.sole_text:
            named = turn.data if isinstance(turn.data, dict) else {}
            form.values[name] = named.get(name, turn.text or form.values.get(name, ""))
        sent = [part.to_wire() for part in turn.message.parts if part.is_file]
        if self._roles.files and sent:
            kept.setdefault("files", []).append(sent)
        return form

    def _files(self, parameter: Parameter, kept: Json, form: Form) -> Any:
        """A list gets the files of every turn so far, and a single File the latest."""
        is_list, sent = members(parameter.annotation) == [list[File]], kept.get("files", [])
        kept["files"] = sent = sent if is_list else sent[-1:]
        files = files_of(Part.model_validate(part) for parts in sent for part in parts)
        if not files and parameter.default is not Parameter.empty:
            return parameter.default
        if files and (is_list or len(files) == 1):
            return files if is_list else files[0]
        words = f"Attach {'just one' if files else 'a'} file as {parameter.name}."
        raise FormQuestion(" ".join([*form.remarks, words]))

    def _note_question(self, form: Form, turn: Turn, question: TurnEnded) -> None:
        """Settles where the answer will go."""
        fields, kept, files = self._fields, turn._kept[FORM], self._roles.files
        name = question.field if isinstance(question, InputRequired) else None
        if name or isinstance(question, FormQuestion):
            turn._kept.pop(QUESTION, None)
        if name in fields.properties:
            form.ask_again(name)
            question.data = question.data or {"schema": fields.schema_of([name])}
        elif files and name == files.name:
            kept["files"] = []
        elif name:
            raise Misuse(f"field={name!r} is none of the fields: {', '.join(fields.properties)}.")
        elif not isinstance(question, FormQuestion) and QUESTION not in turn._kept:
            kept["own_question"] = question.state
            can_be_answered = self._roles.turns or files or fields.only
            if isinstance(question, InputRequired) and turn.task_id and not can_be_answered:
                raise Misuse(
                    "No answer to this question could reach the skill. Name the field that it "
                    'fills, as in InputRequired("…", field="time"), or take the Turn.'
                )
