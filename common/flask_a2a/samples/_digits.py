"""Digits: one spelling for them, and decimal arithmetic that never rounds."""

import decimal
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import reduce

from flask_a2a import Rejected

MAX_DIGITS = 1000
TOO_BIG = f"A number here would need more than {MAX_DIGITS} digits, which is the limit."
EXACT = decimal.Context(MAX_DIGITS, Emin=0, Emax=MAX_DIGITS - 1, traps=[decimal.Inexact])

PUNCTUATION = {"−": "-", "٫": ".", "٬": "'", "،": ",", "؛": ";", "‘": "'", "’": "'", "\0": ""}
LINE_BREAKS = dict.fromkeys("\r\v\f\x1c\x1d\x1e\x85\u2028\u2029", "\n")


def plain(text: str) -> str:
    """Spells digits, signs, spaces and line breaks in ASCII."""
    spellings = {char: _spelling(char) for char in set(text)} | PUNCTUATION | LINE_BREAKS
    return text.replace("\r\n", "\n").translate(str.maketrans(spellings))


def _spelling(char: str) -> str:
    match unicodedata.category(char):
        case "Nd":  # A digit of any script.
            return str(int(char))
        case "No":  # ² and ½ are left, since they are not 2 and 1/2.
            return char
        case "Pd":  # A dash.
            return "-"
        case "Cf":  # An invisible mark.
            return ""
    return unicodedata.normalize("NFKC", char)


def has_digit(text: str) -> bool:
    return any(map(str.isnumeric, text))


def exactly(digits: str) -> Decimal:
    try:
        return EXACT.create_decimal(digits.replace("_", ""))
    except decimal.Inexact:
        raise Rejected(TOO_BIG) from None


def add(first: Decimal, second: Decimal) -> Decimal:
    try:
        return EXACT.add(first, second)
    except decimal.Inexact:
        raise Rejected(TOO_BIG) from None


def total(numbers: Iterable[str]) -> Decimal:
    return reduce(add, map(Decimal, numbers), Decimal(0))


def written(number: Decimal) -> str:
    """In full, with no exponent and no trailing zeros."""
    return f"{number.normalize(EXACT):f}"
