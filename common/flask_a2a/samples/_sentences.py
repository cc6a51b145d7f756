"""Divides a text into sentences, or into pieces of a given size."""

import re
from collections.abc import Iterator
from itertools import pairwise

SENTENCE_END = re.compile(
    r"""
      \.                                            # A full stop, as in "It rained. ",
      (?<! \b[A-Za-z]\. )                           # but not that of "J. Lind",
      (?<! \b(?:Mr|Ms|Dr|St|vs)\. ) (?<! \b(?:Mrs|Fig|Inc|etc)\. ) (?<! \bProf\. )  # "Dr. Okafor"
      (?<! ^\d\. ) (?<! ^\d\d\. )                   # or "1. Rent"
      ["'”’)]* (?=\s)
    | [!?…؟।] ["'”’)]* (?=\s)                       # 'He asked, "Why?" '
    | [。！？] [。！？」』”）]*                     # "雨だ。", with no space after it
    | \n [ \t]* (?= \n | [-*•]\  | \d\d?[.)]\  )    # A blank line, or the next item of a list
    """,
    re.VERBOSE | re.MULTILINE,
)
# The start of a list's item, such as "- " or "2. ".
ITEM = re.compile(r"([-*•]|\d\d?[.)]) ")
LINE = re.compile(r"\S.*")
STOPS, CLOSING_MARKS = tuple(".!?…؟।。！？:;"), "\"'”’)」』）"
FULL_LINE = 50  # Prose is seldom wrapped at fewer characters.
BREAKS = ("\n\n", ". ", "。", "\n", " ")  # The best first.


def sentences(text: str) -> Iterator[str]:
    """The text's sentences. Where no full stop closes them, lines count as sentences."""
    for passage in _passages(text):
        if "\n" in passage and not _is_wrapped(passage):
            yield from lines(passage)
        elif passage:
            yield passage


def lines(text: str) -> Iterator[str]:
    return (line[0].rstrip() for line in LINE.finditer(text))


def _passages(text: str) -> Iterator[str]:
    start = 0
    for end in SENTENCE_END.finditer(text):
        yield text[start : end.end()].strip()
        start = end.end()
    yield text[start:].strip()


def _is_wrapped(passage: str) -> bool:
    """Whether several lines are one sentence, or one item of a list, that was wrapped to fit."""
    if ITEM.match(passage):
        return True
    if passage.rstrip(CLOSING_MARKS).endswith(STOPS):
        # Notes with a stray full stop are told from prose by the capital on each line.
        return passage.count("\n") < 2 or not all(map(_is_capitalized, lines(passage)))
    # Prose with no stop opens with a capital, and runs on in lower case across full lines.
    return passage[0].isupper() and _runs_on(passage)


def _is_capitalized(line: str) -> bool:
    return line[0].isupper() and not line.isupper()


def _runs_on(passage: str) -> bool:
    are_full = all(len(line) >= FULL_LINE for line, _next in pairwise(lines(passage)))
    return are_full and any(line[0].islower() for line in lines(passage))


def cut(text: str, size: int) -> Iterator[str]:
    """All of the text, in pieces of at most `size` bytes that end at a natural break."""
    start = 0
    while start < len(text):
        piece = text[start : start + size].encode()[:size].decode(errors="ignore")
        if start + len(piece) < len(text):
            piece = _up_to_a_break(piece)
        start += len(piece)
        yield piece


def _up_to_a_break(piece: str) -> str:
    for mark in BREAKS:
        if (at := piece.rfind(mark)) > len(piece) // 2:
            return piece[: at + 1]
    return piece
