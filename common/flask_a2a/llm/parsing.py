"""Has a model answer in JSON, and checks that as a typed skill's fields are checked."""

import json
import re
from inspect import Parameter
from typing import Any

from ..core.turn import Misuse
from ..core.wire import Json
from ..skills.turn import Turn
from ..skills.typed_fields import Fields, has_fields
from .answer import Answer
from .completion import complete
from .endpoint import Endpoint
from .faults import failure
from .messages import joined
from .schemas import for_the_api, in_words
from .tool_calls import read_object

FENCED = re.compile(r"\A```\w*|```\Z")  # From a server that ignores response_format.


def ask_for(schema: Any, turn: Turn, endpoint: Endpoint, request: Json) -> Any:
    if not has_fields(schema):
        raise Misuse(f"parse takes a pydantic model or a dataclass, and not {schema!r}.")
    fields = Fields([Parameter("it", Parameter.POSITIONAL_ONLY, annotation=schema)], "The schema")
    named = {"name": "answer", "schema": for_the_api(fields.schema)}
    request = {"response_format": {"type": "json_schema", "json_schema": named}} | request
    # A local server makes the model keep to the schema, but does not show it.
    as_text = json.dumps(fields.schema, ensure_ascii=False)
    shown = {"role": "system", "content": f"Answer with one JSON object of this schema: {as_text}"}
    system, *messages = request["messages"]
    for _ in range(2):
        answer, request["messages"] = Answer(), joined([system, shown, *messages])
        text = "".join(complete(turn, endpoint, request, answer, is_streamed=False))
        if answer.is_cut_short:  # It may be endless, so it is not sent back.
            cause = f"It was cut short (finish_reason: {answer.finish_reason})"
        else:
            value, cause = _checked(text, fields)
            if not cause:
                return value
            messages.append(answer.message)
        messages.append({"role": "user", "content": f"That cannot be used. {cause}. Answer again."})
    raise failure(f"The model's answer did not fit the schema, in two tries. {cause}.")


def _checked(text: str, fields: Fields) -> tuple[Any, str]:
    """The value, or else what is wrong."""
    if (values := read_object(FENCED.sub("", text.strip()))) is None:
        return None, "It is not one JSON object"
    checked, problems = fields.check(values)
    return checked.get("it"), in_words(problems)
