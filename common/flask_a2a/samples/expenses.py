"""Finds the amounts in an expense report, and writes up its review."""

import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

from flask_a2a import Failed, Rejected

from ._columns import Column, Sheet
from ._digits import has_digit, plain, total
from ._expense_lines import Expense, numbers_in, read_line, refuse_doubts, stated_total, unclear
from ._expense_rules import HAS_PRICE, MISLEADING
from ._tables import Table, find_table

__all__ = ["read_expenses", "write_review"]

_MAX_CHARACTERS = 100_000
_LINE_END = re.compile(r"\n+|(?<=[.!;]) (?=[A-Z][a-z])")  # Also the end of a sentence.
_LIST_NUMBER = re.compile(r"^ *\d+[.)] ", re.MULTILINE)
_COLUMN_GAP = re.compile(r"[ \t]{2,}|\t")


@dataclass
class Report:
    expenses: list[Expense] = field(default_factory=list)
    not_counted: list[str] = field(default_factory=list)
    stated_totals: list[str] = field(default_factory=list)

    @property
    def amounts(self) -> list[str]:
        return [expense.amount for expense in self.expenses]

    @property
    def currencies(self) -> list[str]:
        return sorted({code for expense in self.expenses for code in expense.currencies})


def read_expenses(text: str) -> Report:
    """Reads a report in sentences or in a table. The result's `amounts` are plain decimals.

    Raises Rejected, with the line and the cause, if the report reads two ways.
    """
    if len(text) > _MAX_CHARACTERS:
        raise Rejected(f"The report is over the limit of {_MAX_CHARACTERS:,} characters.")
    text = plain(text)
    if found := MISLEADING.search(text):
        raise unclear(found[0], MISLEADING.words)
    report = _read_table(text) or _read_sentences(text)
    if len(report.currencies) > 1:
        raise Rejected(f"The report mixes {' and '.join(report.currencies)}. Use one currency.")
    if not report.expenses:
        raise Rejected("The report has no amounts. Write each expense like this: Taxi: $38.50")
    _refuse_hidden_total(report)
    return report


def write_review(report: Report, gist: str, added: Any) -> tuple[str, dict[str, Any]]:
    """The review in words and as data. `added` is the data with which the skill `sum` answered."""
    result, currency = _sum_of(added), "".join(report.currencies)
    sources = [{"amount": each.amount, "words": each.words} for each in report.expenses]
    has_cents = any("." in amount for amount in report.amounts)
    places = max(2, len(result.partition(".")[2]))

    lines = [gist, "", f"Amounts: {', '.join(report.amounts)}"]
    lines += [f'  {source["amount"]} from "{source["words"]}"' for source in sources]
    if report.not_counted:
        lines.append(f"Not counted: {', '.join(report.not_counted)}")
    shown = f"{Decimal(result):.{places}f}" if has_cents else result
    lines.append(f"Total: {shown} {currency}".strip())
    data = {"gist": gist, "amounts": report.amounts, "total": result, "currency": currency or None}
    return "\n".join(lines), data | {"sources": sources}


def _sum_of(added: Any) -> str:
    try:
        if Decimal(str(added["sum"])).is_finite() and not added.get("skipped"):
            return str(added["sum"])
    except (TypeError, KeyError, InvalidOperation):
        pass
    raise Failed("The agent with the skill 'sum' did not add up every amount.")


def _read_sentences(text: str) -> Report:
    text = _COLUMN_GAP.sub("; ", _LIST_NUMBER.sub("", unicodedata.normalize("NFKC", text)))
    needs_currency = bool(HAS_PRICE.search(text))
    report = Report()
    for line in _LINE_END.split(text):
        if (stated := stated_total(line)) is not None:
            report.stated_totals += stated
            report.not_counted.append(line.strip())
            continue
        expenses, others = read_line(line, needs_currency)
        report.expenses += expenses
        report.not_counted += others
    return report


def _read_table(text: str) -> Report | None:
    """None unless the text is a table with a header, and has all its money in one column."""
    table = find_table(text)
    if not table or not table.header or table.width < 2:
        return None
    if any(map(table.is_too_wide, table.rows())):
        return None
    sheet = Sheet(table, is_money=True)
    columns = sheet.columns_to_add()
    if len(columns) > 1:
        headings = " and ".join(repr(column.heading[:40]) for column in columns[:2])
        raise Rejected(
            f"The table has more than one column of numbers, such as {headings}, so its total "
            "is unclear. Keep one column, with the full amount of each expense."
        )
    if not columns or not _holds_all_money(columns[0], table):
        return None
    return _read_column(sheet, columns[0])


def _holds_all_money(column: Column, table: Table) -> bool:
    elsewhere = [cell for row in table.titles for cell in row.cells]
    for row in [table.header, *table.rows()] if table.header else []:
        elsewhere += row.cells[: column.index] + row.cells[column.index + 1 :]
    is_money = column.units.keys() <= {"", *column.currencies}
    return is_money and not any(map(HAS_PRICE.search, elsewhere))


def _read_column(sheet: Sheet, column: Column) -> Report:
    report, lines = Report(), sheet.table.text.split("\n")
    for row, numbers in sheet.rows([column]):
        cell = "".join(row.cells[column.index : column.index + 1])
        words = " ".join(", ".join(row.filled).split())
        label = ", ".join(each for each in row.filled if each != cell)
        if stated_total(label) is not None:
            report.stated_totals += numbers.values()
            report.not_counted.append(_COLUMN_GAP.sub("; ", lines[row.line - 1].strip()))
        elif numbers:
            amount = numbers[column.index]
            refuse_doubts(f"{label}: {amount}")
            report.expenses.append(Expense(amount, column.currencies, words))
            report.not_counted += numbers_in(label)
        elif has_digit(cell):
            raise unclear(words, "is not one amount in full figures")
        else:
            report.not_counted.append(words)
    if sheet.guessed:
        raise unclear(sheet.guessed, "reads in two ways")
    return report


def _refuse_hidden_total(report: Report) -> None:
    """A last amount that equals the sum of several before it may be their total."""
    *before, last = report.amounts
    if total(report.amounts) in map(Decimal, report.stated_totals):
        return  # The report's own total counts it as an expense.
    running = Decimal(0)
    for count, amount in enumerate(filter(Decimal, reversed(before)), 1):
        running = total([str(running), amount])
        if count > 1 and running and running == Decimal(last):
            raise Rejected(
                f"{report.expenses[-1].words!r} equals the sum of the {count} amounts "
                "before it, so it may be their total. Label it Total if it is. "
                "If it is an expense, move it up, or end the report with its Total."
            )
