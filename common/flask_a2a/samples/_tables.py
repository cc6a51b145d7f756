"""Finds the table in a text: its delimiter, its header and its rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from flask_a2a import Rejected

from ._cells import NO_VALUE, read_cell
from ._dates import join_dates
from ._digits import has_digit

DELIMITERS = "\t;|,"  # On a tie the comma loses, since it is also found inside numbers.
SAMPLE_ROWS, SAMPLE_CHARACTERS = 40, 50_000
END = "(end of the text)"  # An open quotation mark swallows this line, which gives it away.

CONTENT = re.compile(r"[^\W_]")  # A blank row has none, nor has Markdown's |---|---|.
YEAR = re.compile(r"(19|20)\d\d")
RECENT_YEAR = re.compile(r"20[1-3]\d")
LOOSE_NUMBER = re.compile(r"(?<![^\s:=(\[])-?[\d.]*\d(?![^\s)\]])")  # The 45 of Bus 45
COMMA_IN_NUMBER = re.compile(r'^[^"]*\d,\d')  # Outside quotes
BARE_LIST = re.compile(r"[-\d.]+[, ][-\d., ]+")  # 100,200 with no quotes and no currency


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if read_cell(cell)]

    def __str__(self) -> str:
        return f"{', '.join(self.filled)[:60]!r} on line {self.line}"


@dataclass
class Table:
    """Its rows are read anew each time, since a long table's would fill the memory."""

    text: str
    delimiter: str
    titles: list[Row]
    header: Row | None
    width: int

    @property
    def headings(self) -> list[str]:
        names = self.header.cells if self.header else [""] * self.width
        return [" ".join(name.split()) or f"Column {n}" for n, name in enumerate(names, 1)]

    def rows(self) -> Iterator[Row]:
        start = self.header.line if self.header else 0
        for row in _rows(self.text + END, self.delimiter):
            if row.cells[-1].endswith(END):
                if row.cells != [END]:
                    raise Rejected("A quotation mark is never closed, so rows would be lost.")
            elif row.line > start:
                yield row

    def is_too_wide(self, row: Row) -> bool:
        return any(row.cells[self.width :])


def find_table(text: str) -> Table | None:
    """Tries each delimiter on the start of the text, and takes the one that shows most numbers."""
    text = text.rstrip() + "\n"
    tables, numbers = [], []
    for delimiter in DELIMITERS:
        rows = _sample(text, delimiter)
        if table := _with_header(text, delimiter, rows) or _without_header(text, delimiter, rows):
            tables.append(table)
            numbers.append(sum(len(row.numbers) for row in rows if len(row.cells) <= table.width))
    return tables[numbers.index(max(numbers))] if tables else _one_column(text)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if CONTENT.search("".join(cells)):
                yield Row(reader.line_num, list(map(str.strip, cells)))
    except csv.Error:
        raise Rejected(
            f"The cell on line {reader.line_num} is too long. Is a quotation mark left open?"
        ) from None


def _sample(text: str, delimiter: str) -> list[Row]:
    whole_lines = text[: text.rfind("\n", 0, SAMPLE_CHARACTERS) + 1]
    return list(islice(_rows(whole_lines, delimiter), SAMPLE_ROWS))


def _with_header(text: str, delimiter: str, rows: list[Row]) -> Table | None:
    lines = ["", *text[:SAMPLE_CHARACTERS].split("\n")]
    spaced = {row.line for row in rows if _is_spaced(lines[row.line], delimiter, row)}
    place = _place_of_header(rows, spaced)
    if place is None:
        return None
    titles, header, body = rows[:place], rows[place], rows[place + 1 :]
    table = Table(text, delimiter, titles, header, len(header.cells))
    if table.width < 2 or sum(len(row.cells) > 1 for row in body) * 2 < len(body):
        return None
    if any(row.numbers == row.filled for row in [*titles, *filter(table.is_too_wide, body)]):
        return None  # A list of numbers, with a line of words in it.
    if header.line in spaced:
        tight_lines = [lines[row.line] for row in body if row.line not in spaced]
        if any(map(COMMA_IN_NUMBER.search, tight_lines)) or _may_be_prose(header, body):
            return None
    return table


