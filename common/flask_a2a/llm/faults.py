"""What can go wrong with a model, in words that name the cause and the setting to look at."""

import re
from typing import Any

from ..core.turn import Failed
from ..core.wire import Json
from .endpoint import Endpoint

# No status code means "too long", so each server's own words have to be known.
OVERFLOW = re.compile(
    r"""
      context[ _](length|size|window)                # "maximum context length is 128 tokens"
    | (prompt|input|request).{,4}too\ l(ong|arge)    # "prompt is too long"
    | maximum\ (model|prompt)\ length                # "longer than the maximum model length"
    | input\ token\ count.{,20}exceeds               # "The input token count (9) exceeds the …"
    | max_tokens\ must\ be\ at\ least\ 1,\ got\ [-0] # vLLM, when the prompt leaves no room
    """,
    re.VERBOSE | re.IGNORECASE,
)
ADVICE = {
    401: "Check OPENAI_API_KEY",
    403: "Check that OPENAI_API_KEY may use OPENAI_MODEL",
    404: "Check OPENAI_MODEL, and OPENAI_BASE_URL, which usually ends in /v1",
    429: "Try later, or check the rate limit and the credit of OPENAI_API_KEY",
}
USUAL_ADVICE = "Try again, or check OPENAI_BASE_URL and OPENAI_MODEL"
OTHER_SERVER_ADVICE = (
    "Check Model's api_key, since OPENAI_API_KEY goes only to the server of OPENAI_BASE_URL"
)
LONGEST_QUOTE = 500

# A failed task's message comes back in turn.history. These keys of its metadata tell it from an
# answer, and say what size of prompt the server can read.
FAULT, PROMPT_LIMIT = "modelFault", "promptLimit"
TOO_LONG = "too long"


class Overflow(Failed):
    """The prompt does not fit in the model's context window. None of an answer was yielded."""


def failure(words: str, mark: Json | None = None, kind: type[Failed] = Failed) -> Failed:
    error = kind(words)
    error.message_metadata = mark or {FAULT: "other"}
    return error


class ServerFault(Exception):
    """The server did something wrong. `what` finishes the sentence "The model's server …"."""

    def __init__(self, what: str, said: Any = "", status: int = 200) -> None:
        super().__init__(what)
        self.what, self.said, self.status = what, said, status

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(OVERFLOW.search(str(self.said)))

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422) and not self.is_overflow

    def explain(self, endpoint: Endpoint) -> Failed:
        quote, advice = self._quote(endpoint.api_key), ADVICE.get(self.status, USUAL_ADVICE)
        if self.is_bad_request and quote:  # Only the server knows what is wrong with it.
            return failure(f"The model's server {self.what}{quote}.")
        if self.status in (401, 403) and not endpoint.is_environments_server:
            advice = OTHER_SERVER_ADVICE
        return failure(f"The model's server {self.what}{quote}. {advice}.")

    def _quote(self, key: str) -> str:
        """A server may repeat the key that it was sent, and when it refuses one, a part of it."""
        if not self.said or self.status == 401:
            return ""
        words = _words_in(self.said).replace(key, "<key>") if key else _words_in(self.said)
        return f": {' '.join(words.split())[:LONGEST_QUOTE].rstrip('.')}"


def _words_in(error: Any) -> str:
    match error:
        case [inner] | {"error": dict(inner)} | {"message": inner}:
            return _words_in(inner)
    return str(error)


def overflow(endpoint: Endpoint) -> Failed:
    return failure(
        f"This does not fit in the context window of the model {endpoint.name}. "
        "Send less, or change OPENAI_MODEL.",
        {FAULT: TOO_LONG},
        Overflow,
    )


def prompt_was_cut(endpoint: Endpoint, limit: int, has_yielded: bool) -> Failed:
    return failure(
        f"The model {endpoint.name} read only a part of this, since its server cut it to the "
        "context window. Do not rely on any answer. Send less, or give the model a larger window, "
        "which on Ollama is OLLAMA_CONTEXT_LENGTH. In a long conversation, send this again, and "
        "the oldest turns will be left out.",
        {FAULT: TOO_LONG, PROMPT_LIMIT: limit},
        Failed if has_yielded else Overflow,
    )


def out_of_time(endpoint: Endpoint, has_started: bool) -> Failed:
    return failure(
        f"The model {endpoint.name} did not {'finish its answer' if has_started else 'answer'} "
        "in the time that the task had. Raise A2A_TASK_TIMEOUT, or change OPENAI_MODEL."
    )


def empty_answer(finish_reason: str) -> Failed:
    cause = (
        "A reasoning model can spend all its tokens on thinking: send less, or change OPENAI_MODEL."
        if finish_reason == "length"
        else "Try again, or change OPENAI_MODEL."
    )
    return failure(f"The model's answer was empty (finish_reason: {finish_reason}). {cause}")
