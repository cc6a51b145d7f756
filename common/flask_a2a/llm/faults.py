"""What can go wrong with a model, in words that name the cause and the setting to look at."""

import re

from ..core.turn import Failed
from .endpoint import Endpoint

# No status code means "too long", so each server's own words have to be known.
OVERFLOW = re.compile(
    r"""
      context[ _](length|size|window)                # "maximum context length is 128 tokens"
    | (prompt|input|request).{,4}too\ l(ong|arge)    # "prompt is too long"
    | maximum\ model\ length                         # "longer than the maximum model length"
    | max_tokens\ must\ be\ at\ least\ 1,\ got\ [-0] # vLLM, when the prompt leaves no room
    """,
    re.VERBOSE | re.IGNORECASE,
)
ADVICE = {
    400: "Check that OPENAI_MODEL is right, and takes this kind of input",
    401: "Check OPENAI_API_KEY",
    403: "Check that OPENAI_API_KEY may use OPENAI_MODEL",
    404: "Check OPENAI_MODEL, and OPENAI_BASE_URL, which usually ends in /v1",
    429: "Try later, or check the rate limit and the credit of OPENAI_API_KEY",
}
USUAL_ADVICE = "Try again, or check OPENAI_BASE_URL and OPENAI_MODEL"
OTHER_SERVER_ADVICE = (
    "Check Model's api_key, since OPENAI_API_KEY goes only to the server of OPENAI_BASE_URL"
)
LONGEST_QUOTE = 300

NOT_CONFIGURED = "No model is set. Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL."
DOES_NOT_FIT = "This does not fit in the context window of the model"
# A failed task's message comes back in turn.history, where only its words tell it from an answer.
OWN_WORDS = re.compile(
    rf"(The model's (server|answer)|The model \S+ did not|{DOES_NOT_FIT}|No model is set)"
    r".*OPENAI_[^.]*\."  # Each ends with advice on a setting.
)


class Overflow(Failed):
    """The prompt does not fit in the model's context window. None of an answer was yielded."""


class ServerFault(Exception):
    """The server did something wrong. `what` finishes the sentence "The model's server …"."""

    def __init__(self, what: str, said: object = "", status: int = 200) -> None:
        super().__init__(what)
        self.what, self.said, self.status = what, said, status

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(OVERFLOW.search(str(self.said)))

    def explain(self, endpoint: Endpoint) -> Failed:
        advice = ADVICE.get(self.status, USUAL_ADVICE)
        if self.status in (401, 403) and not endpoint.is_environments_server:
            advice = OTHER_SERVER_ADVICE
        return Failed(f"The model's server {self.what}{self._quote(endpoint.api_key)}. {advice}.")

    def _quote(self, key: str) -> str:
        """A server may repeat the key that it was sent, and when it refuses one, a part of it."""
        said = self.said.get("message", self.said) if isinstance(self.said, dict) else self.said
        if not said or self.status == 401:
            return ""
        words = str(said).replace(key, "<key>") if key else str(said)
        return f": {' '.join(words.split())[:LONGEST_QUOTE].rstrip('.')}"


def overflow(endpoint: Endpoint) -> Overflow:
    return Overflow(f"{DOES_NOT_FIT} {endpoint.name}. Send less, or change OPENAI_MODEL.")


def out_of_time(endpoint: Endpoint, started: bool) -> Failed:
    return Failed(
        f"The model {endpoint.name} did not {'finish its answer' if started else 'answer'} "
        "in the time that the task had. Raise A2A_TASK_TIMEOUT, or change OPENAI_MODEL."
    )


def too_many_steps(steps: int) -> Failed:
    return Failed(
        f"The model's answer had not come after {steps} steps, since it kept calling tools. "
        "Raise max_steps, or change OPENAI_MODEL."
    )


def empty_answer(finish_reason: str) -> Failed:
    cause = (
        "A reasoning model can spend all its tokens on thinking: send less, or change OPENAI_MODEL."
        if finish_reason == "length"
        else "Try again, or change OPENAI_MODEL."
    )
    return Failed(f"The model's answer was empty (finish_reason: {finish_reason}). {cause}")
