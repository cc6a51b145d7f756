"""Regroups a model's tokens into words, since some clients put a space between chunks."""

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


def whole_words(tokens: Generator[str, None, None]) -> Iterator[str]:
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
