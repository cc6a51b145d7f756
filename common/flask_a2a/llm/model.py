"""Model: what a skill holds to ask a language model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..core.turn import Failed
from ..skills.file import File, Message
from ..skills.turn import Turn
from .answer import Answer
from .completion import complete
from .endpoint import find_endpoint
from .faults import NOT_CONFIGURED
from .messages import build_messages
from .words import whole_words


class Model:
    """A model on an OpenAI-compatible server.

    An argument that is left out comes from OPENAI_MODEL, OPENAI_BASE_URL or OPENAI_API_KEY.
    The environment's key is only for the environment's server, so give another its `api_key`.
    `endpoint` holds the three values that were found.
    Making one opens no connection, so make it once, at the top of the agent's file.
    """

    def __init__(
        self, name: str | None = None, base_url: str | None = None, api_key: str | None = None
    ) -> None:
        self.endpoint = find_endpoint(name, base_url, api_key)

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
    ) -> Iterator[str]:
        """Asks one question, and yields the answer as the model writes it.

        `files` are images and text files that go with `text`, and `history` is the conversation
        before it. A fault raises Failed, a prompt that does not fit raises Overflow, and the
        model's refusal raises Rejected. An answer that is cut short says so in a closing line,
        and sets `cutShort` in the artifact's metadata.
        """
        if not self.configured:
            raise Failed(NOT_CONFIGURED)
        messages = build_messages(instructions, text, files, history)
        yield from whole_words(complete(turn, self.endpoint, messages, Answer()))

    def chat(
        self, turn: Turn, instructions: str, tools: Iterable[object] = (), max_steps: int = 10
    ) -> Iterator[Any]:
        """Answers the turn's message in its conversation, and lets the model call tools.

        A tool is a typed function, plain or async, a RemoteAgent or an MCPServer. It yields the
        model's text, and any File that a tool gives. A step is one request to the model.
        """
        from .chat import Chat  # It loads the client, which a plain `stream` does not need.

        if not self.configured:
            raise Failed(NOT_CONFIGURED)
        yield from Chat(turn, self.endpoint, instructions, tools).run(max_steps)
