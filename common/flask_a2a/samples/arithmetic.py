"""Works out an arithmetic expression in exact fractions."""

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from itertools import accumulate
from typing import Any

from flask_a2a import Rejected

from ._dates import DATE_IN_FIGURES
from ._digits import EXACT, MAX_DIGITS, TOO_BIG, exactly, plain
from ._rules import Rule

__all__ = ["is_expression", "work_out"]

_MAX_CHARACTERS = 1000
_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_ALLOWED = "Send numbers, + - * / % ** and parentheses, as in 2.5 * (3 + 4)."

_FOREIGN = Rule("a word or a sign", "2 x 3", r"[a-z]{2,} | [^-+*/%()\d ._e,]")
# Each mistake, and the words that follow what it found.
_MISTAKES = {
    _FOREIGN: f"is not arithmetic. {_ALLOWED}",
    Rule("a comma", "1,000 * 2", r"(\b[\d.]+)? , [\d.,]*"): (
        "has a comma. Write 1000 with no thousands separator, and 1.5 with a decimal point."
    ),
    Rule("a percentage", "10% + 5", r"\d % (?= [ ]?[-+*/)] | $ )"): (
        "looks like a percentage, but % gives a remainder here. Write 0.5 or 50/100."
    ),
    Rule("a leading zero", "007+1", r"(?<![\w.]) (?<!e[-+]) 0+ [1-9]\d* (?![\d.e])"): (
        "has a leading zero. Write the number without it."
    ),
    Rule("no operator", "2(3)", r"[\d)] [ ]? \( | \) [ ]? \d | \d [ ] \d"): (
        f"needs an operator in between. {_ALLOWED}"
    ),
    Rule("no last number", "2 +", r"[-+*/%] [ ]? (?= \) | $ )"): (
        f"needs a number after it. {_ALLOWED}"
    ),
}

_OPERATION = Rule(
    "more than adding",
    "2*(3+4)",
    r"""  [\d)] [ ]? (\*\*?|/) [ ]? [-+(.\d]    # 2*3
        | [\d)] ( [-%] | [ ][-%][ ] ) [-(.\d]   # 5-3 and 5 - 3, but not the list 5 -3
        | ( [\d)] | -[ ]? ) \( [-(.\d]          # 2(3) and -(3)""",
)
_LIST_GAP = Rule(
    "a gap in a list", "1/2 3", r"( [\d)] | \d% ) [ ] [.\d] | ,[ ] | ^ [^*]* , [^*]* $"
)


def work_out(*texts: str) -> tuple[str, dict[str, Any]]:
    """Works out the expression that the texts make up, and returns it in words and as data.

    It takes numbers, + - * / % ** and parentheses. Raises Rejected, with the cause, for the rest.
    """
    typed = "\n".join(texts)
    if len(typed) > _MAX_CHARACTERS:
        raise Rejected(f"The expression is over the limit of {_MAX_CHARACTERS} characters.")
    source = _source(typed)
    _refuse_mistakes(source)
    try:
        value = _evaluate(ast.parse(source, mode="eval").body, source)
    except (SyntaxError, RecursionError, MemoryError):
        raise Rejected(_ALLOWED) from None
    except ZeroDivisionError:
        raise Rejected("Division by zero has no result.") from None
    except OverflowError:
        raise Rejected(TOO_BIG) from None

    result = decimal.Context(MAX_DIGITS).divide(*value.as_integer_ratio())
    exact = isinstance(value, Fraction) and value == Fraction(result)
    digits = f"{result.normalize(EXACT if exact else decimal.Context(15)):f}"
    return f"The result is{'' if exact else ' about'}: {digits}", {"result": digits, "exact": exact}


def is_expression(text: str) -> bool:
    """Whether the text is one line of arithmetic that does more than add, such as 2*(3+4)."""
    if len(text) > _MAX_CHARACTERS or len(text.strip().splitlines()) != 1:
        return False
    source = _source(text)
    if _FOREIGN.search(source) or _LIST_GAP.search(source) or DATE_IN_FIGURES.fullmatch(source):
        return False
    return bool(_OPERATION.search(source))


def _source(typed: str) -> str:
    """The expression as Python spells it."""
    source = " ".join(plain(typed).lower().split()).removeprefix("what is").strip(" =?")
    return source.replace("×", "*").replace("÷", "/").replace("^", "**")


def _refuse_mistakes(source: str) -> None:
    for rule, words in _MISTAKES.items():
        if found := rule.search(source):
            raise Rejected(f"{found[0].strip()[:40]!r} {words}")
    depths = [0, *accumulate(1 if char == "(" else -1 for char in re.findall("[()]", source))]
    if min(depths) < 0:
        raise Rejected("The parentheses do not match: a ) was never opened.")
    if depths[-1] > 0:
        raise Rejected("The parentheses do not match: a ( is never closed.")


def _evaluate(node: ast.expr, source: str) -> Fraction | float:
    """Walks the parsed expression, because eval() would run any code that it was sent."""
    match node:
        case ast.Constant(value=int() | float()):
            return Fraction(exactly(source[node.col_offset : node.end_col_offset]))
        case ast.UnaryOp(op, operand):
            return _evaluate(operand, source) * (-1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _apply(op, _evaluate(left, source), _evaluate(right, source))
    raise SyntaxError


def _apply(op: ast.operator, a: Fraction | float, b: Fraction | float) -> Fraction | float:
    # A huge power is refused beforehand, since working it out could take hours.
    if isinstance(op, ast.Pow) and math.fabs(b) * _size(a) > MAX_DIGITS:
        raise OverflowError
    value: Fraction | float | complex = _OPERATORS[type(op)](a, b)
    if isinstance(value, complex):
        raise Rejected("A fractional power of a negative number has no real result.")
    if _size(value) >= MAX_DIGITS:
        raise OverflowError
    return value


def _size(value: Fraction | float) -> float:
    """About how many digits it takes to write the value as a fraction."""
    return math.log10(max(map(abs, value.as_integer_ratio())))
