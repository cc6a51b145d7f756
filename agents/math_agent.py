"""Adds up a list of numbers exactly, and works out arithmetic.

It shows two skills in one agent, data and file parts, and how to choose a skill by content.
Run it with: python math_agent.py
"""

import ast
import json
import math
import operator
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from decimal import Context, Decimal, Inexact, localcontext
from fractions import Fraction
from itertools import chain, islice
from typing import Any

from flask_a2a import Agent, Message, Rejected, Turn


class MathAgent(Agent):
    def choose_skill(self, message: Message) -> str:
        """The caller's skillId wins. With none, an expression is worked out and a list is added."""
        is_chosen = (message.metadata or {}).get("skillId") is not None
        is_only_text = message.data is None and not message.files
        if not is_chosen and is_only_text and is_expression(message.text):
            return "calculate"
        return super().choose_skill(message)


app = MathAgent(__name__, "Math Agent")

MAX_LIST, MAX_EXPRESSION, MAX_DIGITS = 5_000_000, 1000, 1000
# It raises Inexact for a number that would take more digits to write out, so it never rounds.
EXACT = Context(MAX_DIGITS, Emin=0, Emax=MAX_DIGITS - 1, traps=[Inexact])
TOO_BIG = f"A number here would need more than {MAX_DIGITS} digits, which is the limit."


