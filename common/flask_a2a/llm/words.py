"""A model's tokens as a caller is given them: without its thoughts, and in whole words."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing

# The text up to the last place where a chunk may end: "Hello " of "Hello wor", or all of "電車".
READY = re.compile(
    r"""
    .*
    (?: \s
      | [\u0e00-\u109f\u1780-\u17ff]  # Thai, Lao, Tibetan, Burmese and Khmer have no spaces,
      | [\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]  # nor Chinese and Japanese.
    )
    """,
    re.VERBOSE | re.DOTALL,
)
LONGEST_WORD = 200  # Anything longer, such as base64, is not held back.
THINK = "<think>"
THOUGHTS = re.compile(r"\A\s*(<think>.*?</think>\s*)*", re.DOTALL)


def without_thinking(tokens: Iterator[str]) -> Iterator[str]:
    """Drops blanks and <think>…</think> at the start. A tag may be split over several tokens."""
    start = ""
    for token in tokens:
        start = THOUGHTS.sub("", start + token)
        if start.startswith(THINK):  # Keep only what could be the start of its closing tag.
            start = THINK + start.removeprefix(THINK)[-len(THINK) :]
        elif not THINK.startswith(start):
            break
    if start and not start.startswith(THINK):
        yield start
    yield from tokens


def whole_words(tokens: Generator[str, None, None]) -> Generator[str, None, None]:
    """Some clients put a space between chunks."""
    held = ""
    with closing(tokens):
        try:
            for token in tokens:
                chunk, held = _split(held + token)
                if chunk:
                    yield chunk
        except Exception:
            if held:  # What the model wrote before a fault is kept.
                yield held
            raise
    if held:
        yield held


def _split(text: str) -> tuple[str, str]:
    """What can be sent, and the start of a word that cannot yet."""
    ready = READY.match(text)
    end = ready.end() if ready else 0
    return (text, "") if len(text) - end > LONGEST_WORD else (text[:end], text[end:])
