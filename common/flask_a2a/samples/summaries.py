"""The summarizer's work: texts of any length with a model, and key sentences without one."""

import logging
import os
import re
from collections.abc import Iterator, Sequence

from flask_a2a import File, Message, Rejected, Turn
from flask_a2a.llm import Model
from flask_a2a.llm.completion import CUT_SHORT
from flask_a2a.llm.messages import is_image
from flask_a2a.settings import SettingError

from ._extracts import extract
from ._follow_ups import (
    EXTRACTIVE,
    LONGER,
    SHORTER,
    Exchange,
    exchanges,
    is_bare_request,
    is_follow_up,
    is_remark,
)
from ._pieces import Window
from ._prose import read_prose

__all__ = ["for_summaries", "key_sentences"]

log = logging.getLogger(__name__)


def for_summaries(model: Model) -> Model:
    """The same model, with a `stream` that takes a text of any length.

    A text that does not fit is first summarized piece by piece, and the model is shown as much of
    the conversation as there is room for. This also checks the SUMMARIZER_* settings, and logs
    where summaries will come from.
    """
    _extract_chars()
    summarizing = _SummarizingModel(model)
    offline = "the extractive back end: no model is set"
    log.info("Summaries come from %s", model.endpoint if model.configured else offline)
    return summarizing


def key_sentences(turn: Turn) -> Iterator[str]:
    """Yields a summary that needs no model: the key sentences of the message and its text files.

    After a summary, a few words such as "shorter" or "longer" refine it.
    """
    if any(map(is_image, turn.files)):
        raise Rejected("Images need a model. Send text, or set OPENAI_API_KEY or OPENAI_BASE_URL.")
    text, _ = _text_and_remark(turn.text, turn.files)
    last = next(exchanges(turn.history), None) if not turn.files and is_follow_up(text) else None
    _check_for_work(text, [], last)
    source_id = last.source_id if last else turn.task_id
    turn.artifact_metadata |= {"sourceTaskId": source_id, "backend": "extractive"}
    if last:
        yield _refine(last, text, turn.history)
    else:
        longest = _extract_chars()
        # At most half of the limit, to leave room for "longer".
        yield extract(text, min(len(text) // 3, longest // 2), longest)
    yield EXTRACTIVE


def _refine(last: Exchange, request: str, history: Sequence[Message]) -> str:
    if SHORTER.search(request):
        return extract(last.summary.replace("\n", "\n\n"), len(last.summary) // 2, _extract_chars())
    if LONGER.search(request):
        source = next((sent for sent in history if sent.task_id == last.source_id), None)
        text = _text_and_remark(source.text, source.files)[0] if source else ""
        return extract(text or last.summary, len(last.summary) * 3, _extract_chars())
    raise Rejected(
        'Without a model, a follow-up can only be "shorter" or "longer". '
        "To summarize a text this short, send it in a new context."
    )


class _SummarizingModel(Model):
    def __init__(self, model: Model) -> None:
        super().__init__(model.endpoint.name, model.endpoint.base_url, model.endpoint.api_key)
        self._model = model
        # Ollama cuts a long prompt without a word, so a local model's pieces start small.
        usual = 6000 if self.endpoint.base_url else 100_000
        self._piece_bytes = _size_setting("SUMMARIZER_PIECE_BYTES", usual)

    def stream(
        self,
        turn: Turn,
        instructions: str,
        text: str,
        files: Sequence[File] = (),
        history: Sequence[Message] = (),
    ) -> Iterator[str]:
        text, remark = _text_and_remark(text, files, speakers=True)
        images = [file for file in files if is_image(file)]
        earlier = [] if files else list(exchanges(history))  # A file is always a new text.
        last = earlier[0] if earlier else None
        _check_for_work(text, images, last)
        # The model judges what is a follow-up. The metadata has to go by the message's length.
        source_id = last.source_id if last and is_remark(text) else turn.task_id
        turn.artifact_metadata |= {
            "sourceTaskId": source_id,
            "backend": "model",
            "model": self.endpoint.name,
        }
        ending = ""
        window = Window(turn, self._model, self._piece_bytes)
        for chunk in window.ask(instructions, text, remark, images, earlier):
            ending = (ending + chunk)[-len(CUT_SHORT) :]
            yield chunk
        if turn.artifact_metadata.get("cutShort") and ending != CUT_SHORT:
            yield CUT_SHORT  # It was a piece's summary that was cut short.


def _text_and_remark(text: str, files: Sequence[File], speakers: bool = False) -> tuple[str, str]:
    """What there is to summarize, and any few words beside a file that say how."""
    if files and is_remark(text):
        return read_prose("", files, speakers), text.strip()
    return read_prose(text, files, speakers), ""


def _check_for_work(text: str, images: Sequence[File], last: Exchange | None) -> None:
    if not text and not images:
        raise Rejected("There is nothing to summarize. Send text, a text file or an image.")
    if not last and is_bare_request(text):
        raise Rejected("There is no summary to refine. Send this with that summary's contextId.")


def _extract_chars() -> int:
    return _size_setting("SUMMARIZER_EXTRACT_CHARS", 1000)


def _size_setting(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(r"[1-9]\d{2,8}", value):
        raise SettingError(f"{name} must be a whole number from 100 up.")
    return int(value or default)
