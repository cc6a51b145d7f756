"""Summarizes text, text files and images.

It shows an answer that streams from a model. With no model set, it picks the key sentences.
Run it with: python summarizer_agent.py
For a model, set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL.
"""

import html
import math
import os
import re
from collections import Counter, deque
from collections.abc import Iterator

from flask_a2a import Agent, Failed, File, Message, Rejected, Turn
from flask_a2a.llm import Model, Overflow

app = Agent(__name__, "Summarizer Agent")
model = Model()
app.logger.info("Summaries come from %s", model.endpoint if model.configured else "key sentences")

PROMPT = (
    "Summarize what the user sends, briefly and in its own language. Answer with the summary alone."
)
EXAMPLE = """\
Honey bees tell each other where to find food by dancing. A bee that has found flowers returns to \
the hive and runs in a figure of eight. The angle of the dance gives the direction of the food, \
and its length gives the distance. Other bees follow the dance in the dark, and then fly straight \
to the flowers. Karl von Frisch won a Nobel Prize for decoding it."""


@app.skill(input_modes=["text/plain", "text/*", "image/*"], examples=[EXAMPLE])
def summarize(turn: Turn) -> Iterator[str]:
    """Summarizes what it is sent. A follow-up such as "shorter" refines the last summary."""
    text, remark, images = read_message(turn.message)
    if not text and not images:
        raise Rejected("There is nothing to summarize. Send text, a text file or an image.")
    asked = re.fullmatch(r"(shorter|longer)(,? please)?[.!]?", text, re.IGNORECASE)
    if asked and not any(earlier_summaries(turn)):
        raise Rejected("There is no summary to refine. Send this with that summary's contextId.")
    if model.configured:
        turn.artifact_metadata |= {"backend": "model", "model": model.endpoint.name}
        yield from ask_model(turn, text, remark, images)
    elif images:
        raise Rejected("Images need a model. Send text, or set OPENAI_API_KEY or OPENAI_BASE_URL.")
    else:
        turn.artifact_metadata["backend"] = "extractive"
        yield refine(turn, asked[1].lower() == "shorter") if asked else extract(turn, text)
        yield EXTRACTIVE


# What was sent.

MAX_REMARK = 200
TIMING = re.compile(r"^\d+:[\d:.,]+ +--> +\d+:[\d:.,]+(?: +\w+:\S+)* *$", re.MULTILINE)


def read_message(message: Message) -> tuple[str, str, list[File]]:
    """The text, any remark beside a file on how to summarize it, and the images."""
    images = [each for each in message.files if each.media_type[:6] == "image/" and each.content]
    # file.text rejects the task if the file is a URL, or is not UTF-8.
    texts = [message.text, *(file.text for file in message.files if file not in images)]
    remark = texts.pop(0) if message.files and len(message.text) <= MAX_REMARK else ""
    return "\n\n".join(map(without_timings, texts)).strip(), remark, images


def without_timings(text: str) -> str:
    """A transcript in WebVTT or SRT is made of cues: an optional id, a timing, and the words."""
    text = re.sub(r"\r\n?", "\n", text)
    if not TIMING.search(text):
        return text
    spoken: list[str] = []
    for block in re.split(r"\n\s*\n", text):
        if not re.match(r"(WEBVTT|NOTE|STYLE|REGION)\b", block) or TIMING.search(block):
            spoken += TIMING.split(block)[1:] or [block]
    with_speakers = re.sub(r"<v[\w.-]* ([^<>]+)>", r"\1: ", "\n".join(map(str.strip, spoken)))
    return html.unescape(re.sub(r"</?\w[^<>]*>", "", with_speakers))


def earlier_summaries(turn: Turn) -> Iterator[tuple[Message, Message]]:
    """Each message of the conversation that got a summary, with that summary. The latest first."""
    sent = {each.task_id: each for each in turn.history if each.role == "user"}
    for answer in reversed(turn.history):
        if answer.role == "agent" and "backend" in (answer.metadata or {}):
            yield sent[answer.task_id], answer