def _is_spaced(line: str, delimiter: str, row: Row) -> bool:
    """Whether each comma has a space after it, as in a sentence."""
    return delimiter == "," and line.count(", ") >= max(len(row.cells) - 1, 1)


def _may_be_prose(header: Row, body: list[Row]) -> bool:
    is_even = all(len(row.cells) == len(header.cells) for row in body)
    is_sentence = header.cells[-1].endswith(":") or len(header.cells[-1].split()) > 2
    has_numbers = any(row.numbers for row in body)
    return not is_even or not has_numbers or is_sentence or has_digit(header.cells[0])


def _place_of_header(rows: list[Row], spaced: set[int]) -> int | None:
    """The header is a row of names that fills more cells than any title above it.

    A title such as "Costs, March" loses a tie, since it is spaced like a sentence.
    """
    place, best = None, (0, False)
    for index, (row, below) in enumerate(pairwise(rows)):
        rank = len(row.filled), row.line not in spaced
        if rank > best and _is_all_names(row, below):
            place = index
        best = max(best, rank)
    return place


def _is_all_names(row: Row, below: Row) -> bool:
    """Years are names too, if there is a run of them or words head the numbers beside them."""
    if not row.numbers:
        return not all(map(NO_VALUE.fullmatch, row.filled[1:])) or len(row.filled) == 1
    if not all(map(YEAR.fullmatch, row.numbers)) or not below.numbers:
        return False
    steps = [abs(int(b) - int(a)) for a, b in pairwise(row.numbers)]
    if steps and all(1 <= step <= 10 for step in steps):
        return row.numbers != row.cells
    pairs = zip(row.cells, below.cells, strict=False)
    return any(name.isalpha() and read_cell(cell) for name, cell in pairs)


def _without_header(text: str, delimiter: str, rows: list[Row]) -> Table | None:
    """Rows of equal width with a column of labels, as in Rent,950. Without labels it is a list."""
    rows = [row for row in rows if len(row.cells) > 1 or has_digit(row.cells[0])]
    if len(rows) < 2 or not rows[0].numbers or len({len(row.cells) for row in rows}) > 1:
        return None
    columns = zip(*(row.cells for row in rows), strict=True)
    if not any(any(column) and not any(map(read_cell, column)) for column in columns):
        return None
    if all(map(RECENT_YEAR.fullmatch, rows[0].numbers)):
        raise Rejected(
            f"{rows[0]} may be a header or a row to add. "
            "Start with a header that has a word over each column, such as Year 2026."
        )
    labels = (cell for row in rows for cell in row.cells if not read_cell(cell))
    if any(LOOSE_NUMBER.search(join_dates(label)) for label in labels):
        return None  # With no header, the 5 of "add 5, 6" is no label.
    return Table(text, delimiter, [], None, len(rows[0].cells))


def _one_column(text: str) -> Table | None:
    """A heading, and then one number on each line."""
    rows = _sample(text, "\t")
    if len(rows) < 2 or has_digit(rows[0].cells[0]) or not any(row.numbers for row in rows):
        return None
    kinds = set()
    for line in {line.strip() for line in io.StringIO(text)}:
        quantity = None if BARE_LIST.fullmatch(line) else read_cell(line.strip('"'))
        if "\t" in line or (not quantity and has_digit(line)):
            return None
        if quantity and not quantity.is_money:
            kinds.add("with a unit" if quantity.unit else "bare")
    # 4, 3kg and 5 on lines of their own read as they do on one line.
    return Table(text, "\t", [], rows[0], 1) if len(kinds) < 2 else None
