"""Finds `name: value` and `name=value` pairs in text."""

import re
from collections.abc import Iterator, Sequence

OPENING, CLOSING = "[{", "]}"
SEPARATORS = ",; \t\r\n"
# What may lead up to a name, and is no part of the text before it: a bullet, or a joining word.
LEAD_IN = re.compile(r"(^[ \t]*[-*•] +| (and|&)\s+([-*•] +)?)\Z", re.MULTILINE)
EMPTY_BULLET = re.compile(r"\n[ \t]*[-*•]\Z")
# Up to two words that begin a line or a clause, and so belong to the name that follows them.
START_OF_A_NAME = re.compile(r"[,;\n] *(?:[-*•] +)?((?:[^\W\d]+ ){1,2})\Z")
LOOK_BACK = 60  # Characters before a name, for those two patterns.


def plain_name(name: str) -> str:
    """`First name`, `first-name` and `firstName` are all the field first_name."""
    return re.sub(r"[ _-]", "", name).casefold()


def read_pairs(text: str, field_names: Sequence[str]) -> tuple[str, list[tuple[str, str]]]:
    """The text before the first pair, and the pairs. A value runs up to the next name."""
    names = list(_names(text, field_names))
    if not names:
        return text, []
    ends = [start for _, start, _ in names[1:]] + [len(text)]
    pairs = [
        (name, EMPTY_BULLET.sub("", text[value_start:end].rstrip()).strip(SEPARATORS))
        for (name, _, value_start), end in zip(names, ends, strict=True)
    ]
    return text[: names[0][1]].strip(), pairs


def holds_a_name(text: str, field_names: Sequence[str]) -> bool:
    """Whether a value has swallowed a pair, as in `Paris (days: 5)` or in broken JSON."""
    names = "|".join(_patterns(field_names))
    return bool(re.search(rf"""(?<!\w)({names})["']?[ \t]*[:=]""", text, re.IGNORECASE))


def _patterns(field_names: Sequence[str]) -> list[str]:
    return ["[ _-]?".join(map(re.escape, plain_name(name))) for name in field_names]


def _names(text: str, field_names: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each name outside quotes and brackets, with where its pair and its value start."""
    any_name = "|".join([*_patterns(field_names), r"[^\W\d][\w-]*"])
    token = re.compile(
        rf"""(?<!\\)"(?:\\.|[^"\\\n])*" | [][{{}}]
        | (?<![^\s,;]) (?P<name>{any_name}) [ \t]* (?:=|:(?!//))""",
        re.VERBOSE | re.IGNORECASE,
    )
    depth = value_start = 0
    for found in token.finditer(text):
        depth = max(depth + (found[0] in OPENING) - (found[0] in CLOSING), 0)
        if not found["name"] or depth:
            continue
        start = found.start()
        earliest = max(value_start, start - LOOK_BACK)
        if value_start and (before := START_OF_A_NAME.search(text, earliest, start)):
            start = before.start(1)
        lead_in = LEAD_IN.search(text, earliest, start)
        value_start = found.end()
        yield text[start : found.end("name")], lead_in.start() if lead_in else start, value_start