def cut(text: str, size: int) -> Iterator[str]:
    """All of the text, in pieces of at most `size` bytes that end at a natural break."""
    start = 0
    while start < len(text):
        piece = text[start : start + size].encode()[:size].decode(errors="ignore")
        if start + len(piece) < len(text):
            ends = (piece.rfind(mark) + 1 for mark in ("\n\n", ". ", "。", "\n", " "))
            piece = piece[: next((end for end in ends if end > len(piece) // 2), None)]
        start += len(piece)
        yield piece


# With a model.

PIECE_PROMPT = (
    "Summarize this part of a longer text in a few sentences, in its own language. "
    "Answer with the summary alone."
)
FOLLOW_UP_PROMPT = "If the user asks for a change to your last summary, rewrite that instead."
MIN_PIECE_BYTES = 100
# Ollama tells that it cut a long prompt only after the answer, so local pieces start small.
usual = "6000" if model.endpoint.base_url else "100000"
setting = os.environ.get("SUMMARIZER_PIECE_BYTES", "").strip() or usual
if not setting.isdecimal() or (PIECE_BYTES := int(setting)) < MIN_PIECE_BYTES:
    raise ValueError(f"SUMMARIZER_PIECE_BYTES must be a whole number from {MIN_PIECE_BYTES} up.")


def ask_model(turn: Turn, text: str, remark: str, images: list[File]) -> Iterator[str]:
    """Sends at most `size` bytes at once, and halves that after each Overflow."""
    # If the server has cut a prompt of this conversation, that failure says how many tokens fit.
    marks = [each.metadata or {} for each in turn.history if each.role == "agent"]
    limits = [mark["promptLimit"] for mark in marks if "promptLimit" in mark]
    size = min([PIECE_BYTES, *(max(3 * tokens, MIN_PIECE_BYTES) for tokens in limits)])
    while True:
        while size_of(text) > size:
            text, size = summarize_pieces(turn, text, size)
        is_piece_cut_short = turn.artifact_metadata.get("cutShort")
        history = [] if turn.files else recall(turn, size - size_of(text))
        prompt = f"{PROMPT} {FOLLOW_UP_PROMPT}" if history else PROMPT
        question = f"{text}\n\n{remark}".strip() or "Summarize this."
        try:
            yield from model.stream(turn, prompt, question, images, history)
            break
        except Overflow:
            size = min(size, size_of(text) + sum(size_of(each.text) for each in history)) // 2
            if size < MIN_PIECE_BYTES:
                raise
    if is_piece_cut_short:
        yield "\n\n(Cut short: the model did not finish its summary of one piece.)"


def summarize_pieces(turn: Turn, text: str, size: int) -> tuple[str, int]:
    """The pieces' summaries as one text, and the size of piece that the model could take."""
    pieces, notes = deque(cut(text, size)), list[str]()
    while pieces:
        turn.progress(f"Summarizing piece {len(notes) + 1} of {len(notes) + len(pieces)}")
        try:
            notes.append("".join(model.stream(turn, PIECE_PROMPT, pieces[0])))
            pieces.popleft()
        except Overflow:
            if (size := size_of(pieces[0]) // 2) < MIN_PIECE_BYTES:
                raise
            pieces = deque(cut("".join(pieces), size))
    if size_of(shorter := "\n\n".join(notes)) > 0.9 * size_of(text):
        raise Failed("The model does not shorten the text. Try another OPENAI_MODEL.")
    turn.progress("Combining the pieces")
    return shorter, size


def recall(turn: Turn, room: int) -> list[Message]:
    """The latest texts and summaries that fit, from which the model judges what is a follow-up."""
    history: list[Message] = []
    for sent, summary in earlier_summaries(turn):
        is_needed = not history and len(turn.text) <= MAX_REMARK  # This may be a follow-up to it.
        if (room := room - size_of(summary.text)) < 0 and not is_needed:
            break
        text = read_message(sent)[0]
        room -= size_of(text)
        part = {"text": text if text and room >= 0 else "(What I sent is not repeated here.)"}
        asked = Message.model_validate(
            {"messageId": "earlier", "role": "ROLE_USER", "parts": [part]}
        )
        history[:0] = [asked, summary]
    return history


def size_of(text: str) -> int:
    return len(text.encode())


# Without a model.

EXTRACTIVE = "\n\n(An extractive summary: no model was used.)"
MIN_SENTENCES, MIN_CHARACTERS, MAX_SUMMARY = 3, 100, 1000
TOO_SHORT = (
    f"is too short to summarize. Send at least {MIN_SENTENCES} sentences and {MIN_CHARACTERS} "
    'characters. A follow-up needs a model, unless it is "shorter" or "longer".'
)
SENTENCE_END = re.compile(
    r"""(?P<stop> [.!?…] (?<! \b[A-Za-z]\. ) (?<! \b[DM][rs]\. ) (?<! ^\d\. )  # Not "Dr. J. Lind"
        ["'”’)]* (?=\s|\Z) | [。！？]+ )
    | \n (?= \n | [-*•][ ] ) | \Z  # A blank line, the next item of a list, or the end""",
    re.VERBOSE | re.MULTILINE,
)
KEY_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W\u2e80-\ud7ff]{4,}")  # One such as 電, or four letters.


def extract(turn: Turn, text: str) -> str:
    sentences = list(sentences_in(text))
    if len(sentences) < MIN_SENTENCES or len(text) < MIN_CHARACTERS:
        raise Rejected(f"{text[:60]!r} {TOO_SHORT}")
    turn.artifact_metadata["sourceTaskId"] = turn.task_id
    return key_sentences(sentences, min(len(text) // 3, MAX_SUMMARY // 2))


def refine(turn: Turn, is_shorter: bool) -> str:
    _, last = next(earlier_summaries(turn))
    summary = last.text.removesuffix(EXTRACTIVE)
    source_id = (last.metadata or {}).get("sourceTaskId", last.task_id)
    turn.artifact_metadata["sourceTaskId"] = source_id
    if is_shorter:
        return key_sentences(summary.splitlines(), len(summary) // 2)
    source = next((read_message(sent)[0] for sent in turn.history if sent.task_id == source_id), "")
    return key_sentences(list(sentences_in(source or summary)), min(len(summary) * 3, MAX_SUMMARY))


def sentences_in(text: str) -> Iterator[str]:
    """Where no full stop comes, or none for a long while, each line counts as a sentence."""
    start = 0
    for end in SENTENCE_END.finditer(text):
        passage, start = text[start : end.end()], end.end()
        is_whole = end["stop"] and len(passage) <= MAX_SUMMARY // 2
        for line in [passage] if is_whole else passage.splitlines():
            pieces = [line] if len(line) <= MAX_SUMMARY else cut(line, MAX_SUMMARY // 4)
            yield from filter(None, (" ".join(piece.split()) for piece in pieces))


def key_sentences(sentences: list[str], room: int) -> str:
    """Those with the most of the text's recurring words, in their order. There is always one."""
    scores = dict.fromkeys(filter(None, sentences), 0.0)
    counts = Counter(word for each in scores for word in set(KEY_WORD.findall(each.lower())))
    for each in scores:
        weight = math.fsum(math.log(counts[word]) for word in set(KEY_WORD.findall(each.lower())))
        scores[each] = weight / math.sqrt(len(each))
    scores[next(iter(scores))] *= 2  # A text usually opens with its subject.
    chosen, worthwhile = set[str](), max(scores.values()) / 10
    for each in sorted(scores, key=scores.__getitem__, reverse=True):
        if not chosen or (len(each) <= room and scores[each] >= worthwhile):
            chosen.add(each)
            room -= len(each) + 1
    return "\n".join(each for each in scores if each in chosen)


if __name__ == "__main__":
    app.run(port=5001)
