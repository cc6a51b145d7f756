"""The words of a message, without what a terminal or a transcript has put around them."""

import html
import re
from collections.abc import Sequence

from flask_a2a import File
from flask_a2a.llm.messages import is_image

UNSEEN = re.compile(r"\x1b\[[\d;]*m|\x00")  # A log's colour code, "\x1b[32m", or an export's NUL
LINE_BREAK = re.compile(r"\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")  # Any but "\n"
BLANK_LINE = re.compile(r"\n[ \t]*\n")

# A transcript in WebVTT or SRT is made of cues: an optional id, a timing, and what was said.
TIMING = re.compile(
    r"""
    ^ \d+:[\d:.,]+ [ \t]+ --> [ \t]+ \d+:[\d:.,]+    # "00:01.000 --> 00:04.000"
    (?: [ \t]+ \w+:\S+ )* [ \t]* $                   # " align:start"
    """,
    re.VERBOSE | re.MULTILINE,
)
NOT_SPOKEN = re.compile(r"^(WEBVTT|NOTE|STYLE|REGION)\b.*", re.MULTILINE | re.DOTALL)
VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")  # "<v Ada Lind>"
TAG = re.compile(r"</?\w[^<>]*>")  # "<i>", "</v>", "<00:01.500>"


def read_prose(text: str, files: Sequence[File], speakers: bool = False) -> str:
    """The text and the text files as one. With `speakers`, a transcript keeps who said what."""
    # file.text rejects the task if the file is a URL, or is not UTF-8.
    texts = [text, *(file.text for file in files if not is_image(file))]
    return "\n\n".join(filter(None, (_clean(each, speakers) for each in texts)))


def _clean(text: str, speakers: bool) -> str:
    text = LINE_BREAK.sub("\n", UNSEEN.sub("", text)).removeprefix("\ufeff")
    if "-->" in text and TIMING.search(text):
        blocks = (_spoken(block, speakers).strip() for block in BLANK_LINE.split(text))
        text = "\n".join(filter(None, blocks))  # A sentence may run on into the next cue.
    return text.strip()


def _spoken(block: str, speakers: bool) -> str:
    _, *said = TIMING.split(block)
    if not said:
        return NOT_SPOKEN.sub("", block)
    words = VOICE.sub(r"\1: " if speakers else "", "\n".join(each.strip() for each in said))
    return html.unescape(TAG.sub("", words))
