"""What a model is told of a task: the task's messages, with those of its chats in their places.

A chat has an entry in the journal for each reply of the model and each result of a tool. It names
its `chat`, holds the `message`, and says in which `turn` it came, as the count of the task's
messages until then. So a chat stands for the tools' questions and answers between its turns.
"""

from ..core.wire import Json
from ..skills.file import Message
from .answer import arguments_of
from .messages import ChatMessage, as_chat_messages

UNFINISHED = "This call was not completed. Part of its work may be done."


def retold(said: list[Message], entries: list[Json]) -> list[ChatMessage]:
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


def sendable(message: ChatMessage) -> ChatMessage:
    """A server may parse earlier calls again, and refuse the conversation if it cannot."""
    calls = []
    for call in message.get("tool_calls", []):
        mended = {"name": call["function"]["name"] or "unnamed"}
        if not arguments_of(call):
            mended["arguments"] = "{}"
        calls.append(call | {"function": call["function"] | mended})
    return message | {"tool_calls": calls} if calls else message


def result_message(call: Json, words: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call["id"], "content": words}
