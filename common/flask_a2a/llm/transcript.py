"""A chat's place in its conversation, and its record in the journal.

A chat has an entry for each reply of the model and each result of a tool. It names its `chat`,
holds the `message`, and says in which `turn` it came, as the count of the task's messages until
then. So a chat stands for the tools' questions and answers between its turns.
"""

from itertools import chain, takewhile
from typing import Any

from ..core.wire import Json
from ..skills.file import Message
from ..skills.journal import CHAT
from ..skills.turn import Turn
from .messages import ChatMessage, as_chat_messages, by_task

UNFINISHED = "This call was not completed. Part of its work may be done."


class Transcript:
    """The model is told `earlier_turns`, then what this task `asked`, and then `messages`."""

    def __init__(self, turn: Turn) -> None:
        self._journal = journal = turn._journal
        tasks = {said[0].task_id: said for said in by_task(turn.history)}
        this_task = [*tasks.pop(turn.task_id, []), turn.message]
        self.turn_number = len(this_task)

        # An answer to the skill's own question starts another chat. Any other answer does not.
        callers = [at for at, each in enumerate(this_task) if each.role == "user"]
        request_at = callers[max(len(callers) - 1 - journal.questions.answers_in_a_row, 0)]
        self.request = this_task[request_at]
        self._key = journal.scopes.next_key(f"{CHAT} {turn.log.id}.{request_at + 1}")

        all_entries = journal.values(CHAT)
        self.entries = [each for each in all_entries if each["chat"] == self._key]
        first_turn = self.entries[0]["turn"] if self.entries else self.turn_number
        earlier_chats = list(takewhile(lambda each: each["chat"] != self._key, all_entries))
        self.asked = _retold(this_task[:first_turn], earlier_chats)

        before = turn._journals_before(CHAT) if tasks else {}
        self.earlier_turns = [_retold(said, before.get(id or "", [])) for id, said in tasks.items()]
        self.contexts: Json = {}  # This conversation's context id at each agent that it has asked.
        for entry in chain(*before.values(), all_entries):
            self.contexts |= entry.get("contexts", {})

    @property
    def messages(self) -> list[ChatMessage]:
        return [each["message"] for each in self.entries]

    @property
    def replies(self) -> list[Json]:
        return [each for each in self.entries if each["message"]["role"] == "assistant"]

    @property
    def is_finished(self) -> bool:
        return bool(self.entries) and "tool_calls" not in self.replies[-1]["message"]

    def key_at(self, position: int) -> str:
        return f"{self._key}{position}/"

    def record(self, message: ChatMessage, **more: Any) -> None:
        entry = {"chat": self._key, "turn": self.turn_number, "message": message, **more}
        self.entries.append(self._journal.add(CHAT, self.key_at(len(self.entries)), entry))


def _retold(said: list[Message], entries: list[Json]) -> list[ChatMessage]:
    """A task's messages, with those of its chats in their places."""
    chats: dict[str, list[Json]] = {}
    for entry in entries:
        chats.setdefault(entry["chat"], []).append(entry)
    told, position = [], 0
    for chat in chats.values():
        messages = [each["message"] for each in chat]
        # The API wants a result for every call, also if the chat ended before it was made.
        messages += [result_message(call, UNFINISHED) for call in unanswered(messages)]
        told += as_chat_messages(said[position : chat[0]["turn"]]) + messages
        position = chat[-1]["turn"]
    rest = said[position:]  # After the last chat, its answer would only be repeated.
    is_repeat = position and not any(message.role == "user" for message in rest)
    return told if is_repeat else told + as_chat_messages(rest)


def unanswered(messages: list[ChatMessage]) -> list[Json]:
    """The calls of the model's last reply that have no result yet."""
    for results, message in enumerate(reversed(messages)):
        if message["role"] == "assistant":
            return list(message.get("tool_calls", [])[results:])
    return []


def result_message(call: Json, words: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call["id"], "content": words}
