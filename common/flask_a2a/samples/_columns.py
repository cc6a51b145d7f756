"""Finds a table's columns of numbers, and reads their cells."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from flask_a2a import Rejected

from ._cells import NO_VALUE, Quantity, read_after_code, read_cell
from ._digits import exactly
from ._money import ALL_CODES, CURRENCY, currency_code
from ._tables import Row, Table

DATE_HEADING = re.compile(r"date|datum", re.IGNORECASE)  # Its numbers are a spreadsheet's days.
CURRENCY_HEADING = re.compile(r"currency", re.IGNORECASE)
ANY_CODE = re.compile(r"[A-Z]{3}")
DOTTED_DATE = re.compile(r"\.\d\d?\.\d\d")  # 14.03.2026
WRITTEN_WITH_POINT = {"USD", "GBP", "JPY", "INR"}


@dataclass(eq=False)
class Column:
    index: int
    heading: str
    cells: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # And how often.
    units: dict[str, str] = field(default_factory=dict)  # Each unit, and a cell that has it.
    currencies: set[str] = field(default_factory=set)
    with_unit: int = 0
    labels: int = 0

    @property
    def holds_numbers(self) -> bool:
        """One "2 nights" among labels is a label too."""
        if DATE_HEADING.fullmatch(self.heading):
            return False
        return "" in self.units or bool(self.currencies) or self.with_unit > self.labels

    def named_currencies(self) -> set[str]:
        """Its currencies, if its heading or most of its cells show it to be a column of them."""
        common = set(filter(CURRENCY.fullmatch, self.cells))
        if CURRENCY_HEADING.fullmatch(self.heading):
            return set(map(currency_code, common.union(filter(ANY_CODE.fullmatch, self.cells))))
        if not common:  # PEN and CUP are currencies too, but not by themselves.
            return set()
        named = common | ALL_CODES.intersection(self.cells)
        are_most = 2 * sum(self.cells[cell] for cell in named) > self.labels
        return set(map(currency_code, named)) if are_most else set()

    def unit(self) -> str:
        """Its one unit. Accounts give a currency on some rows only, so that may be left off."""
        is_money = self.currencies or not ALL_CODES.isdisjoint(self.units)
        units = [unit for unit in self.units if unit or not is_money]
        if len(units) > 1:
            cells = " and ".join(repr(self.units[unit][:40]) for unit in units[:2])
            raise Rejected(
                f"The column {self.heading[:40]!r} mixes currencies or units, as in {cells}. "
                "Use one for the whole column."
            )
        return units[0]


class Sheet:
    """A table that has been looked over once, to learn its columns and its decimal mark.

    With `is_money`, no number has three decimals, so 1,200 can only be 1200.
    """

    def __init__(self, table: Table, is_money: bool = False) -> None:
        self.table = table
        self._is_money = is_money
        self.guessed = ""  # A cell such as 1.200 whose dot was taken for a decimal point.
        self._readings: dict[str, str | Quantity] = {}  # A cell's digits, or its two readings.
        self._decimal_marks: set[str] = set()
        self._looks_european = table.delimiter == ";" or bool(DOTTED_DATE.search(table.text))
        columns = [Column(*each) for each in enumerate(table.headings)]
        self._look_over(columns)
        self.columns = [column for column in columns if column.holds_numbers]
        if not any(column.currencies for column in self.columns):
            _refuse_mixed_currencies(columns)

    def columns_to_add(self) -> list[Column]:
        """Percentages beside other numbers describe those, and are left out."""
        return [each for each in self.columns if each.units.keys() != {"%"}] or self.columns

    def rows(self, columns: list[Column]) -> Iterator[tuple[Row, dict[int, str]]]:
        """Each row, with the numbers that it has in these columns, by the columns' indexes."""
        wanted = {column.index for column in columns}
        for row in self.table.rows():
            numbers = {}
            for index, cell in enumerate(row.cells):
                if index in wanted and (reading := self._readings.get(cell)):
                    digits = reading if isinstance(reading, str) else self._pick(reading, cell, row)
                    numbers[index] = sys.intern(str(exactly(digits)))
            yield row, numbers

    def _look_over(self, columns: list[Column]) -> None:
        """Counts the cells first, so that one that repeats is read only once."""
        table, lone_number = self.table, None
        for row in table.rows():
            if len(row.cells) > table.width and table.is_too_wide(row):
                raise _too_wide(row, table)
            if len(row.cells) == 1 < table.width and row.numbers:
                lone_number = row
            for column, cell in zip(columns, row.cells, strict=False):
                column.cells[cell] += 1
        for column in columns:
            self._learn(column)
        self._learn_rarer_currencies(columns)
        if lone_number and columns[0].labels:
            raise Rejected(
                f"{lone_number} is a number with no column, and may be a total. "
                "Remove it, or give it a row like the others."
            )

    def _learn(self, column: Column) -> None:
        for cell, count in column.cells.items():
            if quantity := read_cell(cell):
                self._learn_number(column, cell, count, quantity)
            elif not NO_VALUE.fullmatch(cell):
                column.labels += count

    def _learn_rarer_currencies(self, columns: list[Column]) -> None:
        """AED 40 is an amount. But beside a column of numbers, AMD 5600 only names a thing."""
        with_numbers = [column for column in columns if column.holds_numbers]
        if len(with_numbers) > 1:
            return
        for column in with_numbers or reversed(columns):
            for cell, count in column.cells.items():
                if cell not in self._readings and (quantity := read_after_code(cell)):
                    self._learn_number(column, cell, count, quantity)
                    column.labels -= count
            if column.holds_numbers:
                return

    def _learn_number(self, column: Column, cell: str, count: int, quantity: Quantity) -> None:
        readings = {quantity.with_point, quantity.with_comma} - {""}
        self._readings[cell] = sys.intern(readings.pop()) if len(readings) == 1 else quantity
        column.units.setdefault(quantity.unit, cell)
        column.with_unit += count if quantity.unit else 0
        if quantity.is_money:
            column.currencies.add(quantity.unit)
        if not quantity.with_comma:
            self._decimal_marks.add(".")
        if not quantity.with_point:
            self._decimal_marks.add(",")

    def _pick(self, quantity: Quantity, cell: str, row: Row) -> str:
        """1,200 and 1.200 read two ways, so the table's other numbers must show which is meant."""
        with_point, with_comma, unit, is_money = quantity
        if len(self._decimal_marks) == 1:
            return with_point if "." in self._decimal_marks else with_comma
        if not self._decimal_marks:
            is_point_money = unit in WRITTEN_WITH_POINT
            if "," in cell and (is_point_money or self._is_money):
                return with_point
            if "." in cell and not self._looks_european and (is_point_money or not is_money):
                self.guessed = self.guessed or cell
                return with_point
        raise Rejected(
            f"{cell[:40]!r} on line {row.line} may hold a thousands separator or a decimal mark. "
            "Write it with no separator, or give it two decimals."
        )


def _too_wide(row: Row, table: Table) -> Rejected:
    return Rejected(
        f"{row} has more cells than the table's {table.width}. Put quotes around a "
        'cell that holds a thousands separator or any other comma, as in "1,200.00".'
    )


def _refuse_mixed_currencies(columns: list[Column]) -> None:
    """Beside a mixed column, a bank's export may have one with the account's own currency."""
    named = sorted(filter(None, (column.named_currencies() for column in columns)), key=len)
    if named and len(named[0]) > 1:
        raise Rejected(f"The table mixes {' and '.join(sorted(named[0])[:2])}. Use one currency.")
