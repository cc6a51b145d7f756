"""Notices a table's own total, which would double the sum."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from flask_a2a import Rejected

from ._digits import add
from ._tables import Row

MOST_NOTES = 10
HALF_A_CENT = Decimal("0.005")
CENTS = re.compile(r"\.\d\d$")

TOTAL = r"(?: grand[ ] | sub-? )? totals?"
SUM = r"(?: sum | summe | gesamt )"
TOTAL_LABEL = re.compile(
    rf"""  \A \W* {TOTAL} \b       # Total due
         | \b {TOTAL} \W* $        # Monthly total
         | ^ \W* {SUM} \W* $       # Sum""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
TOTAL_HINT = re.compile(
    rf"""  \b {TOTAL} \b           # Monthly total (USD)
         | \b (amount|balance)[ ]due \b    # Amount due
         | \A \W* {SUM} \b         # Sum of costs, but not Dim sum""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass
class Above:
    """A column's numbers above the row that is being checked."""

    sum: Decimal = Decimal(0)
    count: int = 0
    not_zero: int = 0

    def include(self, number: str) -> None:
        self.count += 1
        if value := Decimal(number):
            self.sum = add(self.sum, value)
            self.not_zero += 1

    def adds_up_to(self, number: str) -> bool:
        # A spreadsheet adds before it rounds to cents, so each row may be half a cent off.
        slack = HALF_A_CENT * (self.count + 1) if CENTS.search(number) else 0
        return abs(self.sum - Decimal(number)) <= slack

    def may_be_chance(self, number: str) -> bool:
        """Numbers repeat, as in 125, 0, 125, and two round ones often make a third: 5, 5, 10."""
        is_round = len(number.replace(".", "").strip("-0")) <= 2
        return self.not_zero < 2 or (self.not_zero == 2 and is_round)


class TotalRows:
    """Is shown each row that has numbers. It refuses a likely total, and notes a possible one."""

    def __init__(self, has_labels: bool) -> None:
        self._has_labels = has_labels
        self._says_total = cache(TOTAL_LABEL.search)
        self._hints_at_total = cache(TOTAL_HINT.search)
        self._above: dict[int, Above] = defaultdict(Above)
        self._notes: deque[str] = deque(maxlen=MOST_NOTES)
        self._total_if_last: Row | None = None

    def check(self, row: Row, numbers: dict[int, str]) -> None:
        labels = [cell for index, cell in enumerate(row.cells) if cell and index not in numbers]
        sums = self._sums_in(numbers)
        self._total_if_last = None
        if labels or sums:
            self._judge(row, labels, sums)
        for index, number in numbers.items():
            self._above[index].include(number)

    def _judge(self, row: Row, labels: list[str], sums: list[tuple[Above, str]]) -> None:
        if any(map(self._says_total, labels)):
            raise _may_be_total(row)
        has_hint = any(map(self._hints_at_total, labels))
        is_unlabelled = self._has_labels and not labels
        if sums and (has_hint or is_unlabelled):
            raise _may_be_total(row)

        if has_hint:
            self._note(row, "Its label speaks of a total")
        elif any(above.count > 1 for above, _ in sums):
            self._note(row, "It equals the sum above it")
        if not all(above.may_be_chance(number) for above, number in sums):
            self._total_if_last = row

    def finish(self) -> list[str]:
        """The last row may be a total whatever its label. Returns any notes for the answer."""
        if self._total_if_last:
            raise _may_be_total(self._total_if_last)
        return list(self._notes)

    def _sums_in(self, numbers: dict[int, str]) -> list[tuple[Above, str]]:
        """A row's numbers if each is the sum of those above it, or else none. Zeros say nothing."""
        sums = []
        for index, number in numbers.items():
            if Decimal(number):
                above = self._above[index]
                if not (above.count and above.adds_up_to(number)):
                    return []
                sums.append((above, number))
        return sums

    def _note(self, row: Row, cause: str) -> None:
        self._notes.append(f"{row} was added too. {cause}, so remove it if it is a total.")


def _may_be_total(row: Row) -> Rejected:
    return Rejected(
        f"{row} may be a total of the rows above it. Send only what is to be added: "
        "remove the row or, if it is no total, move it up and give it another label."
    )
