"""Summarizes text, text files and images.

It streams from any OpenAI-compatible model. With no model set, it picks the text's key sentences.
Run it with: python summarizer_agent.py
For a model, set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL.
"""

import base64
import math
import os
import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

from flask_a2a import Agent, Failed, File, Message, Rejected, Turn

app = Agent(__name__, "Summarizer Agent")  # This also reads .env.


def setting(name: str, default: str, pattern: str, wanted: str) -> str:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(pattern, value):
        raise ValueError(f"{name} must be {wanted}.")
    return value or default


KEY = setting("OPENAI_API_KEY", "", r"[!-~]+", "the key alone, with no spaces")
URL = setting("OPENAI_BASE_URL", "", r"https?://\S+", "a URL such as http://localhost:11434/v1")
MODEL = setting("OPENAI_MODEL", "gpt-5.4-mini", r".+", "a model's name")
SIZE = r"[1-9]\d{2,8}", "a whole number from 100 up"
# Ollama cuts a long prompt without a word, so a local model's pieces start small.
PIECE_BYTES = int(setting("SUMMARIZER_PIECE_BYTES", "6000" if URL else "100000", *SIZE))
EXTRACT_CHARS = int(setting("SUMMARIZER_EXTRACT_CHARS", "1000", *SIZE))
SERVER = re.sub(r"//.*@", "//", URL) or "https://api.openai.com/v1"  # Without any password.
app.logger.info(
    "Summaries come from %s",
    f"{MODEL} at {SERVER}" if KEY or URL else "the extractive back end: no model is set",
)

EXTRACTIVE = "\n\n(An extractive summary: no model was used.)"
CUT_SHORT = "\n\n(Cut short: the model stopped before it had finished.)"
SHORTER = re.compile(r"\b(short(er|en)|brief(er|ly)?|concise|too long)\b", re.I)
LONGER = re.compile(r"\b(longer|more details?|expand|too short)\b", re.I)
# A stop that does not end an abbreviation, a blank line, or the start of a list item.
SENTENCE_END = re.compile(
    r"""\.(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\b(?:Mrs|Fig|Inc|etc)\.)(?<!\bProf\.)"""
    r"""["'”’)]*\s|[!?…؟।]["'”’)]*\s|[。！？][。！？」』”）]*|\n[ \t]*(?=\n|[-*•] )"""
)
# One CJK character, or a word of four letters or more that is not an English filler.
WORD = re.compile(r"[\u2e80-\ud7ff]|(?!th[aeio]|wh|with|have|from|were)\b[^\W\u2e80-\ud7ff]{4,}")
EXAMPLE = (
    "Honey bees tell each other where to find food by dancing. A bee that has found flowers "
    "returns to the hive and runs in a figure of eight. The angle of the dance gives the "
    "direction of the food, and its length gives the distance. Other bees follow the dance in the "
    "dark, and then fly straight to the flowers. Karl von Frisch won a Nobel Prize for decoding it."
)


