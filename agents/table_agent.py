"""Adds up one column of a CSV file, or of pasted rows.

It shows a file as input, and a question in reply.
Run it with: python table_agent.py
"""

import csv
import io
import re
import textwrap
from collections.abc import Iterator
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple

from flask_a2a import Agent, InputRequired, Rejected, Turn

app = Agent(__name__, "Table Agent")


@app.skill(
    examples=["Item,Amount\nTea,4.50\nCab,15.50", "Year,Sales\n2023,100\n2024,150"],
    input_modes=["text/csv", "text/*", "application/json"],
)
def total(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Adds up one column of a CSV file or of pasted rows. Data may name it: {"column": "Debit"}."""
    if len(turn.files) > 1:
        raise Rejected(f"That is {len(turn.files)} files. Send one table at a time.")
    is_pasted = not turn.files and len(turn.text.strip().splitlines()) > 1
    # An answer calls this function again, without the file. So turn.memory keeps the table.
    if turn.files or is_pasted:
        turn.memory["table"] = turn.text if is_pasted else turn.files[0].text
    elif not turn.memory:  # An answer with only the contextId starts a new task.
        turn.memory["table"] = turn.waiting_memory.get("table", turn.text)
    table = Table(turn.memory["table"])

    if isinstance(turn.data, dict) and turn.data.keys() == {"column"}:
        column = choose_column(table, str(turn.data["column"]))
    else:
        column = choose_column(table, str(turn.data or ("" if is_pasted else turn.text.strip())))
    digits, heading = f"{add_up(table, column):f}", table.headings[column]
    return f"The sum is: {digits}\nColumn: {heading}", {"sum": digits, "column": heading}


def choose_column(table: "Table", wanted: str) -> int:
    """The column that the caller named, or else the only one that holds numbers."""
    named = [n for n, each in enumerate(table.headings) if each.casefold() == wanted.casefold()]
    if len(named) > 1:
        raise Rejected(f"Several columns are named {wanted[:60]!r}. Give each a name of its own.")
    if named and not any(cells_of(table, named[0])):
        raise Rejected(f"The column {wanted[:60]!r} is empty. Name one that holds numbers.")
    if named:
        return named[0]
    numeric = {n for row in table.rows() for n in row.columns_with_figures()}
    if len(numeric) == 1 and not wanted:
        return numeric.pop()
    choices = [table.headings[n] for n in sorted(numeric)]
    problem = f"There is no column {wanted[:60]!r}. " if wanted else ""
    listed = textwrap.shorten(", ".join(choices), 500, placeholder=" …")
    # With a schema, a program can answer with data, and the playground shows a menu.
    field = {"column": {"type": "string", "enum": choices}}
    schema = {"type": "object", "properties": field, "required": ["column"]}
    raise InputRequired(f"{problem}Which column should I add? Choose from {listed}.", schema=schema)


# The rows.

MAX_CHARACTERS = 5_000_000
FORM = (
    "Send a header of words, and below it rows with numbers such as 1,234.50 or $5. Put commas, "
    "semicolons or tabs between the cells, and no cell that is a number above the header."
)
# A number in any notation, perhaps with a unit, as in "1 200,50", "USD 5" and "4 kg".
FIGURE = re.compile(r"(\W*|[A-Z]{3} ?)\d+([.,'’\s]\d{3})*([.,]\d+)?\D*$")
DATE = re.compile(r"\d+([-/.])\d\d?\1\d")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def has_number(self) -> bool:
        return any(FIGURE.match(cell) and not any(map(str.isalpha, cell)) for cell in self.cells)

    def width_as_header(self) -> int:
        """A row with a digit may be data, so it wins only over a title of one cell."""
        return min(len(self.cells), 2) if re.search(r"\d", "".join(self.cells)) else len(self.cells)

    def columns_with_figures(self) -> list[int]:
        """From the first figure on, any digit counts, or "Rs 500" would lose to an id."""
        cells = dropwhile(lambda each: not FIGURE.match(each[1]), enumerate(self.cells))
        return [n for n, cell in cells if any(map(str.isdigit, cell)) and not DATE.match(cell)]

    def __str__(self) -> str:
        return f"The row {' | '.join(self.cells)[:100]!r} on line {self.line}"


class Table:
    """Its header is the widest row before the first number. What stands above that is a title."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise Rejected(f"The table is over the limit of {MAX_CHARACTERS:,} characters.")
        self.text = text.removeprefix("\ufeff")
        self.separator = max("\t;,", key=lambda each: count_rows_split_by(each, self.text))
        top = takewhile(lambda row: not row.has_number(), read_rows(self.text, self.separator))
        self.header = max(top, key=Row.width_as_header, default=Row(0, []))
        self.headings = [each or f"Column {n}" for n, each in enumerate(self.header.cells, 1)]
        if not self.headings or not any(map(Row.has_number, self.rows())):
            raise Rejected(f"{text.strip()[:60]!r} is no table that I can read. {FORM}")

    def rows(self) -> Iterator[Row]:
        """Reads them afresh, since a list of them would take a hundred times the text's memory."""
        rows = read_rows(self.text, self.separator)
        for row in dropwhile(lambda row: row.line <= self.header.line, rows):
            if len(row.cells) > len(self.headings):
                raise Rejected(f'{row} has more cells than the header. Put "quotes" around a cell.')
            yield row


def count_rows_split_by(separator: str, text: str) -> int:
    """The right separator splits a header and the rows below it, and not only a title."""
    rows = read_rows(text[:50_000], separator, strict=False)
    from_header = dropwhile(lambda row: len(row.cells) < 2, rows)
    split = list(takewhile(lambda row: len(row.cells) > 1, from_header))
    return len(split) if split and not split[0].has_number() else 0


def read_rows(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    """Leaves out empty rows, and the empty cells at a row's end."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in ([cell.strip() for cell in each] for each in reader):
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise Rejected(f"Line {reader.line_num} is not CSV: {error}. Check its quotes.") from None


# The numbers.

MAX_DIGITS = 1000
EXACT = Context(MAX_DIGITS, Emin=0, Emax=MAX_DIGITS - 1, traps=[Inexact])  # It never rounds.
CURRENCY = re.compile("[$¢-¥₠-₿]")
CELL = re.compile(r"([^\w.,]*)([\d.,]+)([^\w.,]*)")
SIGNS = {"#": "", "+#": "", "-#": "-", "−#": "-", "(#)": "-"}  # "#" stands for the digits.
NOTATIONS = {"1,234.50": {}, "1.234,50": str.maketrans(".,", ",.")}
DIGITS = re.compile(r"([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?|\.\d+")
TOTAL = re.compile(r"\b((sub)?totals?|sum|average|mean|balance|\w*summe|gesamt\w*)\b", re.I)


def add_up(table: Table, column: int) -> Decimal:
    notation, result, has_labels = notation_of(table, column), Decimal(0), False
    ends: list[tuple[Row, Decimal]] = []  # The first two rows that are not zero, and the last.
    for row, cell in cells_of(table, column):
        if word := TOTAL.search(" ".join(row.cells)):
            raise Rejected(f"{row} may be a total. Remove the row, or its word {word[0][:60]!r}.")
        if has_labels and "".join(row.cells) == cell:
            raise Rejected(f"{row} has no label, so it may be a total. Remove it, or label it.")
        has_labels |= any(any(map(str.isalpha, each)) for each in row.cells[:column])
        try:
            number = EXACT.create_decimal(read_number(cell, notation))
            result = EXACT.add(result, number)
        except Inexact:
            raise Rejected(f"{row} takes the sum over the limit of {MAX_DIGITS} digits.") from None
        if number:
            ends[2:] = [(row, number)]
    for row, number in (ends[2], ends[0]) if len(ends) > 2 else ():
        if 2 * Fraction(number) == result:
            advice = "so it may be a total. Remove it or, if it is none, move it between them."
            raise Rejected(f"{row} equals the sum of the other rows, {advice}")
    return result.normalize(EXACT)


def notation_of(table: Table, column: int) -> str:
    """The one notation that fits every cell of the column."""
    fitting, currencies, reads_two_ways = list(NOTATIONS), set(), None
    for row, cell in cells_of(table, column):
        readings = {each: number for each in fitting if (number := read_number(cell, each))}
        if not readings:
            raise Rejected(f"{row} has {cell[:60]!r}. Write a number such as {fitting[0]}.")
        currencies.update(CURRENCY.findall(cell))
        if len(currencies) > 1:
            raise Rejected(f"{row} brings a second currency. Use one for the whole column.")
        fitting = list(readings)
        if len(set(readings.values())) > 1:
            reads_two_ways = reads_two_ways or row
    if reads_two_ways and len(fitting) > 1:
        advice = "Give it two decimals, as in 1,200.00 or 1.200,00."
        raise Rejected(f"{reads_two_ways} may hold decimals or a thousands separator. {advice}")
    return fitting[0]


def cells_of(table: Table, column: int) -> Iterator[tuple[Row, str]]:
    for row in table.rows():
        if column < len(row.cells) and row.cells[column]:
            yield row, row.cells[column]


def read_number(cell: str, notation: str) -> str:
    """The cell as a plain decimal, or "" if it is no number in that notation."""
    if found := CELL.fullmatch(cell):
        digits = found[2].translate(NOTATIONS[notation])
        around = "".join(CURRENCY.sub("", f"{found[1]}#{found[3]}").split())
        if around in SIGNS and DIGITS.fullmatch(digits):
            return SIGNS[around] + digits.replace(",", "")
    return ""


if __name__ == "__main__":
    app.run(port=5008)
