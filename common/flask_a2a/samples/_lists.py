"""The numbers to add in text that is no table, such as "4, 3kg and 5"."""

import re
import sys
from collections.abc import Iterator

from flask_a2a import Rejected

from ._cells import read_cell
from ._dates import join_dates
from ._digits import exactly, has_digit
from ._found import Found
from ._list_doubts import DOUBTS
from ._money import CURRENCY, currency_code

SEPARATOR = re.compile(
    r"""  [\s,;|=()\[\]{}"`&•、。“”«»]+
        | (?<!\de) \+      # 1+2, but not 1e+2
        | (?<!\d) :        # Rent:5, but not 12:30
        | \B' | '\B        # '5', but not 1'234
        | \.{3}""",
    re.VERBOSE | re.IGNORECASE,
)
NUMBER = re.compile(
    r"""-? ( \d+ (_\d+)* (\.\d*)? | \.\d+ )    # -4, 1_000, 2.5 and .5
        ( e [-+]? \d+ )?                       # 1e3""",
    re.VERBOSE | re.IGNORECASE,
)
MISSING = re.compile(r"\#[A-Z/]+[!?]? | (?i: n/a | null )", re.VERBOSE)  # #REF! stands for a value.
# With no other number in sight, 100,200 and 1,5 are lists: nobody asks for the sum of one number.
LONE_RUN = re.compile(
    r"""[^\d"$€£¥₹%]*
        (?! \d\d? [, ] \d{3} \b )                  # But 1,234 is too much like one number.
        [1-9]\d* ([, ]) ( [1-9]\d* \1 ){0,333} ( 0 | [1-9]\d* )
        [^\d"$€£¥₹%]*""",
    re.VERBOSE,
)
BULLET = re.compile(r"^[ ]*-[ ]", re.MULTILINE)
DIGIT_WITHOUT_BULLET = re.compile(r"^ (?![ ]*-[ ]) .* \d", re.VERBOSE | re.MULTILINE)


def read_list(text: str) -> Found:
    text = _tidy(text)
    _refuse_doubts(text)
    found, has_money = Found(), False
    for item in _split(text):
        if NUMBER.fullmatch(item):
            found.numbers.append(sys.intern(str(exactly(item))))
            continue
        has_money = has_money or bool(CURRENCY.search(item))
        if _is_worth_naming(item):
            found.skipped.append(item)
    return _with_money(text, found) if has_money else found


def items(text: str) -> Iterator[str]:
    return _split(join_dates(text))


def _split(text: str) -> Iterator[str]:
    start = 0
    for separator in SEPARATOR.finditer(text):
        yield _without_stop(text[start : separator.start()])
        start = separator.end()
    yield _without_stop(text[start:])


def _without_stop(item: str) -> str:
    return item if MISSING.fullmatch(item) else item.rstrip(".!?")


def _is_worth_naming(item: str) -> bool:
    """Other words are passed over."""
    return has_digit(item) or bool(MISSING.fullmatch(item))


def _tidy(text: str) -> str:
    """Rewrites what looks doubtful, but reads in one way only."""
    text = text.rstrip()
    if LONE_RUN.fullmatch(text):
        text = re.sub(r"(?<=\d)[, ](?=\d)", ", ", text)
    if text.count("- ") > 1 and not DIGIT_WITHOUT_BULLET.search(text):
        text = BULLET.sub("", text)
    return join_dates(text)


def _refuse_doubts(text: str) -> None:
    for doubt in DOUBTS:
        if found := doubt.search(text):
            line = text.count("\n", 0, found.end()) + 1
            raise Rejected(f"{found[0].strip()[:40]!r} on line {line} {doubt.words}.")


def _with_money(text: str, without_money: Found) -> Found:
    """Money counts only if every number has the same currency."""
    found, currencies = Found(), set()
    lacking = 0  # How many numbers have no currency. One that stands apart, as in 5 €, serves one.
    for item in _split(text):
        if NUMBER.fullmatch(item):
            found.numbers.append(sys.intern(str(exactly(item))))
            lacking += 1
        elif (quantity := read_cell(item)) and quantity.is_money and quantity.with_point:
            found.numbers.append(sys.intern(str(exactly(quantity.with_point))))
            currencies.add(quantity.unit)
        elif CURRENCY.fullmatch(item):
            currencies.add(currency_code(item))
            lacking -= 1
        elif _is_worth_naming(item):
            found.skipped.append(item)
            lacking += bool(quantity)

    has_prices = len(found.numbers) > len(without_money.numbers)
    if has_prices and lacking > 0:
        without_money.why_skipped = "Money counts only if every number has the same currency."
        return without_money
    if len(currencies) > 1 and found.numbers:
        raise Rejected(f"The list mixes {' and '.join(sorted(currencies))}. Use one currency.")
    if has_prices:
        _refuse_doubts(CURRENCY.sub("", text))  # ($5) is as doubtful as (5).
    found.unit = "".join(currencies) if found.numbers else ""
    return found
