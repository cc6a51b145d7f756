"""Adds up a list of numbers exactly, and works out arithmetic.

It shows two skills in one agent, data and file parts, and how to refuse what reads two ways.
Run it with: python math_agent.py
"""

import ast
import decimal
import math
import operator
import re
import unicodedata
from fractions import Fraction
from functools import reduce
from typing import Any

from flask_a2a import Agent, Rejected, Turn

app = Agent(__name__, "Math Agent")

MAX_DIGITS, MAX_EXPRESSION, MAX_LIST = 1000, 1000, 5_000_000
TOO_BIG = f"A number here would need more than {MAX_DIGITS} digits, which is the limit."
EXACT = decimal.Context(MAX_DIGITS, Emin=0, Emax=MAX_DIGITS - 1, traps=[decimal.Inexact])

SEPARATOR = re.compile(r"""[\s,;|=()\[\]{}"`&•、。“”«»]+|(?<!\de)\+|(?<!\d):|\B'|'\B|\.{3}""", re.I)
NUMBER = re.compile(r"-?(\d+(_\d+)*(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.I)
MONTH = r"(jan|febr?|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec)(uary|ch|il|ust|[eo]m?ber)?"
DATE = re.compile(rf"\b(\d\d? {MONTH}[a-z]*\.?|{MONTH}[a-z]*\.? \d\d?),? (19|20)\d\d\b", re.I)

# These read one way, so they are spared the slower search below. No one number is a LONG_RUN.
USUAL_GAP = r",\s+|[;\t\n]\s*| (?:and|[|+]) | (?!\d{3}\b)"  # A space may separate thousands.
USUAL_LIST = re.compile(rf'(?:[^\d\n]*\n)*\[?(?:"?-?\d+(?:\.\d+)?"?(?:{USUAL_GAP}|\]?\Z))+')
LONG_RUN = re.compile(r"-?\d+(?:\.\d+)?(?=([, ]))(?:\1(?!0\d\d\b)-?\d+(?:\.\d+)?){400,}")
ROW = r"(?!.*(?i:total|sum)\b)(?:[^\W\d]+ )*[^\W\d]+(?:: |, ?|[;\t])-?\d+(?:\.\d+)?"  # Rent,950
TABLE = re.compile(rf"(?:[^\d\n]*\n)?(?:{ROW}(?:\n|\Z))+")
START, END = r"""(?<![^\s;|=:("'])[-+$€£¥₹]{0,2}""", r"(?!,\S|\.?\d)"  # Of a run of digits.
# Each refusal's words, and the patterns that call for it.
TWO_WAYS = {
    "may hold a thousands separator. Write 1000 for one number, or 1, 234 for two": [
        START + r"[1-9]\d?\d?(,\d\d)*([,']\d{3})+(\.\d+)?" + END,  # 1,234.5 and 1,23,456
        START + r"(?<!\d )[1-9]\d?\d?( \d{3})+(\.\d+)?(?! ?\d|\.\d)",  # 1 234
        r"\b[1-9]\d?\d?[, ]0\d\d\b",  # 1,000 even within a longer run
    ],
    "may hold a decimal comma. Write 1.5 for one number, or 1, 5 for two": [
        START + r"(\d+|[1-9]\d?\d?(\.\d{3})+),\d+" + END,  # 1,5 and 1.234,5
    ],
    'is arithmetic. Send it with the metadata {"skillId": "calculate"}': [
        r"(\b\d+|\))( *(\*\*?|[×÷^]) *| +([-/%x]|times|\w+ed by) +)[-(.]*\d+",  # 2*3 and 5 - 3
        r"[\d)] ?[-/%] ?\(|-\(\d|[\d)]\(\d",  # 2(3+4)
        r"\A(?=([a-z:']+ )*[-+/%\d.() =?]*\Z).*?[\d)](-| ?[/%]) ?[-.]?\d+",  # 5-3, outside a list
        r"\b(subtract|multiply|divide|(product|average|mean|root) of) -?\d+|\d (squared|cubed)\b",
        r"\b(sqrt|abs|pow|min|max|mean|prod)\(\[?-?\d+",
    ],
    "may stand for other numbers. Write each one in full": [
        r"\d (hundred|thousand|[mb]illion|trillion)\b",  # 2 million
        r"\b(from|of|sum|numbers) \d+ (to|through) \d+|\brange\(\d+",  # from 1 to 10
        r"\d ?[,+] ?\.{3}[ ,+]*\d+",  # 1, 2, ..., 10
    ],
    "may be a negative number. Write -5 if it is, and 5 if it is not": [
        r"(?<![a-z-])(-|minus|negative) +\.?\d+|\b\d+-(?![^\s,;])|(?<!\w)\([\d.]+\)",  # 5- and (5)
    ],
    "may be a line's number, a date, a heading or a total. Send only what is to be added": [
        r"^ *\d+[.)] +\S+",  # 1. Rent
        r"\A(?=.*\n\s*[-\d.;\t]+$)(?=.*[a-z]{3}).* \(?\d+\b(?![-/.:])",  # Week 3, above numbers
        r"\A(?=.*\n[\s;]*[a-z][^\d\n]*\n\D*\d).* \(?(19|20)\d\d\b(?![-/.])",  # Sales 2024
        r"\n[ \t,;|\"]*(grand |sub)?(total\b|sum[:;\t]).*\d",  # Total 30
        r"\+ ?[\d.]+ ?= ?-?\d+",  # 1 + 2 = 3
        rf"\b({MONTH} \d\d?|\d\d? {MONTH})[\t;:] *-?\d+",  # Jan 5, beside its amount
    ],
}
# With no other number in sight, 100,200 and 1,5 are lists: nobody asks for the sum of one number.
WORDS = r'[^\d"$€£¥₹%]*'
SHORT_LIST = re.compile(
    rf"{WORDS}(?!\d\d?[, ]\d{{3}}\b)[1-9]\d*([, ])([1-9]\d*\1)*(0|[1-9]\d*){WORDS}"
)


@app.skill(id="sum", examples=["5018, 1, 5, 6 ,a,b,c"], input_modes=["text/*", "application/json"])
def add_up(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Adds up the numbers in a text, in a text or CSV file, or in {"numbers": [1, 2]}."""
    texts = [turn.text, *(file.text for file in turn.files)]
    if turn.data is not None:
        listed = turn.data.get("numbers") if isinstance(turn.data, dict) else turn.data
        if not isinstance(listed, list):
            raise Rejected('Send data as {"numbers": [1, 2.5, "0.1"]}.')
        texts.append("; ".join(f'"{each}"' for each in listed))
    elif not "".join(texts).strip():
        raise Rejected("There is nothing to add. Send numbers, such as 1, 2, 3.")
    if sum(map(len, texts)) > MAX_LIST:
        raise Rejected(f"The list is over the limit of {MAX_LIST:,} characters.")

    numbers, skipped = [], []
    for item in (item for text in texts for item in split(plain(text))):
        if NUMBER.fullmatch(item):
            numbers.append(exactly(item))
        elif any(map(str.isnumeric, item)):
            skipped.append(item)
    try:
        total = f"{reduce(EXACT.add, numbers, decimal.Decimal(0)).normalize(EXACT):f}"
    except decimal.Inexact:
        raise Rejected(TOO_BIG) from None

    found = [str(number) for number in numbers]  # Many clients would round a JSON number.
    answer = f"Found {len(found)} valid numbers: [{', '.join(found)}]\nThe sum is: {total}"
    if skipped:
        answer += f"\nSkipped: {', '.join(skipped)}"
    return answer, {"numbers": found, "sum": total, "skipped": skipped}


def split(text: str) -> list[str]:
    """The items of a list, unless it can be read in two ways."""
    text = "\n".join(text.splitlines()).rstrip()
    if SHORT_LIST.fullmatch(text):
        text = re.sub(r"(?<=\d)[, ](?=\d)", ", ", text)
    if any(usual.fullmatch(text) for usual in (USUAL_LIST, LONG_RUN, TABLE)):
        return re.split(r'[\s,;:|+"\[\]]+', text)
    text = DATE.sub(lambda date: re.sub(",? ", "-", date[0]), text)  # One item, and so skipped.
    if text.count("- ") > 1 and not re.search(r"(?m)^(?! *- ).*\d", text):
        text = re.sub(r"(?m)^ *- ", "", text)  # A dash before every number is a bullet.
    if "\n" in text and not re.search("[;\t]", text) and re.search(r'[^\d\s,]\d*,"?[^\W\d]', text):
        # Under a CSV heading such as name,price, each comma outside quotes ends a cell.
        text = re.sub(r'("[^"]*")|,', lambda found: found[1] or ";", text)
    for problem, patterns in TWO_WAYS.items():
        for pattern in patterns:
            if found := re.search(pattern, text, re.I | re.M):
                line = text.count("\n", 0, found.end()) + 1
                raise Rejected(f"{found[0].strip()[:40]!r} on line {line} {problem}.")
    return [item.rstrip(".!?") for item in SEPARATOR.split(text)]


def plain(text: str) -> str:
    """Spells digits, signs and spaces in ASCII. ² and ½ are left, since they are not 2 and 1/2."""
    table = {"−": "-", "٫": ".", "٬": "'", "،": ",", "؛": ";", "‘": "'", "’": "'"}
    for char in set(text) - table.keys():
        kind = unicodedata.category(char)
        usual = str(int(char)) if kind == "Nd" else unicodedata.normalize("NFKC", char)
        table[char] = {"No": char, "Pd": "-", "Cf": ""}.get(kind, usual)
    return text.translate(str.maketrans(table))


def exactly(digits: str) -> decimal.Decimal:
    try:
        return EXACT.create_decimal(digits.replace("_", ""))
    except decimal.Inexact:
        raise Rejected(TOO_BIG) from None


# The second skill.

OPERATORS: dict[type[ast.AST], Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


@app.skill(examples=["2 * (3 + 4)", "2 ** 100 / 8"], input_modes=["text/plain"])
def calculate(turn: Turn) -> tuple[str, dict[str, Any]]:
    """Works out an expression made of numbers, + - * / % ** and parentheses."""
    typed = "\n".join([turn.text, *(file.text for file in turn.files)])
    if len(typed) > MAX_EXPRESSION:
        raise Rejected(f"The expression is over the limit of {MAX_EXPRESSION} characters.")
    source = " ".join(plain(typed).lower().split()).removeprefix("what is").strip(" =?")
    source = source.replace("×", "*").replace("÷", "/").replace("^", "**")
    if re.search(r"\d% ?[-+]", source):
        raise Rejected("% gives a remainder here. Write a percentage as 0.5 or 50/100.")
    try:
        if not re.fullmatch(r"[-+*/%()\d ._e]+", source):
            raise SyntaxError
        value = evaluate(ast.parse(source, mode="eval").body, source)
    except (SyntaxError, RecursionError, MemoryError):
        raise Rejected("Send numbers, + - * / % ** and parentheses, as in 2.5 * (3 + 4).") from None
    except ZeroDivisionError:
        raise Rejected("Division by zero has no result.") from None
    except OverflowError:
        raise Rejected(TOO_BIG) from None

    result = decimal.Context(MAX_DIGITS).divide(*value.as_integer_ratio())
    exact = isinstance(value, Fraction) and value == Fraction(result)
    digits = f"{result.normalize(EXACT if exact else decimal.Context(15)):f}"
    return f"The result is{'' if exact else ' about'}: {digits}", {"result": digits, "exact": exact}


def evaluate(node: ast.expr, source: str) -> Fraction | float:
    """Walks the parsed expression, because eval() would run any code that it was sent."""
    match node:
        case ast.Constant(value=int() | float()):
            return Fraction(exactly(source[node.col_offset : node.end_col_offset]))
        case ast.UnaryOp(op, operand):
            return evaluate(operand, source) * (-1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            a, b = evaluate(left, source), evaluate(right, source)
            # A huge power is refused beforehand, since working it out could take hours.
            if isinstance(op, ast.Pow) and math.fabs(b) * size(a) > MAX_DIGITS:
                raise OverflowError
            value: Fraction | float | complex = OPERATORS[type(op)](a, b)
            if isinstance(value, complex):
                raise Rejected("A fractional power of a negative number has no real result.")
            if size(value) >= MAX_DIGITS:
                raise OverflowError
            return value
    raise SyntaxError


def size(value: Fraction | float) -> float:
    """About how many digits it takes to write the value as a fraction."""
    return math.log10(max(map(abs, value.as_integer_ratio())))


if __name__ == "__main__":
    app.run(port=5018)
