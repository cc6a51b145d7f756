"""Converts what format 2 kept in a task's memory to the journal and the notes of format 3.

The keys and the entries are those that skills/, client/ and llm/ write.
"""

import json
from collections.abc import Callable
from typing import Any

from ..core.wire import Json, new_id
from .journal import Entry

OLD_KEYS = {"fields", "asks", "lasting"}


def convert(task_id: str, old: Json, messages: Callable[[], list[Any]]) -> tuple[Json, list[Entry]]:
    kept: Json = {}
    entries: list[Entry] = []
    chat_keys: dict[str, str] = {}  # By a chat's old id.
    question = {"id": new_id(), "is_owed": True, "in_a_row": 1}

    def add(kind: str, key: str, value: Json) -> None:
        entries.append(Entry(len(entries), kind, key, json.dumps(value)))

    for chat in old.get("lasting", []):
        request = f"{task_id}.{chat['after']}"
        number = sum(f" {request} " in each for each in chat_keys.values())
        key = chat_keys[chat["id"]] = f"chat {request} {number}/"
        for position, message in enumerate(chat["steps"]):
            turn = chat["until"] if position else chat["after"]
            origins = chat.get("origins", {}) if "tool_calls" in message else {}
            entry = {"chat": key, "turn": turn, "message": message, "origins": origins}
            add("chat", f"{key}{position}/", entry)
        if chat.get("is_paused"):
            in_a_row = (chat["until"] - chat["after"]) // 2 + 1  # Each is a question and an answer.
            kept["question"] = question | {
                "key": f"{key}{len(chat['steps'])}/",
                "in_a_row": in_a_row,
            }

    for old_key, ask in old.get("asks", {}).items():  # As "0" or, within a tool, "CHAT-1:0".
        call, _, ordinal = old_key.rpartition(":")
        chat_id, _, place = call.rpartition("-")
        scope = f"{chat_keys.get(chat_id, chat_id)}{place}/" if call else ""
        if ask.pop("was_asked", False):
            kept["question"] = kept.get("question", question) | {"key": f"{scope}ask {ordinal}/"}
        ask.pop("headers", None)  # Digests of credentials, which are no longer kept.
        if "messaged" in ask:  # They were chunks, and a chunk is now a message of its own.
            ask["messaged"] = [[part] for part in ask["messaged"]]
        if ask:
            add("ask", f"{scope}ask {ordinal}/", ask)

    if "fields" in old:
        kept["form"] = _form(old["fields"], "question" in kept, messages)
    return kept, entries


def _form(old: Json, is_for_journal: bool, messages: Callable[[], list[Any]]) -> Json:
    form = {"values": old.get("values", {}), "owed": old.get("doubted", [])}
    if "asked" in old:
        form["asked"] = old["asked"]
    elif old.get("was_called") and not is_for_journal:
        form["own_question"] = "input-required"
    if ids := old.get("files_in"):
        sent = [each.get("parts", []) for each in messages() if each.get("messageId") in ids]
        files = ([part for part in parts if part.keys() & {"raw", "url"}] for parts in sent)
        form["files"] = [each for each in files if each]  # Pasted text is no file any more.
    return form
