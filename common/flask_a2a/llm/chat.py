"""The tool loop: ask the model, run the tools that it calls, and ask again until it answers.

Each reply and each result is committed to the journal. So after a tool's question or a restart, the
loop goes on from where it was, in whichever process.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby, takewhile
from typing import Any

from ..core.errors import quoted
from ..core.model import Part
from ..core.turn import AuthRequired, Failed, InputRequired, TurnEnded
from ..core.wire import Json
from ..skills import trace_hooks
from ..skills.file import File, UnreadableFile, file_of, files_of
from ..skills.journal import CHAT, FILES
from ..skills.turn import Turn
from ..skills.values import to_parts
from .answer import Answer, arguments_of
from .completion import complete, cut_short
from .endpoint import Endpoint
from .faults import Overflow, too_many_steps
from .messages import ChatMessage, file_content, joined
from .retelling import result_message, retold, unanswered
from .tools import gather
from .words import whole_words

log = logging.getLogger(__name__)


class Chat:
    def __init__(
        self, turn: Turn, endpoint: Endpoint, instructions: str, tools: Iterable[object]
    ) -> None:
        self._turn, self._journal, self._endpoint = turn, turn._journal, endpoint
        self._system = {"role": "system", "content": instructions}
        self._has_spoken = False

        by_task = {id: list(said) for id, said in groupby(turn.history, lambda each: each.task_id)}
        this_task = [*by_task.pop(turn.task_id, []), turn.message]
        self._turn_number = len(this_task)
        # An answer to the skill's own question starts another chat. Any other answer does not.
        callers = [at for at, each in enumerate(this_task) if each.role == "user"]
        request_at = callers[max(len(callers) - 1 - self._journal.questions.answers_in_a_row, 0)]
        self._request = this_task[request_at]
        self._key = self._journal.scopes.next_key(f"{CHAT} {turn.log.id}.{request_at + 1}")
        entries = self._journal.values(CHAT)
        self._entries = [each for each in entries if each["chat"] == self._key]
        if not self._entries:
            for file in turn.files:
                file_content(file)  # A new file that cannot be read rejects the task.
        first_turn = self._entries[0]["turn"] if self._entries else self._turn_number
        earlier_chats = list(takewhile(lambda each: each["chat"] != self._key, entries))
        self._asked = retold(this_task[:first_turn], earlier_chats)
        before = turn._journals_before(CHAT) if by_task else {}
        self._earlier_turns = [
            retold(said, before.get(id or "", [])) for id, said in by_task.items()
        ]

        # An agent may be up in one turn and down in the next, which must not shift the names.
        self._origins: Json = self._last_reply.get("origins", {})
        self._tools = gather(turn, tools, self._origins)
        self._origins |= {name: tool.origin for name, tool in self._tools.items()}

    @property
    def _messages(self) -> list[ChatMessage]:
        return [each["message"] for each in self._entries]

    @property
    def _replies(self) -> list[Json]:
        return [each for each in self._entries if each["message"]["role"] == "assistant"]

    @property
    def _last_reply(self) -> Json:
        return next(reversed(self._replies), {})

    @property
    def _is_finished(self) -> bool:
        return bool(self._entries) and "tool_calls" not in self._last_reply["message"]

    def _key_at(self, position: int) -> str:
        return f"{self._key}{position}/"

    def _record(self, message: ChatMessage, **more: Any) -> None:
        entry = {"chat": self._key, "turn": self._turn_number, "message": message, **more}
        self._entries.append(self._journal.add(CHAT, self._key_at(len(self._entries)), entry))

    def run(self, max_steps: int) -> Iterator[str | File]:
        yield from self._give_again()
        while not self._is_finished:
            if self._entries and len(self._replies) >= max_steps:
                raise too_many_steps(max_steps)
            for call in unanswered(self._messages):
                yield from self._call_tool(call)
            yield from self._ask_model()

    def _give_again(self) -> Iterator[str | File]:
        """What this turn gave before a restart or, of a finished chat, what its last turn gave."""
        turn_number = self._entries[-1]["turn"] if self._is_finished else self._turn_number
        for position, entry in enumerate(self._entries):
            message = entry["message"]
            if entry["turn"] == turn_number and message["role"] == "tool":
                parts = self._journal.get(self._key_at(position) + FILES) or []
                yield from files_of(map(Part.model_validate, parts))
            elif entry["turn"] == turn_number and message["content"]:
                yield ("\n\n" if self._has_spoken else "") + message["content"]
                self._has_spoken = True
        if self._is_finished and self._last_reply.get("is_cut_short"):
            yield cut_short(self._turn)

    def _ask_model(self) -> Iterator[str]:
        offered = [
            {
                "type": "function",
                "function": {
                    "name": name,
                    "description": tool.description,
                    "parameters": tool.schema,
                },
            }
            for name, tool in self._tools.items()
        ]
        while True:
            earlier = [message for turn in self._earlier_turns for message in turn]
            conversation = joined([*earlier, *self._asked, *self._messages])
            messages = [self._system, *map(_without_broken_arguments, conversation)]
            answer, gap = Answer(), "\n\n" if self._has_spoken else ""
            try:
                for words in whole_words(
                    complete(self._turn, self._endpoint, messages, answer, offered)
                ):
                    yield gap + words
                    self._has_spoken, gap = True, ""
                break
            except Overflow:
                if not self._earlier_turns:
                    raise
                self._drop_oldest_turns()
        self._turn.hold()  # Or a turn that was taken for lost could put its reply in another's.
        origins = self._origins if answer.tool_calls else {}
        self._record(answer.as_chat_message(), is_cut_short=answer.is_cut_short, origins=origins)

    def _drop_oldest_turns(self) -> None:
        dropped = max(len(self._earlier_turns) // 4, 1)
        del self._earlier_turns[:dropped]
        metadata = self._turn.artifact_metadata
        metadata["droppedTurns"] = metadata.get("droppedTurns", 0) + dropped

    def _call_tool(self, call: Json) -> Iterator[File]:
        key = self._key_at(len(self._entries))
        if self._last_reply.get("is_cut_short"):  # With its arguments lost, it would use defaults.
            words = "Error: Your reply was cut short, so this call was not made."
            return self._record(result_message(call, words))
        words, files = self._outcome_of(call, key)
        if files:
            self._journal.add(FILES, key + FILES, [part.to_wire() for part in files])
        self._record(result_message(call, words))
        yield from files_of(files)

    def _outcome_of(self, call: Json, key: str) -> tuple[str, list[Part]]:
        turn, name = self._turn, call["function"]["name"]
        turn.progress(f"Calling {name if name in self._tools else quoted(name)}")
        turn.hold()
        # A name that the model made up could hold the user's words.
        traced = trace_hooks.current.tool_call(name if name in self._tools else None, call["id"])
        # An answer is for the call that asked. Another must not take its "yes" for its own.
        is_answered = self._journal.questions.answered_key.startswith(key)
        self._journal.questions.take_answer(key)
        is_later_turn = self._request is not turn.message
        shown = turn._showing(self._request) if is_later_turn and not is_answered else nullcontext()
        try:
            with traced, shown, self._journal.scopes.within_tool(key):
                return _as_words(self._result_of(call["function"], is_answered))
        except (InputRequired, AuthRequired) as question:
            if isinstance(question, InputRequired) and question.field:  # The model fills those.
                return f"Error: {question}", []
            self._journal.questions.await_answer(key)
            raise
        except (TurnEnded, UnreadableFile) as ending:
            return f"Error: {ending}", []
        except Exception:  # Its text may hold secrets, which the model could repeat.
            log.exception("The tool %s crashed. Reference: %s", name, turn.task_id)
            return "Error: The tool crashed.", []

    def _result_of(self, function: Json, is_answered: bool) -> Any:
        if not (tool := self._tools.get(function["name"])):
            raise self._missing(function["name"], is_answered)
        if (arguments := arguments_of(function)) is None:
            sent = quoted(function["arguments"])
            raise Failed(f"The arguments must be one JSON object, and not {sent}.")
        return tool.call(self._turn, arguments)

    def _missing(self, name: str, is_answered: bool) -> TurnEnded:
        if not (origin := self._origins.get(name)):
            known = ", ".join(self._tools) or "none"
            return Failed(f"There is no tool {quoted(name)}. The tools are: {known}.")
        words = f"{origin['agent'] or name} cannot be reached."
        return InputRequired(f"{words} Send your answer again.") if is_answered else Failed(words)


def _without_broken_arguments(message: ChatMessage) -> ChatMessage:
    """A server may parse earlier calls again, and refuse the conversation if it cannot."""
    calls = [
        call | {"function": call["function"] | {"arguments": "{}"}}
        if arguments_of(call["function"]) is None
        else call
        for call in message.get("tool_calls", [])
    ]
    return message | {"tool_calls": calls} if calls else message


def _as_words(result: Any) -> tuple[str, list[Part]]:
    """A tool's result as the model is told it, and the files that go to the caller."""
    parts = [] if result is None else to_parts(result, scalars_as_text=True)
    files = [part for part in parts if part.is_file]
    lines = [part.text for part in parts if part.text]
    lines += [json.dumps(part.data, ensure_ascii=False) for part in parts if part.is_data]
    lines += [
        f"(The user has been given the file {file.name or file.media_type}.)"
        for file in map(file_of, files)
    ]
    return "\n".join(lines).encode(errors="replace").decode() or "Done.", files
