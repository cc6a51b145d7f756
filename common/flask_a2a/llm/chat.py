"""The tool loop: ask the model, run the tools that it calls, and ask again until it answers.

Each reply and each result is committed to the journal. So after a tool's question or a restart, the
loop goes on from where it was, in whichever process.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, starmap, takewhile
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
from .faults import PROMPT_LIMIT, ModelFailure, Overflow
from .messages import ChatMessage, by_task, file_content, joined, text_in
from .retelling import result_message, retold, sendable, unanswered
from .tools import described, gather
from .window import drop_oldest_turns, fewest_tokens, limit_in
from .words import whole_words

log = logging.getLogger(__name__)


class Chat:
    def __init__(
        self,
        turn: Turn,
        endpoint: Endpoint,
        fields: Json,
        instructions: str,
        tools: Iterable[object],
    ) -> None:
        self._turn, self._journal, self._endpoint = turn, turn._journal, endpoint
        self._system = {"role": "system", "content": instructions}
        self._has_spoken = False
        self._limit = limit_in(turn.history)

        tasks = {said[0].task_id: said for said in by_task(turn.history)}
        this_task = [*tasks.pop(turn.task_id, []), turn.message]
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
        before = turn._journals_before(CHAT) if tasks else {}
        self._earlier_turns = [retold(said, before.get(id or "", [])) for id, said in tasks.items()]
        self._contexts: Json = {}
        for entry in chain(*before.values(), entries):
            self._contexts |= entry.get("contexts", {})

        # An agent may be up in one turn and down in the next, which must not shift the names.
        self._origins: Json = self._last_reply.get("origins", {})
        self._tools = gather(turn, tools, self._origins, self._contexts)
        self._origins |= {name: tool.origin for name, tool in self._tools.items()}
        self._fields = fields | {"tools": [*starmap(described, self._tools.items())] or None}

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
                raise ModelFailure(
                    f"The model's answer had not come after {max_steps} steps, since it kept "
                    "calling tools. Raise max_steps, or change OPENAI_MODEL."
                )
            for call in unanswered(self._messages):
                yield from self._call_tool(call)
            yield from self._ask_model()
        if self._last_reply.get("is_cut_short"):
            yield cut_short(self._turn)

    def _give_again(self) -> Iterator[str | File]:
        """What this turn gave before a restart or, of a finished chat, what its last turn gave."""
        turn_number = self._entries[-1]["turn"] if self._is_finished else self._turn_number
        for position, entry in enumerate(self._entries):
            message = entry["message"]
            if entry["turn"] == turn_number and message["role"] == "tool":
                parts = self._journal.get(self._key_at(position) + FILES) or []
                yield from files_of(map(Part.model_validate, parts))
            elif entry["turn"] == turn_number and (text := text_in(message["content"])):
                yield ("\n\n" if self._has_spoken else "") + text
                self._has_spoken = True

    def _ask_model(self) -> Iterator[str]:
        earlier, too_many = self._earlier_turns, 0
        while True:
            room = self._limit - fewest_tokens([self._system, *self._asked, *self._messages])
            drop_oldest_turns(self._turn, earlier, room, at_least=too_many)
            conversation = joined([*chain(*earlier), *self._asked, *self._messages])
            request = self._fields | {"messages": [self._system, *map(sendable, conversation)]}
            answer, gap = Answer(), "\n\n" if self._has_spoken else ""
            try:
                for words in whole_words(complete(self._turn, self._endpoint, request, answer)):
                    yield gap + words
                    self._has_spoken, gap = True, ""
                break
            except Overflow as overflow:
                if not earlier and self._entries:  # After a step, it is too late for an Overflow.
                    raise ModelFailure(str(overflow), overflow.metadata) from None
                if not earlier:
                    raise
                too_many = max(len(earlier) // 4, 1)
                self._limit = overflow.metadata.get(PROMPT_LIMIT, self._limit)
        self._turn.hold()  # Or a turn that was taken for lost could put its reply in another's.
        origins = self._origins if answer.tool_calls else {}
        self._record(answer.as_chat_message(), is_cut_short=answer.is_cut_short, origins=origins)

    def _call_tool(self, call: Json) -> Iterator[File]:
        key = self._key_at(len(self._entries))
        if flaw := _flaw_in(self._last_reply):
            return self._record(
                result_message(call, f"Error: None of these calls was made. {flaw}")
            )
        words, files = self._outcome_of(call, key)
        if files:
            self._journal.add(FILES, key + FILES, [part.to_wire() for part in files])
        self._record(result_message(call, words), contexts=self._contexts)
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
                return _as_words(self._result_of(call, is_answered))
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

    def _result_of(self, call: Json, is_answered: bool) -> Any:
        if tool := self._tools.get(name := call["function"]["name"]):
            return tool.call(self._turn, arguments_of(call) or {})
        if not (origin := self._origins.get(name)):
            known = ", ".join(self._tools) or "none"
            raise Failed(f"There is no tool {quoted(name)}. The tools are: {known}.")
        words = f"{origin['agent'] or name} cannot be reached."
        raise InputRequired(f"{words} Send your answer again.") if is_answered else Failed(words)


def _flaw_in(reply: Json) -> str:
    """A call that has lost its arguments would run with its defaults, so none of them is made."""
    if reply.get("is_cut_short"):
        return "Your reply was cut short."
    calls = reply["message"]["tool_calls"]
    functions = [call["function"] for call in calls]
    with_arguments = {each["name"] for each in functions if each["arguments"].strip()}
    for call, function in zip(calls, functions, strict=True):
        name, arguments = function["name"], function["arguments"].strip()
        if arguments_of(call) is None:
            return f"The arguments must be one JSON object, and not {quoted(arguments)}."
        if not name or (not arguments and name in with_arguments):
            return "A call's name and its arguments came apart."
    return ""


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
