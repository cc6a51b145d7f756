"""The summarizer on a real model.

Run them with: OPENAI_BASE_URL=… OPENAI_MODEL=… make test-live
"""

import time
import uuid

import pytest
import requests

from support.live import SECONDS, WINDOW, model_settings, prose
from support.servers import ROOT, Server, eventually
from support.wire import Caller, metadata, said, state, text

pytestmark = [pytest.mark.live, pytest.mark.timeout(SECONDS + 60)]

SUMMARIZER = ROOT / "agents" / "summarizer_agent.py"
TEXT = (
    "The city opened a new tram line on Monday. It joins the harbour to the university, and each "
    "tram carries twice as many people as a bus. The council expects traffic to fall by a fifth. "
)


@pytest.fixture(scope="module")
def settings(pytestconfig):
    return model_settings(pytestconfig)


@pytest.fixture(scope="module")
def summarizer(settings, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("live"), SUMMARIZER.read_text("utf-8")
    # A very small model can ramble on for minutes, and then shortens nothing.
    (folder / "brief.py").write_text(source.replace("Model()", "Model(max_tokens=40)"), "utf-8")
    # Pieces too big for any small window, so that the server has to refuse or cut one.
    limits = {"SUMMARIZER_PIECE_BYTES": 20_000, "A2A_TASK_TIMEOUT": SECONDS}
    with Server(folder, "brief.py", **limits, **settings) as server:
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
    context = str(uuid.uuid4())
    streamed = list(summarizer.stream(prose(3 * WINDOW), context=context))
    if "OLLAMA_CONTEXT_LENGTH" in said(streamed[-1]):  # A cut shows only after the answer.
        assert state(streamed[-1]) == "failed"
        streamed = list(summarizer.stream(prose(3 * WINDOW), context=context))
    assert state(streamed[-1]) == "completed", said(streamed[-1])
    progress = [said(event) for event in streamed if state(event) == "working"]
    assert "Combining the pieces" in progress
    assert "".join(map(text, streamed)).strip()
    print(progress, "".join(map(text, streamed)))


def test_a_cancel_stops_generation(serve, settings):
    slots = settings["OPENAI_BASE_URL"].rstrip("/").removesuffix("/v1") + "/slots"
    if "is_processing" not in requests.get(slots, timeout=10).text:
        pytest.skip("only llama.cpp tells whether it is generating")

    def busy():
        return [slot for slot in requests.get(slots, timeout=60).json() if slot["is_processing"]]

    summarizer = Caller(serve("summarizer", **settings).url)
    streamed = summarizer.stream(f"{TEXT}\nNow count from 1 to 900: 1, 2, 3, 4, 5, 6, 7, 8, 9,")
    task_id = next(streamed)["id"]
    next(event for event in streamed if text(event))
    assert busy()
    assert state(summarizer.cancel(task_id)) == "canceled"
    canceled_at = time.monotonic()
    eventually(lambda: not busy(), seconds=3)
    print(f"The model was idle {time.monotonic() - canceled_at:.2f} s after the cancel")
