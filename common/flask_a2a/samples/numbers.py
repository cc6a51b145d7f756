"""Adds up the numbers in lists and tables exactly, and refuses what reads two ways."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from flask_a2a import Rejected

from ._digits import has_digit, plain, total, written
from ._found import Found
from ._lists import read_list
from ._table_numbers import read_table
from ._tables import find_table

__all__ = ["add_up"]

_MAX_CHARACTERS = 5_000_000
_DATA_KEYS = {"numbers", "column"}
_HOW_TO_SEND_DATA = 'Send data as {"numbers": [1, 2.5, "0.1"]}, or as {"column": "Amount"}.'


def add_up(*texts: str, data: Any = None) -> tuple[str, dict[str, Any]]:
    """Adds up every text, each a list or a table, and returns the answer in words and as data.

    `data` may bring more numbers, as {"numbers": [1, 2]}, or pick a table's column, as
    {"column": "Debit"}. Raises Rejected, with the cause, if there is no one right sum.
    """
    listed, heading = _read_data(data)
    if data is None and not any(text.strip() for text in texts):
        raise Rejected("There is nothing to add. Send numbers, such as 1, 2, 3.")
    quoted = "; ".join(f'"{each}"' for each in listed)
    if len(quoted) + sum(map(len, texts)) > _MAX_CHARACTERS:
        raise Rejected(f"The list is over the limit of {_MAX_CHARACTERS:,} characters.")
    if heading is None and texts and (heading := _typed_heading(texts[0])):
        texts = texts[1:]

    parts = [_read_text(plain(text), heading) for text in texts]
    if heading is not None and not any(part.columns for part in parts):
        raise Rejected(f"There is no table to take the column {heading[:40]!r} from.")
    from_data = _name_all_left_out(read_list(plain(quoted)), listed)
    return _answer(_join([*parts, from_data]))


def _read_data(data: Any) -> tuple[list[Any], str | None]:
    """The listed numbers, and the heading of the column to add."""
    if data is None:
        return [], None
    if isinstance(data, list) and not any(map(_is_request, data)):
        return data, None
    listed: list[Any] = []
    heading = None
    for part in data if isinstance(data, list) else [data]:  # Several data parts come as a list.
        request = {"numbers": part} if isinstance(part, list) else part
        if not _is_request(request) or not isinstance(request.get("numbers", []), list):
            raise Rejected(_HOW_TO_SEND_DATA)
        listed += request.get("numbers", [])
        if request.get("column") is not None:
            heading = plain(str(request["column"]))
    return listed, heading


def _is_request(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & _DATA_KEYS)


def _typed_heading(text: str) -> str | None:
    """In a chat box, {"column": "Debit"} can only be typed as text."""
    if text.lstrip().startswith('{"column"'):
        with suppress(ValueError, RecursionError):
            if (request := json.loads(text)).keys() == {"column"}:
                return _read_data(request)[1]
    return None


def _typed_list(text: str) -> list[Any]:
    """The items of a JSON list that came as a text or a file. Any other text has none."""
    try:
        value = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return []
    listed = value.get("numbers") if isinstance(value, dict) else value
    return listed if isinstance(listed, list) else []


def _name_all_left_out(found: Found, listed: list[Any]) -> Found:
    """Words in a text are passed over, but every item of a JSON list was meant to count."""
    if names := list(_without_digits(listed)):
        found.skipped = [*filter(has_digit, found.skipped), *names]
    return found


def _without_digits(listed: list[Any]) -> Iterator[str]:
    waiting = listed[::-1]  # With recursion, each item would cost as much as it is deep.
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += reversed(item)
        elif not has_digit(str(item)):
            yield item if isinstance(item, str) and item.strip() else json.dumps(item)


def _read_text(text: str, heading: str | None) -> Found:
    table = find_table(text)
    found = read_table(table, heading) if table else read_list(text)
    return _name_all_left_out(found, _typed_list(text))


def _join(parts: list[Found]) -> Found:
    units = {part.unit for part in parts if part.numbers}
    if len(named := sorted(units - {""})) > 1:
        raise Rejected(f"The message mixes {' and '.join(named)}. Use one currency or unit.")
    return Found(
        numbers=list(chain.from_iterable(part.numbers for part in parts)),
        skipped=[item for part in parts for item in part.skipped],
        unit=units.pop() if len(units) == 1 else "",
        columns=[column for part in parts if len(part.columns) > 1 for column in part.columns],
        notes=[note for part in parts for note in part.notes],
        why_skipped=next((part.why_skipped for part in parts if part.why_skipped), ""),
    )


def _answer(found: Found) -> tuple[str, dict[str, Any]]:
    if found.skipped and not found.numbers:
        examples = ", ".join(repr(item[:40]) for item in found.skipped[:5])
        why = found.why_skipped or "Send plain numbers, such as 1, 2.5, -3."
        raise Rejected(f"Nothing could be added, since all was skipped: {examples}. {why}")

    result = written(total(found.numbers))
    totals = [(heading, written(total(numbers))) for heading, numbers in found.columns]
    lines = [f"{heading}: {subtotal}" for heading, subtotal in totals]
    lines.append(f"Found {len(found.numbers)} valid numbers: [{', '.join(found.numbers)}]")
    lines.append(f"The sum is: {result}")
    # The numbers are strings, because many clients would round a JSON number.
    data: dict[str, Any] = {"numbers": found.numbers, "sum": result, "skipped": found.skipped}
    if found.skipped:
        lines.append(f"Skipped: {', '.join(found.skipped)}")
    if found.unit:
        lines.append(f"Unit: {found.unit}")
        data["unit"] = found.unit
    if totals:
        pick = json.dumps({"column": totals[-1][0]}, ensure_ascii=False)
        lines.append(f"That is the sum of all these columns. To pick one, send {pick} as well.")
        data["columns"] = [{"heading": heading, "sum": subtotal} for heading, subtotal in totals]
    if found.notes:
        lines += found.notes
        data["notes"] = found.notes
    return "\n".join(lines), data
