"""The tool loop: ask the model, run the tools that it calls, and ask again until it answers.

Each reply and each result is committed to the journal. So after a tool's question or a restart, the
loop goes on from where it was, in whichever process.
"""

import json
import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext
from itertools import starmap
from typing import Any

from ..core.errors import quoted
from ..core.model import Part
from ..core.turn import AuthRequired, Failed, InputRequired, TurnEnded
from ..core.wire import Json
from ..skills import trace_hooks
from ..skills.file import File, UnreadableFile, file_of, files_of
from ..skills.journal import FILES
from ..skills.turn import Turn
from ..skills.values import to_parts
from .answer import Answer
from .completion import complete, cut_short
from .endpoint import Endpoint
from .faults import PROMPT_LIMIT, Overflow, failure
from .messages import file_content, text_in
from .tool_calls import arguments_of, flaw_in, sendable
from .tools import described, gather
from .transcript import Transcript, result_message, unanswered
from .window import drop_oldest_turns, fitted, limit_in
from .words import whole_words

log = logging.getLogger(__name__)


class Chat:
    def __init__(
        self, turn: Turn, endpoint: Endpoint, fields: Json, instructions: str, tools: Iterable[Any]
    ) -> None:
        self._turn, self._journal, self._endpoint = turn, turn._journal, endpoint
        self._system = {"role": "system", "content": instructions}
        self._transcript = told = Transcript(turn)
        self._limit = limit_in(turn.history)
        self._has_spoken = False
        if not told.entries:
            for file in turn.files:
                file_content(file)  # A new file that cannot be read rejects the task.

        # An agent may be up in one turn and down in the next, which must not shift the names.
        self._origins: Json = told.replies[-1].get("origins", {}) if told.entries else {}
        self._tools = gather(turn, tools, self._origins, told.contexts)
        self._origins |= {name: tool.origin for name, tool in self._tools.items()}
        self._fields = fields | {"tools": [*starmap(described, self._tools.items())] or None}

    def run(self, max_steps: int) -> Generator[str | File, None, None]:
        told = self._transcript
        yield from self._give_again()
        while not told.is_finished:
            if told.entries and len(told.replies) >= max_steps:
                raise failure(
                    f"The model's answer had not come after {max_steps} steps, since it kept "
                    "calling tools. Raise max_steps, or change OPENAI_MODEL."
                )
            for call in unanswered(told.messages):
                yield from self._call_tool(call, told.replies[-1])
            yield from self._ask_model()
        if told.replies[-1].get("is_cut_short"):
            yield cut_short(self._turn)

    def _give_again(self) -> Iterator[str | File]:
        """What this turn gave before a restart or, of a finished chat, what its last turn gave."""
        told = self._transcript
        turn_number = told.entries[-1]["turn"] if told.is_finished else told.turn_number
        for position, entry in enumerate(told.entries):
            message = entry["message"]
            if entry["turn"] == turn_number and message["role"] == "tool":
                parts = self._journal.get(told.key_at(position) + FILES) or []
                yield from files_of(map(Part.model_validate, parts))
            elif entry["turn"] == turn_number and (text := text_in(message["content"])):
                yield ("\n\n" if self._has_spoken else "") + text
                self._has_spoken = True

    def _ask_model(self) -> Iterator[str]:
        told, earlier = self._transcript, self._transcript.earlier_turns
        while True:
            needed = [self._system, *told.asked, *told.messages]
            messages = fitted(self._turn, self._limit, earlier, needed)
            request = self._fields | {"messages": [*map(sendable, messages)]}
            answer, gap = Answer(), "\n\n" if self._has_spoken else ""
            try:
                for words in whole_words(complete(self._turn, self._endpoint, request, answer)):
                    yield gap + words
                    self._has_spoken, gap = True, ""
                break
            except Overflow as overflow:
                if not earlier and told.entries:  # An earlier step may have yielded something.
                    raise failure(str(overflow), overflow.message_metadata) from None
                if not earlier:
                    raise
                drop_oldest_turns(self._turn, earlier, max(len(earlier) // 4, 1))
                self._limit = (overflow.message_metadata or {}).get(PROMPT_LIMIT, self._limit)
        self._turn.hold()  # Or a turn that was taken for lost could put its reply in another's.
        origins = self._origins if "tool_calls" in answer.message else {}
        told.record(answer.message, is_cut_short=answer.is_cut_short, origins=origins)

    def _call_tool(self, call: Json, reply: Json) -> Iterator[File]:
        told, flaw = self._transcript, flaw_in(reply["message"]["tool_calls"])
        if reply.get("is_cut_short"):
            flaw = "Your reply was cut short."
        if flaw:
            told.record(result_message(call, f"Error: None of these calls was made. {flaw}"))
            return
        key = told.key_at(len(told.entries))
        words, files = self._outcome_of(call, key)
        if files:
            self._journal.add(FILES, key + FILES, [part.to_wire() for part in files])
        told.record(result_message(call, words), contexts=told.contexts)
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
        request = self._transcript.request
        shown = nullcontext() if is_answered or request is turn.message else turn._showing(request)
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
