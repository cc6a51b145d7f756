"""Model: what a skill holds to ask a language model."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

from ..core.turn import Misuse, json_object
from ..core.wire import Json
from ..skills.file import File, Message
from ..skills.turn import Turn
from .answer import Answer
from .completion import complete, cut_short
from .endpoint import find_endpoint
from .faults import failure
from .messages import ChatMessage, as_chat_messages, by_task, question
from .parsing import ask_for
from .window import fitted, limit_in
from .words import whole_words

Parsed = TypeVar("Parsed")
Piece = TypeVar("Piece")

OUR_FIELDS = {"model", "messages", "stream", "tools", "n"}


class Model:
    """A model on an OpenAI-compatible server.

    An argument that is left out comes from OPENAI_MODEL, OPENAI_BASE_URL or OPENAI_API_KEY.
    The environment's key is only for the environment's server, so give another its `api_key`.
    `endpoint` holds the three values that were found.
    Any further keyword, here or in a call, is a field of the request, such as `temperature=0`.
    Making one opens no connection, so make it once, at the top of the agent's file.
    """

    def __init__(
        self,
        name: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        **fields: Any,
    ) -> None:
        self.endpoint = find_endpoint(name, base_url, api_key)
        self._fields = _checked(fields)

    @property
    def configured(self) -> bool:
        """Whether there is a model to call: a key or a base URL is set."""
        return bool(self.endpoint.api_key or self.endpoint.base_url)

    def stream(
        self,
        turn: Turn,
        instructions: str,
        text: str,
        files: Sequence[File] = (),
        history: Sequence[Message] = (),
        **fields: Any,
    ) -> Iterator[str]:
        """Asks one question, and yields the answer as the model writes it, which is in Markdown.

        `files` are images and text files that go with `text`, and `history` is the conversation
        before it. A fault raises Failed, a prompt that does not fit raises Overflow, and the
        model's refusal raises Rejected. An answer that is cut short says so in a closing line,
        and sets `cutShort` in the artifact's metadata.
        """
        request, answer = self._request(fields), Answer()
        request["messages"] = _messages(turn, instructions, question(text, files), history)
        yield from _as_markdown(turn, whole_words(complete(turn, self.endpoint, request, answer)))
        if answer.is_cut_short:
            yield cut_short(turn)

    def parse(
        self,
        turn: Turn,
        instructions: str,
        text: str,
        schema: type[Parsed],
        files: Sequence[File] = (),
        history: Sequence[Message] = (),
        **fields: Any,
    ) -> Parsed:
        """Like `stream`, but returns the answer as `schema`, a pydantic model or a dataclass.

        If the answer does not fit, the model is told why and tries once more. Then it is Failed.
        """
        request = self._request(fields)
        request["messages"] = _messages(turn, instructions, question(text, files), history)
        parsed: Parsed = ask_for(schema, turn, self.endpoint, request)
        return parsed

    def chat(
        self,
        turn: Turn,
        instructions: str,
        tools: Iterable[object] = (),
        max_steps: int = 10,
        **fields: Any,
    ) -> Iterator[Any]:
        """Answers the turn's message in its conversation, and lets the model call tools.

        A tool is a typed function, plain or async, a RemoteAgent or an MCPServer. It yields the
        model's text, and any File that a tool gives. A step is one request to the model.
        """
        from .chat import Chat  # It loads the client, which a plain `stream` does not need.

        chat = Chat(turn, self.endpoint, self._request(fields), instructions, tools)
        yield from _as_markdown(turn, chat.run(max_steps))

    def _request(self, fields: Json) -> Json:
        if not self.configured:
            raise failure(
                "No model is set. Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL."
            )
        return self._fields | _checked(fields)


def _as_markdown(turn: Turn, answer: Generator[Piece, None, None]) -> Iterator[Piece]:
    """Not before the model has spoken: if it fails, the skill may answer in words of its own."""
    with closing(answer):
        for piece in answer:
            if isinstance(piece, str):
                turn._journal.has_model_text = True
            yield piece


def _checked(fields: Json) -> Json:
    if ours := sorted(fields.keys() & OUR_FIELDS):
        raise Misuse(f"Model sets {ours[0]}= itself. It takes name=, and its chat takes tools=.")
    return json_object(fields, "A request's fields")


def _messages(
    turn: Turn, instructions: str, asked: ChatMessage, history: Sequence[Message]
) -> list[ChatMessage]:
    earlier = [*map(as_chat_messages, by_task(history))]
    system = {"role": "system", "content": instructions}
    return fitted(turn, limit_in(history), earlier, [system, asked])
