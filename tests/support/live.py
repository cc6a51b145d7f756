"""What the tests on a real model share. Its wording varies, so they check only the protocol."""

import os
from pydoc_data.topics import topics

import pytest

SECONDS = 900  # A model on a busy CPU is slow.
WINDOW = int(os.environ.get("LIVE_CONTEXT_TOKENS") or 2048)
# Python's own manual, because a text that repeats itself sends a small model into a loop.
PROSE = " ".join(" ".join(topics.values()).split())
CHARS_PER_TOKEN = 5  # At most, with any usual tokenizer.


def prose(tokens, after=0):
    return PROSE[after * CHARS_PER_TOKEN :][: tokens * CHARS_PER_TOKEN]


def model_settings(pytestconfig):
    """`-m "not external"` selects these tests too, and that is no wish to pay for a model."""
    if pytestconfig.option.markexpr != "live" or not os.environ.get("OPENAI_BASE_URL", "").strip():
        pytest.skip("needs `-m live`, and OPENAI_BASE_URL in the environment")
    return {name: value for name, value in os.environ.items() if name.startswith("OPENAI_")}
