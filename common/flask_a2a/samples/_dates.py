"""Dates, which hold digits and are never added."""

import re

MONTH = r"(?:jan|febr?|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec)(?:uary|ch|il|ust|[eo]m?ber)?"
YEAR = re.compile(r" (19|20)\d\d\b")
LONGEST_DATE = 30
DATE_IN_WORDS = re.compile(
    rf"""\b
    (?: \d\d? [ ] {MONTH} [a-z]* \.?    # 5 Jan 2024
      | {MONTH} [a-z]* \.? [ ] \d\d?    # January 5, 2024
    ) ,? [ ] (?:19|20)\d\d \b""",
    re.VERBOSE | re.IGNORECASE,
)
DATE_IN_FIGURES = re.compile(
    r"""  \d{4} ([-/.]) \d\d? \1 \d\d?          # 2026-03-14
        | \d\d? ([-/.]) \d\d? \2 \d\d(\d\d)?    # 3/14/26""",
    re.VERBOSE,
)


def join_dates(text: str) -> str:
    """Turns 5 Jan 2024 into 5-Jan-2024, which is one item and no number."""
    pieces, start = [], 0
    for year in YEAR.finditer(text):  # Far quicker to look for than a whole date.
        if date := DATE_IN_WORDS.search(text, max(start, year.end() - LONGEST_DATE), year.end()):
            pieces += [text[start : date.start()], re.sub(",? ", "-", date[0])]
            start = date.end()
    return "".join([*pieces, text[start:]])