@app.skill(id="sum", examples=["5018, 1, 5, 6 ,a,b,c"], input_modes=["text/*", "application/json"])
def add_up(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Adds up a list such as 1200, 4.5, -3. Send the numbers alone, and no sentence."""
    texts = [turn.text, *(file.text for file in turn.files)]
    try:
        numbers, skipped = read_numbers(texts, values_in(turn.data))
        with localcontext(EXACT):
            total = f"{sum((Decimal(each) for each in numbers), Decimal(0)).normalize():f}"
    except Inexact:
        raise Rejected(TOO_BIG) from None
    words = f"Found {len(numbers)} valid numbers: [{in_short(numbers)}]\nThe sum is: {total}"
    words += f"\nSkipped: {in_short(skipped)}" if skipped else ""
    # Text for people, and data for programs. Many would round a JSON number, so these are strings.
    return words, {"numbers": numbers, "sum": total, "skipped": skipped}


@app.skill(examples=["2 * (3 + 4)", "2 ** 100 / 8"], input_modes=["text/plain"])
def calculate(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Works out an expression made of numbers, + - * / % ** and parentheses."""
    value = work_out("\n".join([turn.text, *(file.text for file in turn.files)]))
    result = Context(MAX_DIGITS).divide(value.numerator, value.denominator)
    exact = Fraction(result) == value
    digits = f"{result.normalize(Context(MAX_DIGITS if exact else 15)):f}"
    return f"The result is{'' if exact else ' about'}: {digits}", {"result": digits, "exact": exact}


# A list. Its items stand between commas, semicolons and line breaks.

LIST_FORM = "Send numbers with a comma and a space between them, such as 1200, 4.5, -3."
IN_ASCII = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full width: "１２，"
IN_ASCII |= {0x2212: "-", 0xA0: " ", 0x2009: " ", 0x202F: " ", 0xFEFF: "", ord("\r"): "\n"}
IN_ASCII |= {ord("["): " ", ord("]"): " "}
IGNORED = " \t\n\"'“”‘’"
SIGN = "[$¢-¥₠-₿]"
CURRENCY = re.compile(f" ?({SIGN}) ?")
ITEM = re.compile(r"[^,;\n]+")
WORD = re.compile(rf"({SIGN} (?=\d))?\S+( {SIGN}(?!\S))?")  # "5 €" is one word.
NUMBER = re.compile(rf"([-+]?({SIGN} ?)?|{SIGN}[-+])(\d+(\.\d+)?|\.\d+)([eE][-+]?\d+)?( ?{SIGN})?")
ROW = re.compile(r"^(?=.*\S *[,;\t] *[^\s,;]).*", re.MULTILINE)  # A line of several items.
THOUSANDS = re.compile(
    r"""(?<![\d.]) ( \d\d? [, ] \d{3}              # 1,234 and 1 234, though 100,200 is two numbers
    | \d{3} [, ] 0\d\d                            # 100,000
    | \d{3} , \d{3} \.\d+ | \d{1,3} (\.\d{3})+ ,\d+  # 100,200.5 and 1.234,5
    ) (?!\d)""",
    re.VERBOSE,
)


def values_in(data: Any) -> list[str]:
    match data:
        case None:
            return []
        case {"numbers": [*values], **others} if not others:
            return values_in(values)
        case [*values]:
            return [each if isinstance(each, str) else json.dumps(each) for each in values]
    form = 'Send only {"numbers": [1, 2.5, "0.1"]}. For a column, ask the table agent.'
    raise Rejected(f"I cannot use the data {json.dumps(data)[:60]}. {form}")


def read_numbers(texts: list[str], values: list[str]) -> tuple[list[str], list[str]]:
    """The numbers to add, and the skipped items that may have been meant to count."""
    if sum(map(len, texts + values)) > MAX_LIST:
        raise Rejected(f"The list is over the limit of {MAX_LIST:,} characters.")
    if not values and not any(map(str.strip, texts)):
        raise Rejected(f"There is nothing to add. {LIST_FORM}")
    numbers, skipped = [], []
    first_by_currency: dict[str, str] = {}
    for word in chain(*map(words_with_digits, texts), values):
        if NUMBER.fullmatch(word):
            currency = "".join(CURRENCY.findall(word))
            first_by_currency.setdefault(currency, word[:60])
            number = EXACT.create_decimal(CURRENCY.sub("", word))
            numbers.append(sys.intern(str(number)))  # A long list repeats its numbers.
        else:
            skipped.append(word)
    if len(first_by_currency) > 1:
        mixed = " and ".join(map(repr, first_by_currency.values()))
        raise Rejected(f"{mixed} differ in currency. Give every number the same sign, or none.")
    if skipped and not numbers:
        raise Rejected(f"There is no number in {in_short(skipped)!r}. {LIST_FORM}")
    return numbers, skipped


def words_with_digits(text: str) -> Iterator[str]:
    text = text.translate(IN_ASCII).strip(IGNORED)
    rows = [row[0] for row in islice(ROW.finditer(text), 2)]
    if len(rows) > 1 and re.search(r"[^\W\d]|[;\t]\S", rows[0]):  # Unlike a list that wraps.
        raise Rejected(f"{rows[0][:60]!r} starts a table. Send it to the table agent. {LIST_FORM}")
    if found := THOUSANDS.search(text):
        raise Rejected(f"{found[0][:60]!r} may hold a thousands separator. {LIST_FORM}")
    if re.search(rf"[;\s]|{SIGN}", text) and (found := re.search(r"(?<!\d)\d+,\d+", text)):
        raise Rejected(f"{found[0][:60]!r} may hold a decimal comma. {LIST_FORM}")
    for item in (each[0].strip(IGNORED).removesuffix(".") for each in ITEM.finditer(text)):
        for word in (each[0].strip(IGNORED) for each in WORD.finditer(item)):
            is_one_of_several = word and word != item
            if is_one_of_several and not NUMBER.fullmatch(word):
                raise Rejected(f"{item[:60]!r} is a phrase, which I cannot read. {LIST_FORM}")
            if any(map(str.isnumeric, word)):
                yield word


def in_short(items: list[str]) -> str:
    """A long list is cut short, so that the sum stays in view. The data part has all of it."""
    return textwrap.shorten(", ".join(each[:1000] for each in items[:1000]), 1000, placeholder=" …")


# An expression.

EXPRESSION_FORM = "Send numbers, + - * / % ** and parentheses, such as 2.5 * (3 + 4)."
ARITHMETIC = re.compile(r"(?=.*[0-9])[-+*/%()0-9.e ]+")
DATE = re.compile(r"\d{4}([-/])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(\d\d){1,2}")
OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


def in_python(text: str) -> str:
    source = " ".join(text.translate(IN_ASCII).lower().split()).removeprefix("what is")
    return source.strip(" =?").replace("×", "*").replace("÷", "/").replace("^", "**")


def is_expression(text: str) -> bool:
    """Whether this is one line of arithmetic, and neither a list of numbers nor a date."""
    if len(text) > MAX_EXPRESSION or len(text.strip().splitlines()) != 1:
        return False
    source = in_python(text)
    is_list = all(map(NUMBER.fullmatch, source.split()))
    return bool(ARITHMETIC.fullmatch(source)) and not is_list and not DATE.fullmatch(source)


def work_out(text: str) -> Fraction:
    if len(text) > MAX_EXPRESSION:
        raise Rejected(f"The expression is over the limit of {MAX_EXPRESSION} characters.")
    source = in_python(text)
    if re.search(r"% ?([-+*/)]|$)", source):  # Python would read 10% + 5 as 10 % +5.
        raise Rejected(f"{source[:60]!r} has a percentage, but % gives a remainder. Write 15/100.")
    try:
        if not ARITHMETIC.fullmatch(source):
            raise SyntaxError
        return evaluate(ast.parse(source, mode="eval").body, source)
    except (SyntaxError, RecursionError, MemoryError):
        raise Rejected(f"{source[:60]!r} is not arithmetic. {EXPRESSION_FORM}") from None
    except ZeroDivisionError:
        raise Rejected("Division by zero has no result.") from None
    except (OverflowError, Inexact):
        raise Rejected(TOO_BIG) from None


def evaluate(node: ast.expr, source: str) -> Fraction:
    """Walks the parsed expression, because eval() would run any code that it was sent."""
    match node:
        case ast.Constant(value=int() | float()):  # It is read again, since a float has rounded.
            return Fraction(EXACT.create_decimal(source[node.col_offset : node.end_col_offset]))
        case ast.UnaryOp(op, operand):
            return evaluate(operand, source) * (-1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            a, b = evaluate(left, source), evaluate(right, source)
            if isinstance(op, ast.Pow) and b.denominator != 1:
                raise Rejected(f"{source[:60]!r} has a fractional power. Use a whole one: 2 ** 3.")
            if isinstance(op, ast.Pow) and abs(b) * digits_in(a) > MAX_DIGITS:
                raise OverflowError  # Beforehand, since working it out could take hours.
            if digits_in(value := Fraction(OPERATORS[type(op)](a, b))) >= MAX_DIGITS:
                raise OverflowError
            return value
    raise SyntaxError


def digits_in(value: Fraction) -> float:
    return math.log10(max(abs(value.numerator), value.denominator))


if __name__ == "__main__":
    app.run(port=5018)
