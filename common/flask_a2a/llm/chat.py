"""The tool loop: ask the model, run the tools that it calls, and ask again until it answers.

The steps are kept with the task. So a tool may ask the caller a question, and the loop goes on from
that call when the answer comes, in whichever process.
"""

import json
import logging
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby
from typing import Any

from ..client.ask_order import order_of
from ..core.errors import quoted
from ..core.turn import AuthRequired, Failed, InputRequired, TurnEnded
from ..core.wire import Json, new_id
from ..durable.memory import LASTING
from ..skills import trace_hooks
from ..skills.file import File, Message, UnreadableFile, file_of
from ..skills.turn import Turn
from ..skills.values import to_parts
from .answer import Answer, arguments_of
from .completion import complete
from .endpoint import Endpoint
from .faults import Overflow, too_many_steps
from .messages import ChatMessage, as_chat_messages, file_content, joined
from .tools import gather
from .words import whole_words

log = logging.getLogger(__name__)


class Chat:
    def __init__(
        self, turn: Turn, endpoint: Endpoint, instructions: str, tools: Iterable[object]
    ) -> None:
        self._turn = turn
        self._endpoint = endpoint
        self._system = {"role": "system", "content": instructions}
        self._has_spoken = False

        by_task = {id: list(said) for id, said in groupby(turn.history, lambda each: each.task_id)}
        this_task = [*by_task.pop(turn.task_id, []), turn.message]
        # A record for each chat of this task. Its steps stand for the task's own messages from
        # the one numbered `after` up to `until`, which are a tool's questions and their answers.
        records: list[Json] = turn._kept.setdefault(LASTING, [])
        # An agent may be up in one turn and down in the next, which must not shift the names.
        self._origins: Json = records[-1].get("origins", {}) if records else {}
        self._tools = gather(turn, tools, self._origins)
        self._origins |= {name: tool.origin for name, tool in self._tools.items()}
        self._is_resuming = bool(records) and records[-1].pop("is_paused", False)
        if not self._is_resuming:
            for file in turn.files:
                file_content(file)  # A new file that cannot be read rejects the task.
            records.append({"id": new_id(), "after": len(this_task), "steps": []})
        self._record = records[-1]
        self._record["until"] = len(this_task)
        self._steps: list[ChatMessage] = self._record["steps"]
        self._asked = _retold(this_task[: self._record["after"]], records[:-1])
        lasting = turn._lasting_in_context() if by_task else {}
        self._earlier_turns = [_retold(said, lasting.get(id) or []) for id, said in by_task.items()]

    def run(self, max_steps: int) -> Iterator[str | File]:
        while True:
            for position, call in _unanswered(self._steps):
                yield from self._call_tool(call, position)
                self._is_resuming = False
            answer = yield from self._ask_model()
            self._steps.append(answer.as_chat_message())
            if not answer.tool_calls:
                return
            if answer.is_cut_short:
                self._refuse_calls(answer.tool_calls)
            if sum(step["role"] == "assistant" for step in self._steps) >= max_steps:
                raise too_many_steps(max_steps)

    def _ask_model(self) -> Generator[str, None, Answer]:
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
            conversation = joined([*earlier, *self._asked, *self._steps])
            messages = [self._system, *map(_without_broken_arguments, conversation)]
            answer, gap = Answer(), "\n\n" if self._has_spoken else ""
            try:
                for words in whole_words(
                    complete(self._turn, self._endpoint, messages, answer, offered)
                ):
                    yield gap + words
                    self._has_spoken, gap = True, ""
                return answer
            except Overflow:
                if not self._earlier_turns:
                    raise
                self._note_finished_turns()

    def _note_finished_turns(self) -> None:
        dropped = max(len(self._earlier_turns) // 4, 1)
        del self._earlier_turns[:dropped]
        metadata = self._turn.artifact_metadata
        metadata["droppedTurns"] = metadata.get("droppedTurns", 0) + dropped

    def _refuse_calls(self, calls: list[Json]) -> None:
        """A call that lost its arguments would run with the tool's defaults."""
        words = "Error: Your reply was cut short, so this call was not made."
        self._steps.extend(_result_step(call, words) for call in calls)

    def _call_tool(self, call: Json, position: int) -> Iterator[File]:
        name = call["function"]["name"]
        files: list[File] = []
        self._turn.progress(f"Calling {name if name in self._tools else quoted(name)}")
        # A name that the model made up could hold the user's words.
        traced = trace_hooks.current.tool_call(name if name in self._tools else None, call["id"])
        try:
            with traced, order_of(self._turn).apart(f"{self._record['id']}-{position}"):
                words, files = _as_words(self._result_of(call["function"]))
        except (InputRequired, AuthRequired):
            self._record |= {"is_paused": True, "origins": self._origins}
            raise
        except (TurnEnded, UnreadableFile) as ending:
            words = f"Error: {ending}"
        except Exception:  # Its text may hold secrets, which the model could repeat.
            log.exception("The tool %s crashed. Reference: %s", name, self._turn.task_id)
            words = "Error: The tool crashed."
        self._steps.append(_result_step(call, words))
        yield from files

    def _result_of(self, function: Json) -> Any:
        if not (tool := self._tools.get(function["name"])):
            raise self._missing(function["name"])
        if (arguments := arguments_of(function)) is None:
            sent = quoted(function["arguments"])
            raise Failed(f"The arguments must be one JSON object, and not {sent}.")
        return tool.call(self._turn, arguments)

    def _missing(self, name: str) -> TurnEnded:
        if not (origin := self._origins.get(name)):
            known = ", ".join(self._tools) or "none"
            return Failed(f"There is no tool {quoted(name)}. The tools are: {known}.")
        words = f"{origin['agent'] or name} cannot be reached."
        if self._is_resuming:  # It is still owed the answer.
            return InputRequired(f"{words} Send your answer again.")
        return Failed(words)


def _result_step(call: Json, words: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call["id"], "content": words}


def _without_broken_arguments(message: ChatMessage) -> ChatMessage:
    """A server may parse earlier calls again, and refuse the conversation if it cannot."""
    calls = [
        call | {"function": call["function"] | {"arguments": "{}"}}
        if arguments_of(call["function"]) is None
        else call
        for call in message.get("tool_calls", [])
    ]
    return message | {"tool_calls": calls} if calls else message


def _as_words(result: Any) -> tuple[str, list[File]]:
    """A tool's result as the model is told it, and the files that go to the caller."""
    parts = [] if result is None else to_parts(result, scalars_as_text=True)
    files = [file_of(part) for part in parts if part.is_file]
    lines = [part.text for part in parts if part.text]
    lines += [json.dumps(part.data, ensure_ascii=False) for part in parts if part.is_data]
    lines += [
        f"(The user has been given the file {file.name or file.media_type}.)" for file in files
    ]
    return "\n".join(lines).encode(errors="replace").decode() or "Done.", files


def _retold(said: list[Message], records: list[Json]) -> list[ChatMessage]:
    """A task's messages, with the steps of its chats in their places."""
    told, position = [], 0
    for record in (each for each in records if each["steps"]):
        told += as_chat_messages(said[position : record["after"]]) + _closed(record["steps"])
        position = record["until"]
    rest = said[position:]  # After the last chat, its answer would only be repeated.
    is_repeat = position and not any(message.role == "user" for message in rest)
    return told if is_repeat else told + as_chat_messages(rest)


def _closed(steps: list[ChatMessage]) -> list[ChatMessage]:
    """The API wants a result for every call, also if the chat ended before it was made."""
    words = "This call was not completed."
    return steps + [_result_step(call, words) for _, call in _unanswered(steps)]


def _unanswered(steps: list[ChatMessage]) -> list[tuple[int, Json]]:
    """The calls of the model's last reply, each with the place that its result will have."""
    for at in reversed(range(len(steps))):
        if steps[at]["role"] == "assistant":
            return list(enumerate(steps[at].get("tool_calls", []), at + 1))[len(steps) - at - 1 :]
    return []
