"""Has a model answer in JSON, and checks that as a typed skill's fields are checked."""

import json
import re
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from ..core.turn import Misuse
from ..core.wire import Json, read_json
from ..skills.typed_fields import Fields, has_fields
from .answer import Answer
from .faults import failure
from .messages import ChatMessage, joined
from .schemas import for_the_api, in_words

FENCED = re.compile(r"```\w*\s*(.*)```", re.DOTALL)  # From a server that ignores response_format.


class Parser:
    def __init__(self, schema: Any) -> None:
        if not has_fields(schema):
            raise Misuse(f"parse takes a pydantic model or a dataclass, and not {schema!r}.")
        whole = Parameter("answer", Parameter.POSITIONAL_ONLY, annotation=schema)
        self._fields = Fields([whole], "parse's schema")
        named = {"name": "answer", "schema": for_the_api(self._fields.schema)}
        self.response_format: Json = {"type": "json_schema", "json_schema": named}
        # A local server makes the model keep to the schema, but does not show it.
        as_text = json.dumps(self._fields.schema, ensure_ascii=False)
        self.instructions = f"Answer with one JSON object alone, which fits this schema: {as_text}"

    def parse(self, messages: list[ChatMessage], ask: Callable[[list[ChatMessage]], Answer]) -> Any:
        for _ in range(2):
            answer = ask(messages)
            value, cause = self._read(answer)
            if not cause:
                return value
            again = {"role": "user", "content": f"That cannot be used. {cause}. Answer again."}
            said = [] if answer.is_cut_short else [answer.message]  # It may be endless.
            messages = joined([*messages, *said, again])
        raise failure(f"The model's answer did not fit the schema, in two tries. {cause}.")

    def _read(self, answer: Answer) -> tuple[Any, str]:
        """The value, or else what is wrong."""
        if answer.is_cut_short:
            return None, f"It was cut short (finish_reason: {answer.finish_reason})"
        text = "".join(answer.pieces).strip()
        try:
            values = read_json((fenced[1] if (fenced := FENCED.fullmatch(text)) else text).encode())
        except ValueError:
            values = None
        if not isinstance(values, dict):
            return None, "It is not one JSON object"
        checked, problems = self._fields.check(values)
        return checked.get("answer"), in_words(problems)
