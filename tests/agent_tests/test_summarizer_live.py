"""The summarizer on a real model. A model's wording varies, so these check only the protocol.

Run them with: OPENAI_BASE_URL=… OPENAI_MODEL=… make test-live
"""

import os
import time
from pydoc_data.topics import topics

import pytest
import requests

from agent_tests.parts import metadata
from support.servers import Server, eventually
from support.wire import Caller, said, state, text

SECONDS = 900  # A model on a busy CPU is slow.
pytestmark = [pytest.mark.live, pytest.mark.timeout(SECONDS + 60)]

TEXT = (
    "The city opened a new tram line on Monday. It joins the harbour to the university, and each "
    "tram carries twice as many people as a bus. The council expects traffic to fall by a fifth. "
)
# Python's own manual, because a text that repeats itself sends a small model into a loop.
PROSE = " ".join(" ".join(topics.values()).split())
CHARS_PER_TOKEN = 5  # At most, with any usual tokenizer.


@pytest.fixture(scope="module")
def settings(pytestconfig):
    """`-m "not external"` selects these tests too, and that is no wish to pay for a model."""
    if pytestconfig.option.markexpr != "live" or not os.environ.get("OPENAI_BASE_URL", "").strip():
        pytest.skip("needs `-m live`, and OPENAI_BASE_URL in the environment")
    return {name: value for name, value in os.environ.items() if name.startswith("OPENAI_")}


@pytest.fixture(scope="module")
def summarizer(settings, tmp_path_factory):
    # Pieces too big for any small window, so that the server has to report an overflow.
    limits = {"SUMMARIZER_PIECE_BYTES": 20_000, "A2A_TASK_TIMEOUT": SECONDS}
    with Server(tmp_path_factory.mktemp("live"), "summarizer", **limits, **settings) as server:
        yield Caller(server.url)


def test_a_summary_is_streamed(summarizer):
    streamed = list(summarizer.stream(TEXT))
    assert state(streamed[-1]) == "completed", said(streamed[-1])
    chunks = [text(event) for event in streamed if text(event)]
    task = summarizer.get(streamed[0]["id"])
    assert len(chunks) > 1 and "".join(chunks) == text(task)
    assert metadata(task)["backend"] == "model"
    print(len(chunks), "chunks:", text(task))


def test_a_text_three_times_the_context_window_is_summarized(summarizer):
    window = int(os.environ.get("LIVE_CONTEXT_TOKENS", "2048"))
    streamed = list(summarizer.stream(PROSE[: 3 * window * CHARS_PER_TOKEN]))
    assert state(streamed[-1]) == "completed", said(streamed[-1])
    progress = [said(event) for event in streamed if state(event) == "working"]
    assert "Combining the pieces" in progress
    assert "".join(map(text, streamed)).strip()
    print(progress, "".join(map(text, streamed)))


def test_a_cancel_stops_generation(summarizer, settings):
    slots = settings["OPENAI_BASE_URL"].rstrip("/").removesuffix("/v1") + "/slots"
    if "is_processing" not in requests.get(slots, timeout=10).text:
        pytest.skip("only llama.cpp tells whether it is generating")

    def busy():
        return [slot for slot in requests.get(slots, timeout=60).json() if slot["is_processing"]]

    streamed = summarizer.stream(f"{TEXT}\nNow count from 1 to 900: 1, 2, 3, 4, 5, 6, 7, 8, 9,")
    task_id = next(streamed)["id"]
    next(event for event in streamed if text(event))
    assert busy()
    assert state(summarizer.cancel(task_id)) == "canceled"
    canceled_at = time.monotonic()
    eventually(lambda: not busy(), seconds=3)
    print(f"The model was idle {time.monotonic() - canceled_at:.2f} s after the cancel")
