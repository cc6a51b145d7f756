"""The numbers to add in a table, and what is left out."""

from functools import cache

from flask_a2a import Rejected

from ._cells import NO_VALUE
from ._columns import Column, Sheet
from ._digits import has_digit
from ._found import Found
from ._lists import NUMBER, items
from ._tables import Table
from ._total_rows import TotalRows

MOST_NAMED = 10


def read_table(table: Table, heading: str | None) -> Found:
    """Reads the column with this heading or, with None, every column of numbers."""
    sheet = Sheet(table)
    columns = sheet.columns_to_add() if heading is None else _pick(sheet.columns, heading)
    if not columns:
        return _without_numbers(table)
    found = Found(unit=_one_unit(columns), skipped=_above_the_rows(table))
    by_column: dict[int, list[str]] = {column.index: [] for column in columns}
    empty_lines: dict[int, list[int]] = {column.index: [] for column in columns}
    not_picked = {column.index for column in sheet.columns if heading} - by_column.keys()
    total_rows = TotalRows(has_labels=table.width > len(columns))
    in_label = cache(_in_label)
    for row, numbers in sheet.rows(columns):
        for index, cell in enumerate(row.cells):
            if index in numbers:
                found.numbers.append(numbers[index])
                by_column[index].append(numbers[index])
            elif index in by_column and cell:
                found.skipped.append(cell)
            elif index in by_column:
                empty_lines[index].append(row.line)
            elif index not in not_picked:
                found.skipped += in_label(cell)
        if numbers:
            total_rows.check(row, numbers)

    found.notes += total_rows.finish()
    if sheet.guessed:
        found.notes.append(f"The dot of {sheet.guessed} was read as a decimal point.")
    for column in columns:
        found.columns.append((column.heading, by_column[column.index]))
        if lines := empty_lines[column.index]:
            found.skipped.append(_empty_cells(column, lines))
    return found


def _pick(columns: list[Column], heading: str) -> list[Column]:
    wanted = " ".join(heading.split())
    picked = [each for each in columns if each.heading == wanted]
    picked = picked or [each for each in columns if each.heading.casefold() == wanted.casefold()]
    if len(picked) > 1:
        raise Rejected(f"Several columns are called {wanted[:40]!r}. Give each its own heading.")
    if not picked:
        raise Rejected(
            f"No column of numbers is called {wanted[:40]!r}. "
            f"The table has: {_some([each.heading[:40] for each in columns]) or 'none'}."
        )
    return picked


def _one_unit(columns: list[Column]) -> str:
    """The unit of the sum, which has none if one of the columns has none."""
    headings = {column.unit(): column.heading[:40] for column in columns}
    if len(units := [unit for unit in headings if unit]) > 1:
        mixed = " and ".join(f"{headings[unit]} in {unit}" for unit in units[:2])
        raise Rejected(
            f"The table mixes currencies or units, with {mixed}. "
            f'To add one column, also send the data {{"column": "{headings[units[0]]}"}}.'
        )
    return "" if "" in headings else units[0]


def _without_numbers(table: Table) -> Found:
    cells = (cell for row in table.rows() for cell in row.filled)
    return Found(
        skipped=[cell for cell in cells if has_digit(cell) or NO_VALUE.fullmatch(cell)],
        why_skipped="In a table, a cell counts only if all of it is a number, "
        "with at most a currency or a unit.",
    )


def _above_the_rows(table: Table) -> list[str]:
    """What to name as skipped in the titles and the header. A year that heads a column is not."""
    cells = [cell for row in table.titles for cell in row.cells]
    if table.header:
        cells += [cell for cell in table.header.cells if not cell.isdigit()]
    return [name for cell in cells for name in _in_label(cell)]


def _in_label(cell: str) -> list[str]:
    """What to name as skipped: Q1 for "Q1 rent", but all of "Bus 45", as 45 alone would puzzle."""
    if not has_digit(cell):
        return []
    with_digits = [item for item in items(cell) if has_digit(item)]
    return [cell] if any(map(NUMBER.fullmatch, with_digits)) else with_digits


def _empty_cells(column: Column, lines: list[int]) -> str:
    places = f"line{'s' if len(lines) > 1 else ''} {_some(lines)}"
    return f"empty {column.heading} ({places})"


def _some(things: list[str] | list[int]) -> str:
    rest = f" and {len(things) - MOST_NAMED:,} more" if len(things) > MOST_NAMED else ""
    return ", ".join(map(str, things[:MOST_NAMED])) + rest