@app.skill(examples=[EXAMPLE], input_modes=["text/plain", "text/*", "image/*"])
def summarize(turn: Turn) -> Iterator[str]:
    """Summarizes what it is sent. A follow-up such as "shorter" refines the last summary."""
    images = [file for file in turn.files if is_image(file)]
    if images and not (KEY or URL):
        raise Rejected("Images need a model. Send text, or set OPENAI_API_KEY or OPENAI_BASE_URL.")
    text, request, last = text_of(turn.message), "", ""
    turn.artifact_metadata["sourceTaskId"] = turn.task_id
    if is_request(turn.text) and turn.files:
        text, request = text.removeprefix(turn.text.strip()).strip(), turn.text
    elif is_request(turn.text) and (earlier := last_summary(turn)):
        (text, last), request = earlier, turn.text
    elif len(text.split()) < 5 and asks_for_another_length(text):
        raise Rejected("There is no summary to refine. Send this with that summary's contextId.")
    if not text and not images:
        raise Rejected("There is nothing to summarize. Send text, a text file or an image.")

    if KEY or URL:
        turn.artifact_metadata |= {"backend": "model", "model": MODEL}
        with connect(turn) as client:
            yield from write_summary(turn, client, text, images, request, last)
    else:
        turn.artifact_metadata["backend"] = "extractive"
        length = min(len(text) // 3, EXTRACT_CHARS // 2)  # Half, to leave room for "longer".
        yield refine(text, last, request) if last else extract(text, length)
        yield EXTRACTIVE


def is_image(file: File) -> bool:
    return file.media_type.lower().startswith("image/") and bool(file.content)


def text_of(message: Message) -> str:
    """`file.text` rejects the task if the file is a URL, or is not UTF-8."""
    texts = [message.text, *(file.text for file in message.files if not is_image(file))]
    text = re.sub(r"\x1b\[[\d;]*m", "", "\n\n".join(texts))  # A pasted log's colour codes.
    return "\n".join(text.strip().splitlines())


def is_request(text: str) -> bool:
    """Whether a message is a few words about a summary, and not a text that needs one."""
    if not text.strip() or len(text.encode()) > 200:
        return False
    return len(sentences(text)) == 1 or asks_for_another_length(text)


def asks_for_another_length(text: str) -> bool:
    return bool(SHORTER.search(text) or LONGER.search(text))


def last_summary(turn: Turn) -> tuple[str, str] | None:
    """The text that this conversation last summarized, and its latest summary."""
    for answer in reversed(turn.history):
        if answer.role == "agent" and (source := (answer.metadata or {}).get("sourceTaskId")):
            turn.artifact_metadata["sourceTaskId"] = source
            summary = answer.text.removesuffix(EXTRACTIVE).removesuffix(CUT_SHORT)
            original = next((text_of(sent) for sent in turn.history if sent.task_id == source), "")
            return original or summary, summary
    return None


def sentences(text: str) -> list[str]:
    ends = [0, *(end.end() for end in SENTENCE_END.finditer(text)), len(text)]
    return [found for a, b in pairwise(ends) if (found := text[a:b].strip())]


def cut(text: str, size: int) -> Iterator[str]:
    """All of the text, in pieces of at most `size` bytes that end at a natural break."""
    start = 0
    while start < len(text):
        piece = text[start : start + size].encode()[:size].decode(errors="ignore")
        if start + len(piece) < len(text):
            breaks = (piece.rfind(mark) for mark in ("\n\n", ". ", "。", "\n", " "))
            piece = piece[: next((at + 1 for at in breaks if at > len(piece) // 2), None)]
        start += len(piece)
        yield piece


# Without a model.


def extract(text: str, length: int) -> str:
    """The sentences with the most of the text's recurring words, in their order."""
    found = [" ".join(sentence.split()) for sentence in sentences(text)]
    whole = [sentence for sentence in found if len(sentence) <= EXTRACT_CHARS]
    if sum(map(len, whole)) < sum(map(len, found)) / 2:  # Hardly punctuated, so lines must do.
        lines = (line for line in text.splitlines() if line.strip())
        whole = [piece.strip() for line in lines for piece in cut(line, EXTRACT_CHARS // 4)]
    words = {sentence: set(WORD.findall(sentence.lower())) for sentence in whole if sentence}
    counts = Counter(word for each in words.values() for word in each)
    scores = {
        sentence: sum(math.log(counts[word]) for word in each) / math.sqrt(len(sentence))
        for sentence, each in words.items()
    }
    scores[next(iter(scores))] *= 2  # A text usually opens with its subject.
    chosen: set[str] = set()
    room, worthwhile = min(length, EXTRACT_CHARS), max(scores.values()) / 10
    for sentence in sorted(scores, key=scores.__getitem__, reverse=True):
        if not chosen or (len(sentence) <= room and scores[sentence] >= worthwhile):
            chosen.add(sentence)
            room -= len(sentence) + 1
    return "\n".join(sentence for sentence in words if sentence in chosen)


def refine(text: str, last: str, request: str) -> str:
    if SHORTER.search(request):
        return extract(last.replace("\n", "\n\n"), len(last) // 2)
    if LONGER.search(request):
        return extract(text, len(last) * 3)
    raise Rejected(
        'Without a model, a follow-up can only be "shorter" or "longer". '
        "To summarize a text this short, send it in a new context."
    )


# With a model.

PIECE_JOB = "Summarize this part of a longer text in a few sentences, in its own language."
OVERFLOW = re.compile(
    r"context[ _](length|size|window)|(prompt|input|request).{,4}too l(ong|arge)", re.I
)
ADVICE = {
    400: "Check that OPENAI_MODEL is right, and takes this kind of input",
    401: "Check OPENAI_API_KEY",
    403: "Check that OPENAI_API_KEY may use OPENAI_MODEL",
    404: "Check OPENAI_MODEL, and OPENAI_BASE_URL, which usually ends in /v1",
    429: "Try later, or check the rate limit and the credit of OPENAI_API_KEY",
}


class Overflow(Exception):
    """The prompt does not fit in the model's context window."""


def write_summary(
    turn: Turn, client: Any, text: str, images: list[File], request: str, last: str
) -> Iterator[str]:
    """Replaces a long text by its pieces' summaries until it fits, and then streams the answer."""
    job = "Summarize what the user sends, briefly and in its own language."
    if last:
        job = "Rewrite the summary as the user asks at the end."
        both = f"Text:\n{text}\n\nSummary:\n{last}"
        text = both if len(both.encode()) <= PIECE_BYTES else f"Summary:\n{last}"
    size = PIECE_BYTES
    while True:
        while len(text.encode()) > size:
            text, size = condense(turn, client, text, size)
        try:
            yield from ask(turn, client, job, f"{text}\n\n{request}".strip(), images)
            break
        except Overflow:
            size = half_of(text)
    if turn.artifact_metadata.get("cutShort"):
        yield CUT_SHORT


def condense(turn: Turn, client: Any, text: str, size: int) -> tuple[str, int]:
    """The summaries of the text's pieces, joined, and the size of piece that proved to fit."""
    pieces = list(cut(text, size))
    notes: list[str] = []
    while pieces:
        turn.progress(f"Summarizing piece {len(notes) + 1} of {len(notes) + len(pieces)}")
        try:
            notes.append("".join(ask(turn, client, PIECE_JOB, pieces[0], [])))
            del pieces[0]
        except Overflow:
            size = half_of(pieces[0])
            pieces = list(cut("".join(pieces), size))
    combined = "\n\n".join(notes)
    if len(combined.encode()) > 0.9 * len(text.encode()):
        raise Failed("The model does not shorten the text. Try another OPENAI_MODEL.")
    turn.progress("Combining the pieces")
    return combined, size


def half_of(text: str) -> int:
    """The size of piece to try after this text has overflowed."""
    if (size := len(text.encode()) // 2) < 100:
        raise Failed("This does not fit in the context window of OPENAI_MODEL.")
    return size


def ask(turn: Turn, client: Any, job: str, text: str, images: list[File]) -> Iterator[str]:
    """One streamed answer. It sets no token limit, since servers disagree on that field's name."""
    import openai

    parts: list[dict[str, Any]] = [{"type": "text", "text": text or "Summarize this."}]
    for image in images:
        inline = f"data:{image.media_type};base64,{base64.b64encode(image.content or b'').decode()}"
        parts.append({"type": "image_url", "image_url": {"url": inline}})
    messages = [
        {"role": "system", "content": f"{job} Answer with the summary alone."},
        {"role": "user", "content": parts if images else text},
    ]
    finish, started = None, False
    try:
        with client.chat.completions.create(model=MODEL, messages=messages, stream=True) as stream:
            if re.search("json|html", kind := stream.response.headers.get("content-type", "")):
                body = stream.response.read().decode(errors="replace")
                raise failure(f"sent {kind} and not a stream", body, started=started)
            for choice in (choice for chunk in stream if chunk for choice in chunk.choices or []):
                finish = choice.finish_reason or finish
                words = choice.delta and choice.delta.content
                if words and (words.strip() or started):
                    started = True
                    yield words
    except openai.APIConnectionError:
        turn.sleep(0)  # If we hung up ourselves, this stops the skill.
        raise Failed("The model's server is not answering. Check OPENAI_BASE_URL.") from None
    except openai.APIError as error:
        status = getattr(error, "status_code", 200)
        raise failure(f"gave an error (HTTP {status})", error.body, status, started) from None
    except ValueError:
        raise failure("sent a stream that is not JSON") from None
    except (AttributeError, TypeError):  # openai does not check a chunk's shape.
        raise failure("sent a stream that is not a chat completion in text") from None
    if finish in (None, "error", "abort"):
        raise failure("broke off its answer, with no finish_reason or an error for one")
    if not started:
        raise Failed(
            f"The model's answer was empty (finish_reason: {finish}). A reasoning model can spend "
            "all its tokens on thinking: lower SUMMARIZER_PIECE_BYTES, or change OPENAI_MODEL."
        )
    if finish in ("length", "content_filter"):
        turn.artifact_metadata["cutShort"] = True


def failure(what: str, said: object = "", status: int = 200, started: bool = True) -> Exception:
    if not started and (status == 413 or OVERFLOW.search(str(said))):
        return Overflow()
    said = said.get("message", said) if isinstance(said, dict) else said
    # A server may repeat the key that it was sent, and when it refuses one, a part of it.
    quote = "" if status == 401 or not said else f": {str(said).replace(KEY or '<key>', '<key>')}"
    advice = ADVICE.get(status, "Try again, or check OPENAI_BASE_URL and OPENAI_MODEL")
    return Failed(
        f"The model's server {what}{' '.join(quote.split())[:300].rstrip('.')}. {advice}."
    )


@contextmanager
def connect(turn: Turn) -> Iterator[Any]:
    """A client that hangs up when the task ends, even on a model that has not yet said a word."""
    import openai  # Only now, because it takes a second and 40 MB.

    sockets: list[socket.socket] = []
    done = threading.Event()

    def note_socket(event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            sockets.append(info["return_value"].get_extra_info("socket"))

    def before_request(request: Any) -> None:
        turn.sleep(0)  # No retry once the task has ended.
        request.extensions["trace"] = note_socket  # httpx reports each step of a request here.

    def hang_up_when_canceled() -> None:
        while not done.wait(0.2):
            if sockets and turn.canceled:
                with suppress(OSError):
                    sockets[-1].shutdown(socket.SHUT_RDWR)  # close() would not wake a reader.

    http = openai.DefaultHttpxClient(event_hooks={"request": [before_request]})
    # openai insists on a key, although a local server needs none.
    with openai.OpenAI(api_key=KEY or "none", base_url=URL or SERVER, http_client=http) as client:
        threading.Thread(target=hang_up_when_canceled, daemon=True).start()
        try:
            yield client
        finally:
            done.set()


if __name__ == "__main__":
    app.run(port=5001)
