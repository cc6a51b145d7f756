"""`turn.confirm`: asks for a yes or a no, and keeps the answer in the journal."""

import json

from ..core.turn import InputRequired, Misuse
from ..core.wire import Json
from .file import Message
from .journal import CONFIRM, Journal
from .typed_pairs import json_or_text

SCHEMA = {"type": "object", "properties": {"confirm": {"type": "boolean"}}, "required": ["confirm"]}
ANSWERS = {"yes": True, "no": False}


def confirm(journal: Journal, words: str, message: Message, fields: Json) -> bool:
    """`fields` are a typed skill's values."""
    if not journal.turn.task_id:
        raise Misuse("A skill with task=False gets no answers, so it cannot use turn.confirm.")
    if not isinstance(words, str):
        raise Misuse("turn.confirm takes one str: the question for the caller.")
    key = f"{journal.scopes.next_key(CONFIRM)}{json.dumps(words)}"
    if (stored := journal.get(key)) is not None:
        return bool(stored)
    if journal.questions.take_answer(key):
        if (answer := _yes_or_no(message, fields)) is not None:
            return bool(journal.add(CONFIRM, key, answer))
        words = f"Please answer only yes or no. {words}"
    raise journal.questions.approval(key, InputRequired(words, schema=SCHEMA))


def _yes_or_no(message: Message, fields: Json) -> bool | None:
    """None unless all that the message says is one or the other."""
    said = [part.data for part in message.parts if part.is_data]
    if text := message.text.strip():
        answer = ANSWERS.get(text.rstrip(".!").casefold())
        said.append(json_or_text(text) if answer is None else {"confirm": answer})
    if message.files or not all(isinstance(each, dict) for each in said):
        return None
    # An MCP host has to send the required fields again with each answer.
    news = [
        (name, value)
        for each in said
        for name, value in each.items()
        if name == "confirm" or value != fields.get(name)
    ]
    if not all(name == "confirm" and isinstance(value, bool) for name, value in news):
        return None
    answers = {value for _, value in news}
    return answers.pop() if len(answers) == 1 else None
