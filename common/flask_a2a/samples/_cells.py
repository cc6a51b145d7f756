"""Reads one cell. It is a number only if all of it is, with at most a currency or a unit."""

import re
from typing import NamedTuple

from ._dates import MONTH
from ._digits import MAX_DIGITS
from ._money import ALL_CODES, CURRENCY, MONEY, currency_code

LONGEST_NUMBER = 2 * MAX_DIGITS
UNIT = rf"""
    (?! (?: {MONTH} | st | nd | rd | th | [ap]m ) \b )     # Not 5 may, 3rd or 9 am,
    (?! (?-i: [A-Z][a-z][a-z] | (?<=\d) [A-Z] \b ) )       # nor 7 Eleven or 12B.
    (?: °? [^\W\d_]{{1,12}} | % )
"""
QUANTITY = re.compile(
    rf"""
    (?P<opening> [-+(]? )                                  # -$5 and ($5)
    (?: (?P<currency> {MONEY} ) [ ]* (?P<inner> [-(]? ) )? # $5, $-5 and $ (5)
    (?P<digits> \.? \d (?: [\d.,'_] | [ ]\d )* (?: e[-+]?\d+ )? )
    (?P<early> \)? )                                       # (5) €
    (?: [ ]? (?P<unit> {MONEY} | {UNIT} ) )?               # 5 € and 3kg
    (?P<closing> [-)]? )                                   # 5-
    """,
    re.VERBOSE | re.IGNORECASE,
)
CODE_FIRST = re.compile(r"(?P<sign>-?)(?P<code>[A-Z]{3}) (?P<number>.+)")  # AED 40
IS_NEGATIVE = {"": False, "+": False, "-": True, "()": True}

WITH_POINT = re.compile(
    r"""(?: \d+ (?:_\d+)*                                  # 1234.5
          | [1-9]\d?\d? (?: [,' ]\d{3} )+                  # 1,234.5
          | [1-9]\d? (?: ,\d\d )+ ,\d{3}                   # 1,23,456.5
        )? (?: \.\d* )? (?: e[-+]?\d+ )?""",
    re.VERBOSE | re.IGNORECASE,
)
WITH_COMMA = re.compile(
    r"""(?: \d+                                            # 1234,5
          | [1-9]\d?\d? (?: [.' ]\d{3} )+                  # 1.234,5
        ) (?: ,\d+ (?: e[-+]?\d+ )? )?""",
    re.VERBOSE | re.IGNORECASE,
)
FROM_POINT = str.maketrans("", "", ",' _")
FROM_COMMA = str.maketrans(",", ".", ".' ")

NO_VALUE = re.compile(r"\W* | n/?a | nan | null | none | \#\S+", re.VERBOSE | re.IGNORECASE)


class Quantity(NamedTuple):
    """A number in plain digits, read in both ways. A reading that is impossible is empty."""

    with_point: str
    with_comma: str
    unit: str
    is_money: bool


def read_cell(cell: str) -> Quantity | None:
    found = QUANTITY.fullmatch(cell) if len(cell) <= LONGEST_NUMBER else None
    if not found:
        return None
    opening, currency, inner, digits, early, unit, closing = found.groups("")
    marks = opening + inner + early + closing
    if marks not in IS_NEGATIVE or (currency and unit and _name(currency) != _name(unit)):
        return None
    sign = "-" if IS_NEGATIVE[marks] else ""
    with_point = sign + digits.translate(FROM_POINT) if WITH_POINT.fullmatch(digits) else ""
    with_comma = sign + digits.translate(FROM_COMMA) if WITH_COMMA.fullmatch(digits) else ""
    if not with_point and not with_comma:
        return None
    if unit := currency or unit:
        return Quantity(with_point, with_comma, _name(unit), bool(CURRENCY.fullmatch(unit)))
    return Quantity(with_point, with_comma, "", False)


def read_after_code(cell: str) -> Quantity | None:
    """Reads AED 40 as 40 AED. BUS 45 stays a label, since BUS is no currency."""
    found = CODE_FIRST.fullmatch(cell)
    if not found or found["code"] not in ALL_CODES:
        return None
    return read_cell(f"{found['sign']}{found['number']} {found['code']}")


def _name(unit: str) -> str:
    """One name for $ and USD, and one for hour and hours."""
    if CURRENCY.fullmatch(unit):
        return currency_code(unit)
    return unit.removesuffix("s") if len(unit) > 2 else unit
