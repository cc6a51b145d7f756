"""Reads the expenses on one line of a report. A wrong total is worse than none."""

import re
from typing import NamedTuple

from flask_a2a import Rejected

from ._expense_rules import ANY_NOT_MONEY, DOUBTS, FIGURE, NUMBERED_THING, REPEATS, STATED_TOTAL
from ._money import CURRENCY, currency_code
from ._total_rows import TOTAL_LABEL

MOST_FIGURES, LONGEST_QUOTE = 200, 100
PHRASE_END = re.compile(r"[,;] (?=[^\W\d])| and ")
DECIMALS = re.compile(r"\.\d\d?$|,\d\d$")
CENTS = re.compile(r"[.,]\d\d$")
WITH_POINT = re.compile(
    r"( \d+ | [1-9]\d?\d? ( (,\d{3})+ | ('\d{3})+ ) )? (\.\d\d?)?    # 1,250.00", re.VERBOSE
)
WITH_COMMA = re.compile(r"( \d+ | [1-9]\d?\d? (\.\d{3})+ ) ,\d\d    # 1.250,00", re.VERBOSE)

Figure = re.Match[str]


class Expense(NamedTuple):
    amount: str
    currencies: set[str]
    words: str


def read_line(line: str, needs_currency: bool) -> tuple[list[Expense], list[str]]:
    """The line's expenses, and its other numbers, such as "2 nights"."""
    text = _without_dates(line)
    counted, others = [], []
    for phrase in PHRASE_END.split(text):
        figures = list(FIGURE.finditer(phrase))
        prices = _prices(figures, needs_currency, line)
        counted += prices
        others += [_with_next_word(each) for each in figures if each not in prices]
    if counted or CURRENCY.search(text):
        refuse_doubts(line)
    expenses = [Expense(_amount(f, line), _currencies(f), _words(f, line)) for f in counted]
    return expenses, others


def numbers_in(label: str) -> list[str]:
    return [_with_next_word(each) for each in FIGURE.finditer(_without_dates(label))]


def stated_total(line: str) -> list[str] | None:
    """The digits on a line such as "Total: $20", or None for any other line."""
    text = _without_dates(line)
    if not STATED_TOTAL.search(FIGURE.sub("", text)):
        return None
    return [_plain(figure["digits"]) or "0" for figure in FIGURE.finditer(text)]


def refuse_doubts(line: str) -> None:
    text = _without_dates(line)
    for doubt in DOUBTS:
        if doubt.search(text):
            raise unclear(line, doubt.words)
    # "Monthly totals: $158" has a label, but "The fare totals $38" has none.
    labels = text.rpartition(":")[0].split(", ")
    if any(map(TOTAL_LABEL.search, labels)):
        raise unclear(line, REPEATS)


def unclear(line: str, doubt: str) -> Rejected:
    return Rejected(
        f"{line.strip()[:80]!r} {doubt}. Give each expense once, in full, like this: Taxi: $38.50"
    )


def _without_dates(line: str) -> str:
    """Also without times, percentages and references."""
    return ANY_NOT_MONEY.sub("…", line)


def _prices(figures: list[Figure], needs_currency: bool, line: str) -> list[Figure]:
    """The figures of one phrase that are amounts."""
    if len(figures) > MOST_FIGURES:
        raise unclear(line, f"is over the limit of {MOST_FIGURES} numbers in a row")
    priced = [each for each in figures if each["before"] or each["after"]]
    bare = [each for each in figures if each not in priced]
    if not needs_currency and (price := _bare_price(bare)):
        return [price]
    doubtful = [each for each in bare if CENTS.search(each["digits"])]
    if not doubtful and not priced:
        doubtful = [each for each in bare if each["last"] is not None]
    if doubtful:
        digits = doubtful[0]["digits"]
        raise unclear(line, f"has {digits} with no currency, which may not be a price")
    return priced


def _bare_price(figures: list[Figure]) -> Figure | None:
    """With no currency to go by, the price is the one number that ends its phrase."""
    decimals = [each for each in figures if DECIMALS.search(each["digits"])]
    likely = decimals or [each for each in figures if each["last"] is not None]
    if len(likely) != 1 or likely[0]["last"] is None:
        return None
    [only] = likely
    return only if decimals or not NUMBERED_THING.search(only.string[: only.start()]) else None


def _with_next_word(figure: Figure) -> str:
    return f"{figure['digits']}{figure['next_word'] or ''}"


def _words(figure: Figure, line: str) -> str:
    """The line or, of a long one, the words around the figure."""
    if len(line) <= LONGEST_QUOTE:
        return line.strip()
    around = figure.string[max(figure.start() - 60, 0) : figure.end() + 30]
    return f"…{around.strip()}…"


def _currencies(figure: Figure) -> set[str]:
    return {currency_code(sign) for sign in figure.group("before", "after") if sign}


def _amount(figure: Figure, line: str) -> str:
    digits, before = figure["digits"], figure.string[: figure.start()]
    if "," in digits and not figure["before"] and before[-1:] in ",":
        raise unclear(line, "may have two cells that run together")
    if figure["minus"] and not before.strip("; "):
        raise unclear(line, "starts with a dash that may be a bullet or a minus sign")
    if not (amount := _plain(digits)):
        raise unclear(line, f"has {digits}, which reads in two ways")
    return f"-{amount}" if figure["minus"] or figure["inner_minus"] else amount


def _plain(digits: str) -> str | None:
    if WITH_POINT.fullmatch(digits):
        return re.sub("[,']", "", digits)
    if WITH_COMMA.fullmatch(digits):
        return digits.replace(".", "").replace(",", ".")
    return None
