"""A summary made without a model: the sentences with the most of the text's recurring words."""

import math
import re
from collections import Counter

from ._sentences import cut, lines, sentences

WORD = re.compile(
    r"""
      [\u2e80-\ud7ff]                          # One Chinese, Japanese or Korean character: "電"
    | (?! th[aeio] | wh | with | have | from | were )  # Not a filler such as "there",
      \b [^\W\u2e80-\ud7ff]{4,}                # and four letters or more: "tram"
    """,
    re.VERBOSE,
)


def extract(text: str, length: int, longest: int) -> str:
    """The best sentences in their order, a line each.

    They fill about `length` characters. There is always one, and never more than `longest`.
    """
    scores = _scores(_candidates(text, longest))
    room, worthwhile = min(length, longest), max(scores.values()) / 10
    chosen: set[str] = set()
    for sentence in sorted(scores, key=scores.__getitem__, reverse=True):
        if not chosen or (len(sentence) <= room and scores[sentence] >= worthwhile):
            chosen.add(sentence)
            room -= len(sentence) + 1
    return "\n".join(sentence for sentence in scores if sentence in chosen)


def _candidates(text: str, longest: int) -> list[str]:
    """The sentences that could fit, each once. If most of the text cannot, its lines are cut up."""
    fitting: dict[str, None] = {}
    surplus = 0  # Characters in sentences that fit, less those in sentences that do not.
    for sentence in sentences(text):
        if len(sentence) <= longest:
            fitting[" ".join(sentence.split())] = None
            surplus += len(sentence)
        else:
            surplus -= len(sentence)
    if surplus >= 0:
        return list(fitting)
    pieces = (piece.strip() for line in lines(text) for piece in cut(line, longest // 4))
    return list(dict.fromkeys(filter(None, pieces)))


def _scores(candidates: list[str]) -> dict[str, float]:
    # Each sentence's words are found twice, since keeping them takes many times the text's size.
    counts = Counter(word for sentence in candidates for word in _words(sentence))
    scores = {sentence: _score(sentence, counts) for sentence in candidates}
    scores[candidates[0]] *= 2  # A text usually opens with its subject.
    return scores


def _score(sentence: str, counts: Counter[str]) -> float:
    weight = math.fsum(math.log(counts[word]) for word in _words(sentence))
    return weight / math.sqrt(len(sentence))


def _words(sentence: str) -> set[str]:
    return set(WORD.findall(sentence.lower()))
